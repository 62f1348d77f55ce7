// Exact sums of products of floats that no window holds: integer products of the significands, in a table
// indexed by the sum of the exponents. No data is slower than any other.
#pragma once

#include "cpu/simd/reduce/wide_sums.hpp"

namespace onefold::cpu {
namespace {

// The table is cleared on first use. Its sums go to the squares, whose range holds any product.
template <Floating T>
class WideProducts {
 public:
  // At most kMostWideValues.
  void add(const T* a, const T* b, int count, Sums& sums) {
    if (held_ + count > kCapacity) drain(sums);
    if (held_ == 0) __builtin_memset(cells_, 0, sizeof cells_);
    held_ += count;
    for (int first = 0; first < count; first += kBatch)
      add_batch(a + first, b + first, lesser(kBatch, count - first), sums);
  }

  void drain(Sums& sums) {
    for (int k = 0; k < kCells && held_ > 0; ++k) {
      if (const Whole sum = cells_[k][0] + cells_[k][1]; sum != 0)
        add_whole(sums.squares, sum, kLowest + (k * kGrain));
    }
    held_ = 0;
  }

 private:
  using Real = Widened<T>;
  using Bits = BitsOf<Real>;
  using Signed = std::make_signed_t<Bits>;
  using Whole = std::conditional_t<sizeof(Real) == 4, int64_t, int128>;
  using Layout = FloatLayout<Real>;

  static constexpr int kBatch = 64;
  static constexpr int kGrain = sizeof(Real) == 4 ? 1 : 8;  // binades to a cell
  static constexpr int kCapacity = 1 << 14;                 // of products of 48 or 106 + 7 bits
  static constexpr int kLowest = 2 * (1 - Layout::kBias - Layout::kFractionBits);
  static constexpr int kCells = 512;
  static_assert(4 * Layout::kBias / kGrain < kCells);

  // Splitting vectorises; only the products and their additions are left to scalar code.
  ONEFOLD_INLINE void add_batch(const T* a, const T* b, int count, Sums& sums) {
    for (const T* at : {a, b}) prefetch_ahead<kBatch * sizeof(T)>(at, kPrefetchBytes / 2);
    Bits cell[kBatch];
    Signed factors[2][kBatch];
    Bits all_finite = ~Bits{};
    for (int k = 0; k < count; ++k) {
      const Real x = a[k];
      const Real y = b[k];
      const Bits finite = is_finite(x) & is_finite(y) ? ~Bits{} : 0;
      const Bits position = binade_of(x) + binade_of(y);
      all_finite &= finite;
      cell[k] = position / kGrain;
      factors[0][k] = static_cast<Signed>((magnitude_of(x) << (position % kGrain)) & finite);
      const auto size = static_cast<Signed>(magnitude_of(y));
      factors[1][k] = (bit_cast<Signed>(x) ^ bit_cast<Signed>(y)) < 0 ? -size : size;
    }
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) cells_[cell[k]][k & 1] += Whole{factors[0][k]} * factors[1][k];
    for (int k = 0; all_finite == 0 && k < count; ++k) {
      const Real x = a[k];
      const Real y = b[k];
      if (!is_finite(x) || !is_finite(y)) ++sums.counter_of(x * y);
    }
  }

  // As Decoded, but all in the float's own width, which keeps it in one vector.
  ONEFOLD_INLINE static Bits binade_of(Real value) {
    const Bits field = (bit_cast<Bits>(value) & (Layout::kSign - 1)) >> Layout::kFractionBits;
    return field - (field != 0 ? 1 : 0);
  }
  ONEFOLD_INLINE static Bits magnitude_of(Real value) {
    return (bit_cast<Bits>(value) & (Layout::kSign - 1)) - (binade_of(value) << Layout::kFractionBits);
  }

  int held_ = 0;
  Whole cells_[kCells][2];  // two, so that neighbours seldom wait for each other
};

}  // namespace
}  // namespace onefold::cpu
