// Sums of finite floats of any magnitude, in a small table indexed by the exponent. No data is slower than
// any other. A table has `kCount` cells, and takes `kCapacity` values.
#pragma once

#include "onefold/exact/digits.hpp"

namespace onefold::detail {

template <class T>
struct ExponentBins;

// What a value adds to the cells from `bin` on.
template <class Cell, int kParts>
struct BinParts {
  uint32_t bin;
  Cell parts[kParts];
};

// A double for every 16 binades. A value is below 2^39 of its bin's unit, so 2^14 of them add exactly.
template <>
struct ExponentBins<float> {
  using Cell = double;
  static constexpr int kCount = 16;
  static constexpr int kParts = 1;
  static constexpr int kCapacity = 1 << 14;

  ONEFOLD_INLINE static BinParts<Cell, kParts> split(float value) {
    return {(bit_cast<uint32_t>(value) >> 27) & 15, {value}};
  }

  ONEFOLD_INLINE static int exponent(int bin) { return (16 * bin) - 150; }

  ONEFOLD_INLINE static int64_t units(Cell cell, int bin) {
    return static_cast<int64_t>(cell * bit_cast<double>(int64_t{1023 - exponent(bin)} << 52));
  }
};

// Integer digits of radix 2^52: a value adds at most 2^52 to each of two. No float64 arithmetic, which is
// slow on consumer GPUs.
template <>
struct ExponentBins<double> {
  using Cell = int64_t;
  static constexpr int kCount = 41;
  static constexpr int kParts = 2;
  static constexpr int kCapacity = (1 << 11) - 1;

  ONEFOLD_INLINE static BinParts<Cell, kParts> split(double value) {
    const Decoded<double> decoded(value);
    const WordParts<52> split(decoded.significand(), decoded.exponent - exponent(0));
    return {split.word, {split.parts[0], split.parts[1]}};
  }

  ONEFOLD_INLINE static int exponent(int bin) { return (52 * bin) - 1074; }
  ONEFOLD_INLINE static int64_t units(Cell cell, int /*bin*/) { return cell; }
};

}  // namespace onefold::detail
