// How kernels see the element types: one C++ type for each DType, and the layout of the floats.
#pragma once

#include <type_traits>

#include "onefold/dtype.hpp"

namespace onefold::detail {

// A stored bool may be any byte, which C++'s bool may not.
struct BoolByte {
  uint8_t byte;

  ONEFOLD_INLINE operator uint8_t() const { return byte != 0 ? 1 : 0; }
};

#if ONEFOLD_HAS_CXX20
template <class T>
concept Floating = OneOf<T, Float16, BFloat16, float, double>;
#endif

// The built-in type that holds every value of T.
template <class T>
using Widened = std::conditional_t<kIsOneOf<T, Float16, BFloat16>, float,
                                   std::conditional_t<std::is_same_v<T, BoolByte>, uint8_t, T>>;

template <class T>
using BitsOf = std::conditional_t<
    sizeof(T) == 1, uint8_t,
    std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

// Calls `function.operator()<T>()` with the kernel type of `type`.
template <class Function>
decltype(auto) visit(DType type, Function&& function) {
  switch (type) {
    case DType::boolean: return function.template operator()<BoolByte>();
    case DType::int8: return function.template operator()<int8_t>();
    case DType::int16: return function.template operator()<int16_t>();
    case DType::int32: return function.template operator()<int32_t>();
    case DType::int64: return function.template operator()<int64_t>();
    case DType::uint8: return function.template operator()<uint8_t>();
    case DType::uint16: return function.template operator()<uint16_t>();
    case DType::uint32: return function.template operator()<uint32_t>();
    case DType::uint64: return function.template operator()<uint64_t>();
    case DType::float16: return function.template operator()<Float16>();
    case DType::bfloat16: return function.template operator()<BFloat16>();
    case DType::float32: return function.template operator()<float>();
    default: return function.template operator()<double>();
  }
}

struct FloatFormat {
  int fraction_bits;
  int exponent_bits;

  ONEFOLD_INLINE constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  ONEFOLD_INLINE constexpr uint64_t sign() const { return uint64_t{1} << (fraction_bits + exponent_bits); }
  ONEFOLD_INLINE constexpr uint64_t infinity() const { return sign() - (uint64_t{1} << fraction_bits); }
  ONEFOLD_INLINE constexpr uint64_t nan() const { return infinity() | (uint64_t{1} << (fraction_bits - 1)); }
};

ONEFOLD_INLINE constexpr FloatFormat format_of(DType type) {
  switch (type) {
    case DType::float16: return {10, 5};
    case DType::bfloat16: return {7, 8};
    case DType::float32: return {23, 8};
    default: return {52, 11};
  }
}

template <class T>
struct FloatLayout {
  static_assert(is_float(dtype_of<T>));

  static constexpr int kFractionBits = format_of(dtype_of<T>).fraction_bits;
  static constexpr int kBias = format_of(dtype_of<T>).bias();
  static constexpr auto kSign = static_cast<BitsOf<T>>(format_of(dtype_of<T>).sign());
  static constexpr auto kInfinity = static_cast<BitsOf<T>>(format_of(dtype_of<T>).infinity());
};

// The exponents of the last places of the least and the greatest T.
template <class T>
inline constexpr int kLeastUnit = 1 - FloatLayout<T>::kBias - FloatLayout<T>::kFractionBits;
template <class T>
inline constexpr int kGreatestUnit = FloatLayout<T>::kBias - FloatLayout<T>::kFractionBits;

// These read bits, so no compiler flag or floating-point mode changes them.
template <class T>
ONEFOLD_INLINE bool is_finite(T value) {
  return (bit_cast<BitsOf<T>>(value) & FloatLayout<T>::kInfinity) != FloatLayout<T>::kInfinity;
}

template <class T>
ONEFOLD_INLINE bool is_nan(T value) {
  return (bit_cast<BitsOf<T>>(value) & (FloatLayout<T>::kSign - 1)) > FloatLayout<T>::kInfinity;
}

template <class T>
ONEFOLD_INLINE bool has_sign(T value) {
  return (bit_cast<BitsOf<T>>(value) & FloatLayout<T>::kSign) != 0;
}

// A finite float as +-magnitude * 2^exponent.
template <class T>
struct Decoded {
  BitsOf<T> magnitude;
  int exponent;
  bool negative;

  ONEFOLD_INLINE explicit Decoded(T value) : negative(has_sign(value)) {
    using Layout = FloatLayout<T>;
    const auto bits = bit_cast<BitsOf<T>>(value) & (Layout::kSign - 1);
    const int field = greater(static_cast<int>(bits >> Layout::kFractionBits), 1);
    magnitude = bits - (static_cast<BitsOf<T>>(field - 1) << Layout::kFractionBits);
    exponent = field - Layout::kBias - Layout::kFractionBits;
  }

  ONEFOLD_INLINE int64_t significand() const {
    const int64_t flip = -int64_t{negative};
    return (static_cast<int64_t>(magnitude) ^ flip) - flip;
  }

  // Hands over the exact square as (part, exponent), each part below 2^53.
  template <class Sink>
  ONEFOLD_INLINE void square(Sink sink) const {
    if constexpr (sizeof(T) < 8) {
      sink(int64_t{magnitude} * magnitude, 2 * exponent);
    } else {
      const uint128 product = uint128{magnitude} * magnitude;
      sink(static_cast<int64_t>(product) & ((int64_t{1} << 53) - 1), 2 * exponent);
      sink(static_cast<int64_t>(product >> 53), (2 * exponent) + 53);
    }
  }
};

// Hands over the product of two finite doubles as (part, exponent), each part at most 2^53.
template <class Sink>
ONEFOLD_INLINE void split_product(double a, double b, Sink sink) {
  const Decoded<double> first(a);
  const Decoded<double> second(b);
  const int128 product = int128{first.significand()} * second.significand();
  const int exponent = first.exponent + second.exponent;
  sink(static_cast<int64_t>(product) & ((int64_t{1} << 53) - 1), exponent);
  sink(static_cast<int64_t>(product >> 53), exponent + 53);
}

}  // namespace onefold::detail
