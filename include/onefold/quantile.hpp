// Quantiles by selection: the input is neither sorted nor copied.
//
// With h = q (n - 1) in float64, the result is the exact linear interpolation at h, rounded once to the type
// of a mean. NaN wins unless skipped, and nothing to choose from gives NaN.
#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

// A call of quantiles, to be rounded to Result.
template <class Result>
class Selection {
 public:
  Selection(const char* name, ArrayView values, const Over& over, const Options& options, Context context)
      : plan_(name, {std::move(values)}, over, {.rounded_type = dtype_of<Result>}, options),
        context_(context) {
    static_assert(OneOf<Result, float, double>, "a result is rounded to float or to double");
    context_.threads = options.threads;
  }

  void into(const std::vector<double>& q, Result* result) const { plan_.select(q, result, context_); }

  Array<Result> array(const std::vector<double>& q, bool layered) const {
    Array<Result> result =
        plan_.allocate<Result>(context_.stream, layered ? std::optional<int64_t>(q.size()) : std::nullopt);
    into(q, result.data());
    return result;
  }

 private:
  ReducePlan plan_;
  Context context_;
};

}  // namespace detail

/// Several quantiles of all the elements, in the same passes. Waits.
template <class Rounded = void, Strided Values>
auto quantiles(const Values& values, const std::vector<double>& q, const Options& options = {}) {
  std::vector<RoundedOf<ValueOf<Values>, Rounded>> result(q.size());
  detail::Selection<RoundedOf<ValueOf<Values>, Rounded>>("quantile", detail::untyped(values), all_axes(),
                                                         options, detail::Context::on_host())
      .into(q, result.data());
  return result;
}

template <class Rounded = void, Strided Values>
auto quantile(const Values& values, double q, const Options& options = {}) {
  return quantiles<Rounded>(values, {q}, options).front();
}

template <class Rounded = void, Strided Values>
auto median(const Values& values, const Options& options = {}) {
  return quantile<Rounded>(values, 0.5, options);
}

// The forms of core/reduction.hpp, for axes. `...` declares the quantiles, and `list` makes a vector of them.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONEFOLD_SELECTION(name, list, layered, ...)                                                          \
  template <class Rounded = void, Strided Values, std::same_as<Over> By>                                     \
  auto name(const Values& values, __VA_ARGS__ __VA_OPT__(, ) const By& over, const Options& options = {}) {  \
    return detail::Selection<RoundedOf<ValueOf<Values>, Rounded>>(#name, detail::untyped(values), over,      \
                                                                  options, detail::Context::in_place())      \
        .array(list, layered);                                                                               \
  }                                                                                                          \
  template <class Rounded = void, Strided Values, std::same_as<Over> By>                                     \
  auto name(On where, const Values& values, __VA_ARGS__ __VA_OPT__(, ) const By& over,                       \
            const Options& options = {}) {                                                                   \
    return detail::Selection<RoundedOf<ValueOf<Values>, Rounded>>(#name, detail::untyped(values), over,      \
                                                                  options, detail::Context::queued(where))   \
        .array(list, layered);                                                                               \
  }                                                                                                          \
  template <Strided Values, class Target>                                                                    \
  void name(const Values& values, __VA_ARGS__ __VA_OPT__(, ) const Over& over, Into<Target> target,          \
            const Options& options = {}) {                                                                   \
    detail::Selection<Target>(#name, detail::untyped(values), over, options, detail::Context::in_place())    \
        .into(list, target.pointer);                                                                         \
  }                                                                                                          \
  template <Strided Values, class Target>                                                                    \
  void name(On where, const Values& values, __VA_ARGS__ __VA_OPT__(, ) const Over& over,                     \
            Into<Target> target, const Options& options = {}) {                                              \
    detail::Selection<Target>(#name, detail::untyped(values), over, options, detail::Context::queued(where)) \
        .into(list, target.pointer);                                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

ONEFOLD_SELECTION(median, {0.5}, false)
ONEFOLD_SELECTION(quantile, {q}, false, double q)

/// The result has a first axis more, for the quantiles.
ONEFOLD_SELECTION(quantiles, q, true, const std::vector<double>& q)

#undef ONEFOLD_SELECTION

}  // namespace onefold
