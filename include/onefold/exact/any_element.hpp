// Elements whose type is a run-time value, held as their bits. Where the type is a constant, all of this
// folds away; elsewhere one kernel serves every type.
#pragma once

#include "onefold/exact/magnitudes.hpp"
#include "onefold/exact/order.hpp"

namespace onefold::detail {

// Memory of any element type may be read and written as these.
using Word16 __attribute__((may_alias)) = uint16_t;
using Word32 __attribute__((may_alias)) = uint32_t;
using Word64 __attribute__((may_alias)) = uint64_t;

// The DType of a kernel's element type T. For void, it is `given`.
template <class T>
ONEFOLD_INLINE constexpr DType type_of(DType given = DType::boolean) {
  if constexpr (OneOf<T, void, BoolByte>) {
    return given;
  } else {
    return dtype_of<T>;
  }
}

// A true bool becomes 1.
ONEFOLD_INLINE uint64_t load_bits(DType type, const void* data, int64_t offset) {
  switch (size_of(type)) {
    case 4: return static_cast<const Word32*>(data)[offset];
    case 8: return static_cast<const Word64*>(data)[offset];
    case 2: return static_cast<const Word16*>(data)[offset];
    default: {
      const uint8_t byte = static_cast<const uint8_t*>(data)[offset];
      return type == DType::boolean && byte != 0 ? 1 : byte;
    }
  }
}

ONEFOLD_INLINE void store_bits(int size, void* data, int64_t offset, uint64_t bits) {
  switch (size) {
    case 4: static_cast<Word32*>(data)[offset] = static_cast<uint32_t>(bits); break;
    case 8: static_cast<Word64*>(data)[offset] = bits; break;
    case 2: static_cast<Word16*>(data)[offset] = static_cast<uint16_t>(bits); break;
    default: static_cast<uint8_t*>(data)[offset] = static_cast<uint8_t>(bits);
  }
}

// A uint64 past 2^63 comes out negative, which no offset or label may be.
ONEFOLD_INLINE int64_t integer_of(DType type, uint64_t bits) {
  const int unused = is_signed_integer(type) ? 64 - (8 * size_of(type)) : 0;
  return static_cast<int64_t>(bits << unused) >> unused;
}

ONEFOLD_INLINE constexpr bool is_wide_integer(DType type) {
  return type == DType::int64 || type == DType::uint64;
}

// Whether a double holds the product of any two elements.
ONEFOLD_INLINE constexpr bool has_short_products(DType type) {
  return size_of(type) < 4 || type == DType::float32;
}

ONEFOLD_INLINE bool is_nan_bits(DType type, uint64_t bits) {
  return is_float(type) && (bits & (format_of(type).sign() - 1)) > format_of(type).infinity();
}

// A finite element as +-magnitude * 2^exponent.
struct Scaled {
  uint64_t magnitude = 0;
  int exponent = 0;
  bool negative = false;
  bool finite = true;

  ONEFOLD_INLINE Scaled(DType type, uint64_t bits) {
    if (is_float(type)) {
      const FloatFormat format = format_of(type);
      const uint64_t size = bits & (format.sign() - 1);
      const int field = greater(static_cast<int>(size >> format.fraction_bits), 1);
      magnitude = size - (static_cast<uint64_t>(field - 1) << format.fraction_bits);
      exponent = field - format.bias() - format.fraction_bits;
      negative = size != bits;
      finite = size < format.infinity();
    } else {
      const int64_t value = integer_of(type, bits);
      negative = is_signed_integer(type) && value < 0;
      magnitude = negative ? -static_cast<uint64_t>(value) : value;
    }
  }
};

// Leaves out what is not finite, and integers, whose exponent is always 0.
ONEFOLD_INLINE void include_finite(MagnitudeRange& range, DType type, uint64_t bits) {
  if (!is_float(type) || !Scaled(type, bits).finite) return;
  size_of(type) == 8 ? range.include_bits(bits)
                     : range.include_bits(static_cast<uint32_t>(bits << (32 - (8 * size_of(type)))));
}

// The exponents that Scaled gives for some elements other than 0.
struct ExponentSpan {
  int lowest = 0;
  int highest = 0;
};

// `range` is from include_finite(). By default, of any elements.
ONEFOLD_INLINE constexpr ExponentSpan exponents_of(DType type, MagnitudeRange range = MagnitudeRange::any()) {
  if (!is_float(type) || range.smallest == UINT32_MAX) return {};
  const FloatFormat format = format_of(type);
  const int shift = 32 - format.exponent_bits;
  const int offset = format.bias() + format.fraction_bits;
  return {greater(static_cast<int>(range.smallest >> shift), 1) - offset,
          greater(static_cast<int>(range.largest >> shift), 1) - offset};
}

// An element is exactly high + low. Only a 64-bit integer has a low part.
struct Halves {
  double high;
  double low = 0;
};

ONEFOLD_INLINE Halves halves_of(int64_t value) {
  return {static_cast<double>(static_cast<int32_t>(value >> 32)) * 0x1p32,
          static_cast<double>(static_cast<uint32_t>(value))};
}

ONEFOLD_INLINE Halves value_of(DType type, uint64_t bits) {
  const auto word = static_cast<uint32_t>(bits);
  if (type == DType::float32) return {bit_cast<float>(word)};
  if (type == DType::float64) return {bit_cast<double>(bits)};
  if (type == DType::float16) return {static_cast<float>(Float16{static_cast<uint16_t>(word)})};
  if (type == DType::bfloat16) return {bit_cast<float>(word << 16)};
  if (type == DType::int64) return halves_of(static_cast<int64_t>(bits));
  if (type == DType::uint64) return {static_cast<double>(bits >> 32) * 0x1p32, static_cast<double>(word)};
  return {static_cast<double>(integer_of(type, bits))};
}

// Calls `use(a, b)` for doubles whose products add up to that of the two elements.
template <class Use>
ONEFOLD_INLINE void for_each_product(DType type, Halves a, Halves b, Use use) {
  use(a.high, b.high);
  if (!is_wide_integer(type)) return;
  ONEFOLD_ROLLED
  for (int part = 1; part < 4; ++part) use(part >= 2 ? a.low : a.high, part % 2 != 0 ? b.low : b.high);
}

}  // namespace onefold::detail
