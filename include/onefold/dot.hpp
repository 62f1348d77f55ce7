// The dot product of two vectors of one type: exact, also where products overflow or underflow. It has the
// three forms of reduce.hpp. For integers it is an Int128, and an overflow of that is an error.
#pragma once

#include "onefold/array.hpp"
#include "onefold/core/delivery.hpp"
#include "onefold/reduce.hpp"

namespace onefold {
namespace detail {

void dot(const ArrayView& x, const ArrayView& y, const Query& query, const Options& options, void* result,
         Delivery delivery);

template <class Result, class X, class Y>
void dot_into(const X& x, const Y& y, const Options& options, Result* result, Delivery delivery) {
  static_assert(dtype_of<ValueOf<X>> == dtype_of<ValueOf<Y>>, "dot takes two vectors of one element type");
  static_assert(std::is_integral_v<ValueOf<X>> || !std::is_same_v<Result, Int128>,
                "only integers give an Int128");
  Query query;
  set_rounding<Result>(query);
  dot(untyped(x), untyped(y), query, options, result, delivery);
}

}  // namespace detail

template <class Rounded = void, Strided X, Strided Y>
auto dot(const X& x, const Y& y, const Options& options = {}) {
  SumOf<ValueOf<X>, Rounded> result{};
  detail::dot_into(x, y, options, &result, detail::Delivery::on_host());
  return result;
}

template <class Rounded = void, Strided X, Strided Y>
auto dot(On where, const X& x, const Y& y, const Options& options = {}) {
  DeviceScalar<SumOf<ValueOf<X>, Rounded>> result(
      detail::allocate_scalar("dot", detail::untyped(x), where.stream), where.stream);
  detail::dot_into(x, y, options, result.data(), detail::Delivery::queued(where));
  return result;
}

template <Strided X, Strided Y, class Target>
void dot(On where, const X& x, const Y& y, Into<Target> target, const Options& options = {}) {
  detail::dot_into(x, y, options, target.pointer, detail::Delivery::queued(where));
}

}  // namespace onefold
