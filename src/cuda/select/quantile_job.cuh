// What the kernels that select quantiles share.
#pragma once

#include "cuda/reduce/batch.cuh"
#include "cuda/runtime/scratch.hpp"
#include "select/quantile.hpp"

namespace onefold::cuda {

inline constexpr int kMostQuantiles = 3;  // at once: their counters fill the shared memory

struct QuantileJob {
  Lines lines;
  double q[kMostQuantiles];
  int count;  // of q
  QuantileMethod method;
  bool skip_nan;
  DType rounded_type;
  void* result;

  __device__ Position position(int k, int64_t numbers) const { return position_of(method, q[k], numbers); }

  __device__ bool is_defined(int64_t numbers, int64_t nans) const {
    return numbers > 0 && (skip_nan || nans == 0);
  }
};

// Called by a whole warp. A lane that is `present` writes its bracket, of elements of `type`, as result `at`.
// `Job` has `rounded_type` and `result`.
template <class Job>
__device__ void put_bracket(const Job& job, DType type, bool present, const Bracket& bracket, int64_t at,
                            Sums& sums) {
  uint64_t bits = 0;
  const bool in_doubt = present && !bracket.round(type, job.rounded_type, bits);
  take_turns(in_doubt, &sums, sizeof sums / 8,
             [&] { bits = bracket.round_exactly(type, job.rounded_type, sums); });
  if (present) store_bits(size_of(job.rounded_type), job.result, at, bits);
}

// The same, for quantile k of `line`.
__device__ inline void put_quantile(const QuantileJob& job, bool present, const Bracket& bracket, int k,
                                    const Line& line, Sums& sums) {
  put_bracket(job, job.lines.type, present, bracket, (k * job.lines.count) + line.start.result, sums);
}

// A thread's few keys, which it keeps in order as it reads them: a column of a table in shared memory.
template <int kThreads>
struct FewKeys {
  uint64_t (*keys)[kThreads];
  int numbers = 0;
  int nans = 0;

  __device__ void add(DType type, uint64_t bits) {
    if (is_nan_bits(type, bits)) return void(++nans);
    const uint64_t key = sort_key(type, bits);
    int at = numbers++;
    for (; at > 0 && keys[at - 1][threadIdx.x] > key; --at) keys[at][threadIdx.x] = keys[at - 1][threadIdx.x];
    keys[at][threadIdx.x] = key;
  }

  __device__ Bracket bracket(Position position) const {
    const auto [rank, fraction] = position;
    return {keys[rank][threadIdx.x], keys[fraction != 0 ? rank + 1 : rank][threadIdx.x], fraction, true};
  }
};

// For lines of up to kShortSelection elements.
inline constexpr int kShortSelection = 1024;
void launch_short_selection(const QuantileJob& job, cudaStream_t stream);

}  // namespace onefold::cuda
