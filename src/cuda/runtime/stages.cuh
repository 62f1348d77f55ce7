// The walk of every tiled kernel: a block takes its lines through shared memory, a stage of the depth at a
// time, and the next stages are on their way while one is used.
#pragma once

#include <cuda_pipeline_primitives.h>

namespace onefold::cuda {

// Called by the whole block. `fetch(stage, buffer)` starts the copies of a stage, and `use(stage, buffer)`
// reads it. There is at least one. The buffers take turns, from `buffer` on. Returns the next one, which no
// thread still reads.
template <int kBuffers, class Fetch, class Use>
__device__ __forceinline__ int walk_stages(int stages, Fetch fetch, Use use, int buffer = 0) {
  constexpr int kAhead = kBuffers - 1;
  const auto after = [](int one) { return one == kAhead ? 0 : one + 1; };
  // With two buffers a walk is often a single stage, which starts sooner outside the loop. With more, the
  // loop's first turns only fetch.
  if constexpr (kAhead == 1) {
    fetch(0, buffer);
    __pipeline_commit();
    buffer = after(buffer);
  }
#pragma unroll 1
  for (int stage = kAhead == 1 ? 0 : -kAhead; stage < stages; ++stage) {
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
