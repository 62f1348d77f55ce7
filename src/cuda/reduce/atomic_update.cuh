#pragma once

#include "onefold/exact/warp.cuh"
#include "reduce/outputs.hpp"

namespace onefold::cuda {

// How a word of an exact state is changed by many threads at once, in shared or in global memory.
template <bool kShared>
struct AtomicUpdate {
  __device__ static void add(int64_t& word, int64_t part) {
    kShared ? detail::SharedAdd{}(word, part) : detail::add_to_global(word, part);
  }
  __device__ static void raise(int64_t& word, uint64_t value) {
    detail::raise_to(reinterpret_cast<uint64_t&>(word), value);
  }
};

}  // namespace onefold::cuda
