// The operations on values. Integers are worked in 64 bits, after a check that every result fits. Floats are
// worked in float64: for the narrower types, rounding that once more gives their own IEEE result.
#pragma once

#include "onefold/exact/lanes.hpp"
#include "onefold/exact/order.hpp"
#include "onefold/metric.hpp"

namespace onefold::detail {

// `flip` is the top bit for uint64 input, which then compares as signed, and otherwise 0.
template <Op kOp>
ONEFOLD_INLINE int64_t apply(int64_t a, int64_t b, int64_t flip) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool less = (a ^ flip) < (b ^ flip);
  switch (kOp) {
    case Op::add: return static_cast<int64_t>(x + y);
    case Op::subtract: return static_cast<int64_t>(x - y);
    case Op::multiply: return static_cast<int64_t>(x * y);
    case Op::absdiff: return static_cast<int64_t>(less ? y - x : x - y);
    case Op::min: return less ? a : b;
    default: return less ? b : a;
  }
}

template <Op kOp>
ONEFOLD_INLINE double apply(double a, double b, int64_t /*flip*/) {
  switch (kOp) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::absdiff: return __builtin_fabs(a - b);
    default: {
      const double chosen = (key_of(a) < key_of(b)) == (kOp == Op::min) ? a : b;
      return a != a ? a : (b != b ? b : chosen);
    }
  }
}

// The type that results of type Out are worked in.
template <class Out>
using WorkOf = std::conditional_t<Floating<Out>, double, int64_t>;

template <class Out>
ONEFOLD_INLINE Out narrow(WorkOf<Out> value) {
  if constexpr (!Floating<Out>) {
    return static_cast<Out>(value);
  } else if constexpr (sizeof(Out) > 2) {
    const auto rounded = static_cast<Out>(value);
    return rounded != rounded ? quiet_nan<Out>() : rounded;  // NOLINT(misc-redundant-expression)
  } else {
    // Adding a power of two whose last place is the result's does the rounding, and leaves the result's
    // significand in the last bits.
    using Layout = FloatLayout<Out>;
    constexpr int kLeast = 1024 - Layout::kBias;
    const double magnitude = lesser(__builtin_fabs(value), power_of_two<double>(Layout::kBias + 1));
    const int64_t field = greater<int64_t>(bit_cast<int64_t>(magnitude) >> 52, kLeast);
    const int64_t step = (field + 52 - Layout::kFractionBits) << 52;
    const int64_t significand = bit_cast<int64_t>(magnitude + bit_cast<double>(step)) - step;
    const int64_t bits =
        ((field - kLeast) << Layout::kFractionBits) + significand + (has_sign(value) ? Layout::kSign : 0);
    // NOLINTNEXTLINE(misc-redundant-expression)
    return {value != value ? quiet_nan<Out>().bits : static_cast<uint16_t>(bits)};
  }
}

// Calls `function` with the operation as a compile-time constant.
template <class Function>
ONEFOLD_INLINE void visit(Op op, Function function) {
  switch (op) {
    case Op::add: return function(std::integral_constant<Op, Op::add>{});
    case Op::subtract: return function(std::integral_constant<Op, Op::subtract>{});
    case Op::multiply: return function(std::integral_constant<Op, Op::multiply>{});
    case Op::absdiff: return function(std::integral_constant<Op, Op::absdiff>{});
    case Op::min: return function(std::integral_constant<Op, Op::min>{});
    default: return function(std::integral_constant<Op, Op::max>{});
  }
}

// Integers of one width are stored alike.
template <class T>
using StoredAs = std::conditional_t<Floating<T>, T, BitsOf<T>>;

}  // namespace onefold::detail
