// The shortcut for a float sum or mean that one block takes: doubles, and a bound on their error. For so few
// values, setting up the exact state and rounding it take half of the kernel's time.
#pragma once

#include "cuda/reduce/job.hpp"
#include "fold/plain_sum.hpp"
#include "onefold/detail/block.cuh"

namespace onefold::cuda {

template <class T>
struct SmallSum;

template <>
struct SmallSum<float> : PlainSum {
  static constexpr int kMostCount = 1 << 14;

  __device__ void add(float value) { PlainSum::add(bit_cast<uint32_t>(value)); }

  // Each addition errs by at most 2^-53 of a partial sum, which is below count * largest.
  __device__ Estimate estimate(int count) const {
    return {sum, 0, is_exact(count) ? 0 : 0x1p-53 * count * count * bit_cast<float>(range.largest)};
  }
};

template <>
struct SmallSum<double> : Estimate {
  // A value costs 13 float64 operations, at which consumer cards are slow.
  static constexpr int kMostCount = 1 << 11;

  __device__ Estimate estimate(int /*count*/) const { return *this; }
};

template <class State>
__device__ void merge_lanes(State& mine) {
  struct Words {
    unsigned long long of[sizeof(State) / 8];
  };
#pragma unroll
  for (int step = kWarp / 2; step > 0; step /= 2) {
    auto words = bit_cast<Words>(mine);
#pragma unroll
    for (auto& word : words.of) word = __shfl_xor_sync(kAllLanes, word, step);
    mine.merge(bit_cast<State>(words));
  }
}

// Called by the whole block, which has not yet used its dynamic shared memory. True if it wrote the result.
template <class T>
__device__ bool try_small_sum(const ReduceJob& job) {
  constexpr int kBatch = 10;
  const Query& query = job.query;
  const Statistic statistic = query.wants(kMean) ? kMean : kSum;
  if (query.wanted != 1U << statistic || job.count == 0 || job.count > SmallSum<T>::kMostCount) return false;
  const auto count = static_cast<int>(job.count);
  SmallSum<T> mine;
  ONEFOLD_ROLLED
  for (int first = threadIdx.x; first < count; first += kBatch * blockDim.x) {
    T values[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      const int at = first + (k * blockDim.x);
      values[k] = at < count ? static_cast<const T*>(job.data)[at] : 0;
    }
#pragma unroll
    for (const T value : values) mine.add(value);
  }
  merge_lanes(mine);
  auto* of_warp = dynamic_shared<SmallSum<T>>();
  if (lane_id() == 0) of_warp[warp_id()] = mine;
  __syncthreads();

  bool certain = false;
  if (threadIdx.x == 0) {
    ONEFOLD_ROLLED
    for (int warp = 1; warp < warps_in_block(); ++warp) mine.merge(of_warp[warp]);
    const Estimate sum = mine.estimate(count);
    uint64_t bits = 0;
    certain = round_if_certain(query.rounded_type, statistic == kMean ? quotient(sum, count) : sum, bits);
    if (certain) ResultWriter(query, job.result).put_bits(statistic, query.rounded_type, bits);
  }
  return __syncthreads_or(certain) != 0;
}

}  // namespace onefold::cuda
