// Quantiles by selection: the input is neither sorted nor copied.
//
// With h = q (n - 1) in float64, the result is the exact linear interpolation at h, rounded once to the type
// of a mean. NaN wins unless skipped, and nothing to choose from gives NaN.
#pragma once

#include "onefold/reduce_over.hpp"

namespace onefold {
namespace detail {

template <class Result>
void select_into(const ArrayReduction& call, const std::vector<double>& q, Result* result) {
  static_assert(OneOf<Result, float, double>, "a result is rounded to float or to double");
  call.select(q, dtype_of<Result>, result);
}

template <class Result>
Array<Result> select_array(const ArrayReduction& call, const std::vector<double>& q, bool layered) {
  Array<Result> result = call.allocate<Result>(layered ? std::optional<int64_t>(q.size()) : std::nullopt);
  select_into(call, q, result.data());
  return result;
}

}  // namespace detail

/// Several quantiles of all the elements, in the same passes. Waits.
template <class Rounded = void, Strided Values>
auto quantiles(const Values& values, const std::vector<double>& q, const Options& options = {}) {
  std::vector<RoundedOf<ValueOf<Values>, Rounded>> result(q.size());
  detail::select_into({"quantile", detail::untyped(values), all_axes(), options, detail::Delivery::on_host()},
                      q, result.data());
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

// The forms of reduce_over.hpp, for axes. `...` declares the quantiles, and `list` makes a vector of them.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONEFOLD_SELECTION(name, list, layered, ...)                                                          \
  template <class Rounded = void, Strided Values, std::same_as<Over> By>                                     \
  auto name(const Values& values, __VA_ARGS__ __VA_OPT__(, ) const By& over, const Options& options = {}) {  \
    return detail::select_array<RoundedOf<ValueOf<Values>, Rounded>>(                                        \
        {#name, detail::untyped(values), over, options, detail::Delivery::in_place()}, list, layered);       \
  }                                                                                                          \
  template <class Rounded = void, Strided Values, std::same_as<Over> By>                                     \
  auto name(On where, const Values& values, __VA_ARGS__ __VA_OPT__(, ) const By& over,                       \
            const Options& options = {}) {                                                                   \
    return detail::select_array<RoundedOf<ValueOf<Values>, Rounded>>(                                        \
        {#name, detail::untyped(values), over, options, detail::Delivery::queued(where)}, list, layered);    \
  }                                                                                                          \
  template <Strided Values, class Target>                                                                    \
  void name(const Values& values, __VA_ARGS__ __VA_OPT__(, ) const Over& over, Into<Target> target,          \
            const Options& options = {}) {                                                                   \
    detail::select_into({#name, detail::untyped(values), over, options, detail::Delivery::in_place()}, list, \
                        target.pointer);                                                                     \
  }                                                                                                          \
  template <Strided Values, class Target>                                                                    \
  void name(On where, const Values& values, __VA_ARGS__ __VA_OPT__(, ) const Over& over,                     \
            Into<Target> target, const Options& options = {}) {                                              \
    detail::select_into({#name, detail::untyped(values), over, options, detail::Delivery::queued(where)},    \
                        list, target.pointer);                                                               \
  }
// NOLINTEND(bugprone-macro-parentheses)

ONEFOLD_SELECTION(median, {0.5}, false)
ONEFOLD_SELECTION(quantile, {q}, false, double q)

/// The result has a first axis more, for the quantiles.
ONEFOLD_SELECTION(quantiles, q, true, const std::vector<double>& q)

#undef ONEFOLD_SELECTION

}  // namespace onefold
