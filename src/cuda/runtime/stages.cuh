// The walk of every tiled kernel: a block takes its lines through shared memory, a stage of the depth at a
// time, and the next stages are on their way while one is used.
#pragma once

#include <cuda_pipeline_primitives.h>

namespace onefold::cuda {

// Called by the whole block. `fetch(stage, buffer)` starts the copies of a stage, and `use(stage, buffer)`
// reads it. There is at least one. The buffers take turns, from `buffer` on. Returns the next one, which no
// thread still reads.
//
// With kLeadsIn the first fetches come before the loop. A walk of two buffers is often a single stage, which
// then starts sooner. Otherwise the loop's first turns only fetch, which takes less code.
template <int kBuffers, bool kLeadsIn = kBuffers == 2, class Fetch, class Use>
__device__ __forceinline__ int walk_stages(int stages, Fetch fetch, Use use, int buffer = 0) {
  constexpr int kAhead = kBuffers - 1;
  const auto after = [](int one) { return one == kAhead ? 0 : one + 1; };
  if constexpr (kLeadsIn) {
#pragma unroll
    for (int stage = 0; stage < kAhead; ++stage) {
      if (stage == 0 || stage < stages) fetch(stage, buffer);
      __pipeline_commit();
      buffer = after(buffer);
    }
  }
#pragma unroll 1
  for (int stage = kLeadsIn ? 0 : -kAhead; stage < stages; ++stage) {
    if (stage >= 0) {
      __pipeline_wait_prior(kAhead - 1);
      __syncthreads();  // this stage has arrived, and all have left the one before
    }
    if (stage + kAhead < stages) fetch(stage + kAhead, buffer);
    __pipeline_commit();
    buffer = after(buffer);
    if (stage >= 0) use(stage, buffer);
  }
  return after(buffer);
}

}  // namespace onefold::cuda
