// A kernel is compiled for a few readers, not for each element type. The reader T is void for any line of any
// type. For regular lines it is float, double, or one of these.
#pragma once

#include "onefold/exact/warp.cuh"
#include "reduce/plan_lines.hpp"

namespace onefold::cuda {

using namespace detail;

// 16-bit floats, read as float32.
struct ShortFloat {
  using Stored = uint16_t;
};

// Integers of up to 16 bits, read as float32.
template <class Bits>
struct ShortInteger {
  using Stored = Bits;
};

// Integers of 32 or 64 bits.
template <class Bits>
struct LongInteger {
  using Stored = Bits;
};

// Any type of this size, read as its bits.
template <class Bits>
struct Sized {
  using Stored = Bits;
};

template <class T>
inline constexpr bool kReadsFloat32 =
    OneOf<T, float, ShortFloat, ShortInteger<uint8_t>, ShortInteger<uint16_t>>;

template <class T>
using StoredFor = typename std::conditional_t<
    std::is_class_v<T>, T, Sized<std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>>>::Stored;

template <class T>
using BitsFor = std::conditional_t<sizeof(StoredFor<T>) == 8, uint64_t, uint32_t>;

// 64 bytes a thread reach the memory's speed.
template <class T>
inline constexpr int kBatch = std::is_void_v<T> ? 4 : 64 / sizeof(BitsFor<T>);

// The type of the bits that are read.
template <class T>
__device__ DType read_type(const Lines& lines) {
  if (kReadsFloat32<T>) return DType::float32;
  if (std::is_same_v<T, double>) return DType::float64;
  // Two constants let the compiler drop the code for the other types.
  if (std::is_same_v<T, LongInteger<uint32_t>>)
    return lines.type == DType::int32 ? DType::int32 : DType::uint32;
  if (std::is_same_v<T, LongInteger<uint64_t>>)
    return lines.type == DType::int64 ? DType::int64 : DType::uint64;
  return lines.type;
}

// An integer's bits, with this one flipped, are its value plus this.
template <class Bits>
__host__ __device__ Bits bias_of(DType type) {
  return is_signed_integer(type) ? Bits{1} << ((8 * sizeof(Bits)) - 1) : 0;
}

// From what is stored to what is read.
template <class T>
__device__ BitsFor<T> widened(DType type, StoredFor<T> stored) {
  BitsFor<T> bits = stored;
  if constexpr (sizeof stored == 1) bits = lesser(bits, type == DType::boolean ? 1U : 255U);
  if constexpr (std::is_same_v<T, ShortFloat>) {
    return type == DType::bfloat16 ? bits << 16 : __float_as_uint(Float16{stored});
  } else if constexpr (kReadsFloat32<T> && sizeof stored < 4) {
    // As the fraction of 2^23, since a conversion has an eighth of the rate of an addition.
    const uint32_t zero = 0x4b000000U | bias_of<StoredFor<T>>(type);
    return __float_as_uint(__uint_as_float(bits ^ zero) - __uint_as_float(zero));
  } else {
    return bits;
  }
}

// Each calls `function.operator()<T>()` with a reader for `lines`. This one keeps the bits.
template <class Function>
decltype(auto) visit_reader(const Lines& lines, Function&& function) {
  if (lines.is_regular() && lines.type == DType::float32) return function.template operator()<float>();
  if (lines.is_regular() && lines.type == DType::float64) return function.template operator()<double>();
  return function.template operator()<void>();
}

// For a formula's terms, whose two operands may differ in type.
template <class Function>
decltype(auto) visit_term_reader(const Lines& lines, Function&& function) {
  if (lines.second != nullptr && lines.second_type != lines.type) return function.template operator()<void>();
  return visit_reader(lines, function);
}

template <class Function>
decltype(auto) visit_float_reader(const Lines& lines, Function&& function) {
  if (lines.is_regular() && is_float(lines.type) && size_of(lines.type) == 2)
    return function.template operator()<ShortFloat>();
  return visit_reader(lines, function);
}

template <class Function>
decltype(auto) visit_value_reader(const Lines& lines, Function&& function) {
  if (lines.is_regular() && !is_float(lines.type)) {
    if (size_of(lines.type) == 1) return function.template operator()<ShortInteger<uint8_t>>();
    if (size_of(lines.type) == 2) return function.template operator()<ShortInteger<uint16_t>>();
    if (size_of(lines.type) == 4) return function.template operator()<LongInteger<uint32_t>>();
    return function.template operator()<LongInteger<uint64_t>>();
  }
  return visit_float_reader(lines, function);
}

// For regular lines only.
template <class Function>
decltype(auto) visit_sized_reader(const Lines& lines, Function&& function) {
  switch (size_of(lines.type)) {
    case 1: return function.template operator()<Sized<uint8_t>>();
    case 2: return function.template operator()<Sized<uint16_t>>();
    case 4: return function.template operator()<Sized<uint32_t>>();
    default: return function.template operator()<Sized<uint64_t>>();
  }
}

}  // namespace onefold::cuda
