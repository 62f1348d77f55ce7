// Prefix sums and rolling statistics. Each result is the reduction of its own elements, rounded once.
//
//   cumsum([on(stream),] x[, over[, into(pointer)]])
//   rolling_mean([on(stream),] x, window[, into(pointer)])
//
// All take Options last. Without `into` they give an Array where x lives. `name<double>(x)` asks for float64
// results; with `into`, the pointer's type does. See docs/scans.md.
#pragma once

#include "onefold/core/scan_plan.hpp"
#include "onefold/reductions/mean.hpp"
#include "onefold/reductions/sum.hpp"

// `plan` is an expression in `values`, `by`, `type` and `options`. NOLINTBEGIN(bugprone-macro-parentheses)
#define ONEFOLD_SCAN(name, Like, By, plan)                                                          \
  template <class Rounded = void, Strided Values>                                                   \
  auto name(const Values& values, const By& by, const Options& options = {}) {                      \
    using Result = typename detail::Results<Like, Rounded, ValueOf<Values>>::Many;                  \
    const DType type = dtype_of<Result>;                                                            \
    return plan.template array<Result>(detail::Context::in_place(options.threads));                 \
  }                                                                                                 \
  template <class Rounded = void, Strided Values>                                                   \
  auto name(On where, const Values& values, const By& by, const Options& options = {}) {            \
    using Result = typename detail::Results<Like, Rounded, ValueOf<Values>>::Many;                  \
    const DType type = dtype_of<Result>;                                                            \
    return plan.template array<Result>(detail::Context::queued(where));                             \
  }                                                                                                 \
  template <Strided Values, Element Target>                                                         \
  void name(const Values& values, const By& by, Into<Target> target, const Options& options = {}) { \
    const DType type = dtype_of<Target>;                                                            \
    plan.run(target.pointer, detail::Context::in_place(options.threads));                           \
  }                                                                                                 \
  template <Strided Values, Element Target>                                                         \
  void name(On where, const Values& values, const By& by, Into<Target> target,                      \
            const Options& options = {}) {                                                          \
    const DType type = dtype_of<Target>;                                                            \
    plan.run(target.pointer, detail::Context::queued(where));                                       \
  }

#define ONEFOLD_CUMSUM(name, exclusive)                                                         \
  ONEFOLD_SCAN(name, detail::Sum, Over,                                                         \
               detail::ScanPlan::cumsum(detail::untyped(values), by, exclusive, type, options)) \
  template <class Rounded = void, Strided Values>                                               \
  auto name(const Values& values, const Options& options = {}) {                                \
    return name<Rounded>(values, all_axes(), options);                                          \
  }                                                                                             \
  template <class Rounded = void, Strided Values>                                               \
  auto name(On where, const Values& values, const Options& options = {}) {                      \
    return name<Rounded>(where, values, all_axes(), options);                                   \
  }

#define ONEFOLD_ROLLING(name)                         \
  ONEFOLD_SCAN(rolling_##name, detail::Mean, Rolling, \
               detail::ScanPlan::rolling(#name, detail::untyped(values), by, type, options))
// NOLINTEND(bugprone-macro-parentheses)

namespace onefold {

/// Element k is the sum of the first k + 1: of all in C order, along one axis, or from the start of its
/// segment. `into` may be the input itself. An integer that does not fit is an error.
ONEFOLD_CUMSUM(cumsum, false)

/// The same, of the first k.
ONEFOLD_CUMSUM(exclusive_cumsum, true)

/// Each has the type of a mean.
ONEFOLD_ROLLING(sum)
ONEFOLD_ROLLING(mean)
ONEFOLD_ROLLING(var)
ONEFOLD_ROLLING(std)
ONEFOLD_ROLLING(min)
ONEFOLD_ROLLING(max)

}  // namespace onefold

#undef ONEFOLD_ROLLING
#undef ONEFOLD_CUMSUM
#undef ONEFOLD_SCAN
