// Quantiles by selection: the input is neither sorted nor copied.
//
// The method gives a rank, or a place between two as NumPy's does: by default q (n - 1) in float64. The
// result is the exact interpolation there, rounded once to the type of a mean. NaN wins unless skipped, and
// nothing to choose from gives NaN.
//
// Each function also takes `weighted(values, weights)`, whose only method is inverted_cdf.
#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

template <class Values, class Rounded>
using QuantileOf = RoundedOf<typename OperandsOf<Values>::First, Rounded>;

template <class Values>
inline constexpr QuantileMethod kDefaultMethod =
    OperandsOf<Values>::kCount == 1 ? QuantileMethod::linear : QuantileMethod::inverted_cdf;

// A call of quantiles, to be rounded to Result.
template <class Result>
class Selection {
 public:
  template <class Values>
  Selection(const char* name, const Values& values, QuantileMethod method, const Over& over,
            const Options& options, Context context)
      : plan_(name, OperandsOf<Values>::of(values), with_group_count(name, over, context), query(), options),
        method_(method),
        context_(context) {
    static_assert(OneOf<Result, float, double>, "a result is rounded to float or to double");
    context_.threads = options.threads;
  }

  void into(const std::vector<double>& q, Result* result) const {
    plan_.select(q, result, context_, method_);
  }

  Array<Result> array(const std::vector<double>& q, bool layered) const {
    Array<Result> result =
        plan_.allocate<Result>(context_.stream, layered ? std::optional<int64_t>(q.size()) : std::nullopt);
    into(q, result.data());
    return result;
  }

 private:
  // nvcc 12.0 garbles a designated initialiser here.
  static Query query() {
    Query query;
    query.rounded_type = dtype_of<Result>;
    return query;
  }

  ReducePlan plan_;
  QuantileMethod method_;
  Context context_;
};

}  // namespace detail

/// Several quantiles of all the elements, in the same passes. Waits.
template <class Rounded = void, detail::MaybeWeighted Values>
auto quantiles(const Values& values, const std::vector<double>& q, QuantileMethod method,
               const Options& options = {}) {
  using Result = detail::QuantileOf<Values, Rounded>;
  std::vector<Result> result(q.size());
  detail::Selection<Result>("quantile", values, method, all_axes(), options, detail::Context::on_host())
      .into(q, result.data());
  return result;
}

template <class Rounded = void, detail::MaybeWeighted Values>
auto quantiles(const Values& values, const std::vector<double>& q, const Options& options = {}) {
  return quantiles<Rounded>(values, q, detail::kDefaultMethod<Values>, options);
}

template <class Rounded = void, detail::MaybeWeighted Values>
auto quantile(const Values& values, double q, QuantileMethod method, const Options& options = {}) {
  return quantiles<Rounded>(values, {q}, method, options).front();
}

template <class Rounded = void, detail::MaybeWeighted Values>
auto quantile(const Values& values, double q, const Options& options = {}) {
  return quantiles<Rounded>(values, {q}, options).front();
}

template <class Rounded = void, detail::MaybeWeighted Values>
auto median(const Values& values, const Options& options = {}) {
  return quantile<Rounded>(values, 0.5, options);
}

// The forms of core/reduction.hpp, for many results. `...` declares the quantiles and any method, and `list`
// makes a vector of the former. NOLINTBEGIN(bugprone-macro-parentheses)
#define ONEFOLD_SELECTION(name, list, layered, method, ...)                                                 \
  template <class Rounded = void, detail::MaybeWeighted Values, std::same_as<Over> By>                      \
  auto name(const Values& values, __VA_ARGS__ __VA_OPT__(, ) const By& over, const Options& options = {}) { \
    return detail::Selection<detail::QuantileOf<Values, Rounded>>(#name, values, method, over, options,     \
                                                                  detail::Context::in_place())              \
        .array(list, layered);                                                                              \
  }                                                                                                         \
  template <class Rounded = void, detail::MaybeWeighted Values, std::same_as<Over> By>                      \
  auto name(On where, const Values& values, __VA_ARGS__ __VA_OPT__(, ) const By& over,                      \
            const Options& options = {}) {                                                                  \
    return detail::Selection<detail::QuantileOf<Values, Rounded>>(#name, values, method, over, options,     \
                                                                  detail::Context::queued(where))           \
        .array(list, layered);                                                                              \
  }                                                                                                         \
  template <detail::MaybeWeighted Values, class Target>                                                     \
  void name(const Values& values, __VA_ARGS__ __VA_OPT__(, ) const Over& over, Into<Target> target,         \
            const Options& options = {}) {                                                                  \
    detail::Selection<Target>(#name, values, method, over, options, detail::Context::in_place())            \
        .into(list, target.pointer);                                                                        \
  }                                                                                                         \
  template <detail::MaybeWeighted Values, class Target>                                                     \
  void name(On where, const Values& values, __VA_ARGS__ __VA_OPT__(, ) const Over& over,                    \
            Into<Target> target, const Options& options = {}) {                                             \
    detail::Selection<Target>(#name, values, method, over, options, detail::Context::queued(where))         \
        .into(list, target.pointer);                                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)

ONEFOLD_SELECTION(median, {0.5}, false, detail::kDefaultMethod<Values>)
ONEFOLD_SELECTION(quantile, {q}, false, detail::kDefaultMethod<Values>, double q)
ONEFOLD_SELECTION(quantile, {q}, false, method, double q, QuantileMethod method)

/// The result has a first axis more, for the quantiles.
ONEFOLD_SELECTION(quantiles, q, true, detail::kDefaultMethod<Values>, const std::vector<double>& q)
ONEFOLD_SELECTION(quantiles, q, true, method, const std::vector<double>& q, QuantileMethod method)

#undef ONEFOLD_SELECTION

}  // namespace onefold
