// Matrix products, covariances and correlations. Each entry is the exact value, rounded once.
//
// Without `into`, the result is an Array where the input lives, and `matmul<double>(a, b)` chooses the type
// that it is rounded to. With `into`, it goes to your memory in C order, and the pointer's type chooses. With
// `on(stream)`, the call does not wait.
#pragma once

#include "onefold/core/product_plan.hpp"
#include "onefold/reductions/dot.hpp"

namespace onefold {
namespace detail {

template <class Rounded, class A, class B>
using ProductOf = typename Results<Dot, Rounded, ValueOf<A>, ValueOf<B>>::Many;

template <class Rounded, class X>
using CovarianceOf = typename Results<Reduction, Rounded, ValueOf<X>>::Many;

}  // namespace detail

/// Entry (i, j) is `dot` of row i of `a` and column j of `b`. Vectors and batches follow NumPy's `matmul`.
/// Integers give int64, or uint64 for unsigned input, and an overflow is an error.
template <class Rounded = void, Strided A, Strided B>
auto matmul(const A& a, const B& b, int threads = 0) {
  using Result = detail::ProductOf<Rounded, A, B>;
  return detail::ProductPlan::matmul(detail::untyped(a), detail::untyped(b), dtype_of<Result>)
      .template array<Result>(detail::Context::in_place(threads));
}

template <class Rounded = void, Strided A, Strided B>
auto matmul(On where, const A& a, const B& b) {
  using Result = detail::ProductOf<Rounded, A, B>;
  return detail::ProductPlan::matmul(detail::untyped(a), detail::untyped(b), dtype_of<Result>)
      .template array<Result>(detail::Context::queued(where));
}

template <Strided A, Strided B, Element Target>
void matmul(const A& a, const B& b, Into<Target> target, int threads = 0) {
  detail::ProductPlan::matmul(detail::untyped(a), detail::untyped(b), dtype_of<Target>)
      .run(target.pointer, detail::Context::in_place(threads));
}

template <Strided A, Strided B, Element Target>
void matmul(On where, const A& a, const B& b, Into<Target> target) {
  detail::ProductPlan::matmul(detail::untyped(a), detail::untyped(b), dtype_of<Target>)
      .run(target.pointer, detail::Context::queued(where));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONEFOLD_CENTRED_PRODUCT(name)                                                    \
  template <class Rounded = void, Strided X>                                             \
  auto name(const X& x, const CovOptions& options = {}) {                                \
    using Result = detail::CovarianceOf<Rounded, X>;                                     \
    return detail::ProductPlan::name(detail::untyped(x), options, dtype_of<Result>)      \
        .template array<Result>(detail::Context::in_place(options.threads));             \
  }                                                                                      \
  template <class Rounded = void, Strided X>                                             \
  auto name(On where, const X& x, const CovOptions& options = {}) {                      \
    using Result = detail::CovarianceOf<Rounded, X>;                                     \
    return detail::ProductPlan::name(detail::untyped(x), options, dtype_of<Result>)      \
        .template array<Result>(detail::Context::queued(where));                         \
  }                                                                                      \
  template <Strided X, Element Target>                                                   \
  void name(const X& x, Into<Target> target, const CovOptions& options = {}) {           \
    detail::ProductPlan::name(detail::untyped(x), options, dtype_of<Target>)             \
        .run(target.pointer, detail::Context::in_place(options.threads));                \
  }                                                                                      \
  template <Strided X, Element Target>                                                   \
  void name(On where, const X& x, Into<Target> target, const CovOptions& options = {}) { \
    detail::ProductPlan::name(detail::untyped(x), options, dtype_of<Target>)             \
        .run(target.pointer, detail::Context::queued(where));                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// The covariance of each pair of variables, in the type of a mean of x. NaN unless the divisor is positive.
ONEFOLD_CENTRED_PRODUCT(cov)

/// Pearson's correlation of each pair. It lies in [-1, 1], and is NaN for a constant.
ONEFOLD_CENTRED_PRODUCT(corrcoef)

#undef ONEFOLD_CENTRED_PRODUCT

}  // namespace onefold
