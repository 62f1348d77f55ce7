#pragma once

#include "onefold/exact/warp.cuh"
#include "reduce/outputs.hpp"

namespace onefold::cuda {

// How a word of an exact state is changed by many threads at once, in shared or in global memory.
// The words of one state, in a table that is laid out word by word.
struct SpacedWords {
  int64_t* first;
  int64_t apart;

  ONEFOLD_INLINE int64_t& operator[](int64_t k) const { return first[k * apart]; }
  ONEFOLD_INLINE SpacedWords operator+(int64_t k) const { return {first + (k * apart), apart}; }
};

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
