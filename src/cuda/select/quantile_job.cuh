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

// Called by a whole warp. A lane that is `present` has the bracket of quantile k of `line`.
__device__ inline void put_quantile(const QuantileJob& job, bool present, const Bracket& bracket, int k,
                                    const Line& line, Sums& sums) {
  uint64_t bits = 0;
  const bool in_doubt = present && !bracket.round(job.lines.type, job.rounded_type, bits);
  take_turns(in_doubt, &sums, sizeof sums / 8,
             [&] { bits = bracket.round_exactly(job.lines.type, job.rounded_type, sums); });
  if (present)
    store_bits(size_of(job.rounded_type), job.result, (k * job.lines.count) + line.start.result, bits);
}

// For lines of up to kShortSelection elements.
inline constexpr int kShortSelection = 1024;
void launch_short_selection(const QuantileJob& job, cudaStream_t stream);

}  // namespace onefold::cuda
