// A block's exact sum in shared memory, on its way to one in global memory.
#pragma once

#include "onefold/exact/lane_digits.cuh"
#include "onefold/exact/spilling_sum.hpp"
#include "onefold/exact/totals.hpp"

namespace onefold::detail {

// Both are called by the whole block, whose `sums` are in shared memory.
__device__ inline void clear_block_sums(Sums& sums) {
  clear_words(reinterpret_cast<int64_t*>(&sums), sizeof(Sums) / 8);
  __syncthreads();
}

// Each digit goes over in two halves, so that `total` takes 2^30 blocks without a carry.
__device__ inline void add_block_sums(const Sums& sums, Sums& total) {
  __syncthreads();
  const auto add_digits = [](const int64_t* from, int64_t* to, unsigned count) {
    for (unsigned k = threadIdx.x; k < count; k += blockDim.x) {
      add_to_global(to[k],
                    (k + 1 < count ? from[k] & ValueSum::kMask : from[k]) + (k > 0 ? from[k - 1] >> 32 : 0));
    }
  };
  add_digits(sums.values.digits, total.values.digits, ValueSum::kDigitCount);
  add_digits(sums.squares.digits, total.squares.digits, SquareSum::kDigitCount);
  if (threadIdx.x == 0) add_to_global(total.nans, sums.nans);
  if (threadIdx.x < 2) add_to_global(total.infinities[threadIdx.x], sums.infinities[threadIdx.x]);
}

inline constexpr int kBlockSumThreads = 256;

// One exact sum of a block's terms, whose last places lie in [kLowest, kHighest]. A thread adds a batch in
// its registers if all of it fits there, and otherwise to the block's digits. Whole warps add, and the whole
// block constructs and finishes it.
template <int kLowest, int kHighest>
class BlockSum {
 public:
  __device__ BlockSum() {
    digits().clear();
    clear_block_sums(sums());
  }

  // `each(use)` calls `use(term)` for at most kMostTerms doubles.
  template <class Each>
  __device__ void add_terms(Each each) {
    SpillingProducts held = held_;
    bool fits = true;
    each([&](double term) { fits &= held.try_add(term); });
    if (fits) {
      held_ = held;
    } else {
      each([](double term) { is_finite(term) ? spill(term) : count(term); });
    }
    make_room(!fits);
  }

  // The same with `use(a, b)`.
  template <class Each>
  __device__ void add_products(Each each) {
    SpillingProducts held = held_;
    bool fits = true;
    each([&](double a, double b) { fits &= held.try_add(a, b); });
    if (fits) {
      held_ = held;
    } else {
      each([](double a, double b) {
        if (!is_finite(a) || !is_finite(b)) return count(a * b);
        split_product(a, b, [](int64_t part, int exponent) { digits().template add<53>(part, exponent); });
      });
    }
    make_room(!fits);
  }

  __device__ void finish(Sums& total) const {
    held_.drain([](double part) { spill(part); });
    __syncthreads();
    drain(threadIdx.x, blockDim.x);
    add_block_sums(sums(), total);
  }

 private:
  using Digits = LaneDigits<kLowest, kHighest>;
  static constexpr int kMostTerms = 16;

  // One thread of each warp shares a cell, and a term adds to it at most twice. Where any of its lanes may
  // have used half of their share, a warp drains them all.
  __device__ void make_room(bool spilled) {
    constexpr int kShare = Digits::kCapacity / (kBlockSumThreads / kWarp);
    spills_ += __any_sync(kAllLanes, spilled);
    if (spills_ < kShare / 2 / (2 * kMostTerms)) return;
    drain(lane_id(), kWarp);
    spills_ = 0;
  }

  __device__ static Digits digits() {
    __shared__ uint4 cells[Digits::kBytes / sizeof(uint4)];
    return Digits(cells);
  }

  __device__ static Sums& sums() {
    __shared__ Sums shared;
    return shared;
  }

  __device__ static void spill(double finite) {
    if (finite != 0) digits().add_finite(finite);  // the last place of 0 may lie below kLowest
  }

  __device__ static void count(double non_finite) { SharedAdd{}(sums().counter_of(non_finite), 1); }
  __device__ static void drain(int first, int step) { digits().drain(sums().squares, first, step); }

  SpillingProducts held_;
  int spills_ = 0;  // batches since this warp drained the digits
};

// For terms that are float32 values or products of two, as doubles, and for sums of 2^27 of them.
using ShortBlockSum = BlockSum<(2 * kLeastUnit<float>)-52, 256>;

}  // namespace onefold::detail
