// The sums of squares of a warp's tile that are out of range. Equal points and wide data have many, so the
// warp redoes them together, as SquaresBase::rescaled() does one.
#pragma once

#include "cuda/pairs/kernels.hpp"
#include "onefold/exact/warp.cuh"

namespace onefold::cuda {

using namespace detail;

template <class F, class L = ScalarLanes<typename F::R>>
inline constexpr bool kIsRescaled = OneOf<F, Euclidean<L>, SquaredEuclidean<L>, Orthorhombic<L>>;

// A lane's pair (r, c) is r rows and c times 32 columns from its first.
template <class F, int kRows, int kColumns>
class RescaledPairs {
  using R = typename F::R;
  using L = ScalarLanes<R>;
  static constexpr bool kPeriodic = std::is_same_v<F, Orthorhombic<L>>;
  static constexpr int kStep = 1 << kLogPackWidth;  // between a point's coordinates

 public:
  // Of a sum that is in range.
  __device__ static R distance_of(const MetricParameters<R>& parameters, R sum) {
    return std::is_same_v<F, SquaredEuclidean<L>> ? F::finish(parameters, sum) : F::unchecked_root(sum);
  }

  // The upper bits of sums are in their order, and a NaN's are past them all.
  __device__ static bool are_in_range(const R (&sums)[kRows][kColumns]) {
    const auto upper = [](R sum) {
      return static_cast<uint32_t>(bit_cast<BitsOf<R>>(sum) >> ((8 * sizeof(R)) - 32));
    };
    const uint32_t least = upper(power_of_two<R>(F::kLeastInRange));
    uint32_t most = 0;
#pragma unroll
    for (const auto& row : sums) {
#pragma unroll
      for (const R sum : row) most = greater(most, upper(sum) - least);
    }
    return most < upper(infinity<R>()) - least;
  }

  // The caller stores 0 for a sum of 0, which is nearly always right.
  __device__ void add(int r, int c, R sum) {
    chosen_ |= bit_of(r, c);
    large_ |= sum > 1 ? bit_of(r, c) : 0;
    only_zeros_ &= sum == 0;
  }

  // Called by the whole warp, with the first coordinates of each lane's first pair. Calls
  // `put(r, c, distance)` for the lane's pairs, unless they are all of equal points.
  template <class Put>
  __device__ void redo(const MetricParameters<R>& parameters, const R* rows, const R* columns, int dimensions,
                       Put put) const {
    if (__all_sync(kAllLanes, chosen_ == 0)) return;
    if (!kPeriodic && __all_sync(kAllLanes, only_zeros_) && !may_vanish(rows, columns, dimensions)) return;
    constexpr int kTogether = kRows / 2;  // rows, whose scales take the registers of the others' sums
#pragma unroll 1
    for (int first = 0; first < kRows; first += kTogether) {
      const auto chosen = static_cast<uint32_t>((chosen_ >> (first * kColumns)) & (bit_of(kTogether, 0) - 1));
      const auto large = static_cast<uint32_t>(large_ >> (first * kColumns));
      if (__all_sync(kAllLanes, chosen == 0)) continue;
      R scales[kTogether * kColumns];
      R sums[kTogether * kColumns] = {};
#pragma unroll
      for (int n = 0; n < kTogether * kColumns; ++n) scales[n] = F::scale_for((large >> n & 1) != 0);
      const R* row = rows + first;
      const R* column = columns;
#pragma unroll 2
      for (int k = 0; k < dimensions; ++k, row += kStep, column += kStep) {
#pragma unroll
        for (int n = 0; n < kTogether * kColumns; ++n) {
          const R scaled =
              F::difference(parameters, k, row[n / kColumns], column[n % kColumns * kWarp]) * scales[n];
          sums[n] = L::fma(scaled, scaled, sums[n]);
        }
      }
#pragma unroll
      for (int n = 0; n < kTogether * kColumns; ++n) {
        if ((chosen >> n & 1) == 0) continue;
        const R back = F::scale_for((large >> n & 1) == 0);
        put(first + (n / kColumns), n % kColumns, F::unscaled(parameters, sums[n], back));
      }
    }
  }

 private:
  __device__ static uint64_t bit_of(int r, int c) { return uint64_t{1} << ((r * kColumns) + c); }

  // Whether two of the tile's points may differ, and yet have a sum of 0. Coordinates that are 0 or at least
  // 2^-50 (float64: 2^-480) differ by at least 2^-73 (2^-532), whose square does not underflow to 0.
  __device__ static bool may_vanish(const R* rows, const R* columns, int dimensions) {
    const auto is_tiny = [](R value) {
      return (value != 0) & (L::abs(value) < power_of_two<R>(F::kLeastInRange / 2));
    };
    bool tiny = false;
#pragma unroll 4
    for (int k = 0; k < dimensions; ++k, rows += kStep, columns += kStep) {
      tiny |= is_tiny(rows[lane_id() % kRows]);
#pragma unroll
      for (int c = 0; c < kColumns; ++c) tiny |= is_tiny(columns[c * kWarp]);
    }
    return __any_sync(kAllLanes, tiny) != 0;
  }

  uint64_t chosen_ = 0;
  uint64_t large_ = 0;  // a sum that overflowed has a difference above 1, and one that is too small has none
  bool only_zeros_ = true;
};

}  // namespace onefold::cuda
