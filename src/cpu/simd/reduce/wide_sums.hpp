// Exact sums of finite floats that no window holds, in tables indexed by the exponent.
#pragma once

#include "cpu/simd/vector.hpp"
#include "onefold/exact/exponent_bins.hpp"
#include "onefold/exact/totals.hpp"

namespace onefold::cpu {
namespace {

// Each add() takes at most this many values; without squares, a multiple of 8. The tables are cleared on
// first use. The values are in the cache, so it fetches as many from after them.
constexpr int kMostWideValues = 4096;

template <class Sum>
ONEFOLD_INLINE void add_whole(Sum& sum, int64_t whole, int exponent) {
  sum.add(whole, exponent);
}

template <class Sum>
ONEFOLD_INLINE void add_whole(Sum& sum, int128 whole, int exponent) {
  sum.add(static_cast<uint32_t>(whole), exponent);
  sum.add(static_cast<uint32_t>(whole >> 32), exponent + 32);
  sum.add(static_cast<int64_t>(whole >> 64), exponent + 64);
}

template <class T, bool kSquares>
class WideSums;

template <class T>
class WideSums<T, false> {
 public:
  void add(const T* values, int count, Sums& sums) {
    static_assert(kMostWideValues <= kCopies * Bins::kCapacity);
    if (held_ + count > kCopies * Bins::kCapacity) drain(sums);
    if (held_ == 0) __builtin_memset(bins_, 0, sizeof bins_);
    held_ += count;
    // Splitting vectorises; only the additions to the table are left to scalar code.
    constexpr int kBatch = 256;
    for (int first = 0; first < count; first += kBatch) {
      const int size = lesser(kBatch, count - first);
      prefetch_ahead<kBatch * sizeof(T)>(values + first, count * sizeof(T));
      BitsOf<T> bin[kBatch];
      typename Bins::Cell parts[Bins::kParts][kBatch];
      for (int k = 0; k < size; ++k) {
        const auto split = Bins::split(values[first + k]);
        bin[k] = split.bin;
        for (int part = 0; part < Bins::kParts; ++part) parts[part][k] = split.parts[part];
      }
      for (int k = 0; k < size; k += kCopies) {
        for (int c = 0; c < kCopies; ++c) {
          for (int part = 0; part < Bins::kParts; ++part) bins_[c][bin[k + c] + part] += parts[part][k + c];
        }
      }
    }
  }

  void drain(Sums& sums) {
    if (held_ == 0) return;
    for (const auto& table : bins_) {
      for (int bin = 0; bin < Bins::kCount; ++bin)
        sums.values.add(Bins::units(table[bin], bin), Bins::exponent(bin));
    }
    held_ = 0;
  }

 private:
  using Bins = ExponentBins<T>;
  static constexpr int kCopies = 8;  // so that neighbours seldom wait for each other's cell

  int held_ = 0;
  typename Bins::Cell bins_[kCopies][Bins::kCount];
};

// A cell for each exponent sums the significands and their squares as integers.
template <class T>
class WideSums<T, true> {
 public:
  void add(const T* values, int count, Sums& sums) {
    if (held_ + count > kCapacity) drain(sums);
    if (held_ == 0) __builtin_memset(cells_, 0, sizeof cells_);
    held_ += count;
    constexpr int kBatch = 256;
    for (int first = 0; first < count; first += kBatch) {
      const int size = lesser(kBatch, count - first);
      prefetch_ahead<kBatch * sizeof(T)>(values + first, count * sizeof(T));
      BitsOf<T> cell[kBatch];
      std::make_signed_t<BitsOf<T>> significands[kBatch];
      for (int k = 0; k < size; ++k) {
        const Decoded<T> decoded(values[first + k]);
        cell[k] = ((decoded.exponent - kLowest) * kCopies) + (k % kCopies);
        significands[k] = decoded.significand();
      }
#pragma GCC unroll 4
      for (int k = 0; k < size; ++k) {
        const Whole significand = significands[k];
        cells_[cell[k]].values += significand;
        cells_[cell[k]].squares += significand * significand;
      }
    }
  }

  void drain(Sums& sums) {
    for (int k = 0; k < kCells && held_ > 0; ++k) {
      if (cells_[k].squares == 0) continue;
      const int exponent = kLowest + (k / kCopies);
      add_whole(sums.values, cells_[k].values, exponent);
      add_whole(sums.squares, cells_[k].squares, 2 * exponent);
    }
    held_ = 0;
  }

 private:
  using Layout = FloatLayout<T>;
  using Whole = std::conditional_t<sizeof(T) == 4, int64_t, int128>;
  static constexpr int kCopies = sizeof(T) == 4 ? 4 : 1;  // float64's table fills the cache as it is
  static constexpr int kCells = 2 * Layout::kBias * kCopies;
  static constexpr int kLowest = 1 - Layout::kBias - Layout::kFractionBits;
  static constexpr int kCapacity = sizeof(T) == 4 ? 1 << 15 : 1 << 20;  // of squares of 48 or 106 bits

  struct Cell {
    Whole values;
    Whole squares;
  };

  int held_ = 0;
  Cell cells_[kCells];
};

}  // namespace
}  // namespace onefold::cpu
