#pragma once

#include "onefold/reductions/sum.hpp"

namespace onefold {
namespace detail {

struct Dot : WeightedSum {
  static constexpr std::string_view kName = "dot";
  static constexpr bool kWeighs = false;
};

// Throws ArgumentError unless they are vectors of one length.
Operands two_vectors(ArrayView x, ArrayView y);

template <class X, class Y>
using Factors = Weighted<ValueOf<X>, ValueOf<Y>>;

}  // namespace detail

/// The dot product of two vectors: exact, also where products overflow or underflow. Two types give NumPy's
/// promotion of them. For integers it is an Int128, and an overflow of that is an error.
template <class Rounded = void, Strided X, Strided Y>
auto dot(const X& x, const Y& y, const Options& options = {}) {
  const detail::Factors<X, Y> both{detail::two_vectors(detail::untyped(x), detail::untyped(y))};
  return detail::Call<detail::Dot, Rounded, detail::Factors<X, Y>>("dot", both, options).value();
}

template <class Rounded = void, Strided X, Strided Y>
auto dot(On where, const X& x, const Y& y, const Options& options = {}) {
  const detail::Factors<X, Y> both{detail::two_vectors(detail::untyped(x), detail::untyped(y))};
  return detail::Call<detail::Dot, Rounded, detail::Factors<X, Y>>("dot", both, options).scalar(where);
}

template <Strided X, Strided Y, class Target>
void dot(On where, const X& x, const Y& y, Into<Target> target, const Options& options = {}) {
  const detail::Factors<X, Y> both{detail::two_vectors(detail::untyped(x), detail::untyped(y))};
  detail::Call<detail::Dot, detail::RoundedFor<detail::Dot, Target>, detail::Factors<X, Y>>("dot", both,
                                                                                            options)
      .value_into(where, target.pointer);
}

/// `dot` along an axis of each. Their other axes are broadcast against each other.
template <class Rounded = void, Strided X, Strided Y>
auto vecdot(const X& x, const Y& y, std::int64_t axis = -1, const Options& options = {}) {
  const detail::Factors<X, Y> both{
      detail::along_last_axis("vecdot", detail::untyped(x), detail::untyped(y), axis)};
  return detail::Call<detail::Dot, Rounded, detail::Factors<X, Y>>("vecdot", both, options)
      .array(axes(-1), detail::Context::in_place(options.threads));
}

template <class Rounded = void, Strided X, Strided Y>
auto vecdot(On where, const X& x, const Y& y, std::int64_t axis = -1, const Options& options = {}) {
  const detail::Factors<X, Y> both{
      detail::along_last_axis("vecdot", detail::untyped(x), detail::untyped(y), axis)};
  return detail::Call<detail::Dot, Rounded, detail::Factors<X, Y>>("vecdot", both, options)
      .array(axes(-1), detail::Context::queued(where));
}

template <Strided X, Strided Y, class Target>
void vecdot(On where, const X& x, const Y& y, std::int64_t axis, Into<Target> target,
            const Options& options = {}) {
  const detail::Factors<X, Y> both{
      detail::along_last_axis("vecdot", detail::untyped(x), detail::untyped(y), axis)};
  detail::Call<detail::Dot, detail::RoundedFor<detail::Dot, Target>, detail::Factors<X, Y>>("vecdot", both,
                                                                                            options)
      .array_into(axes(-1), target.pointer, detail::Context::queued(where));
}

}  // namespace onefold
