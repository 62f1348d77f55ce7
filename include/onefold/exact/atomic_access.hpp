// How threads of a GPU or a CPU share the words of a CarryingSum.
#pragma once

#include "onefold/exact/portable.hpp"

namespace onefold::detail {

struct AtomicAccess {
  // Returns whether the word wrapped.
  ONEFOLD_INLINE static bool add(int64_t* word, int64_t part) {
    if (part == 0) return false;
#ifdef __CUDA_ARCH__
    const auto before = static_cast<int64_t>(atomicAdd(reinterpret_cast<unsigned long long*>(word), part));
#else
    const int64_t before = __atomic_fetch_add(word, part, __ATOMIC_RELAXED);
#endif
    return has_wrapped(before, part);
  }

  ONEFOLD_INLINE static void mark(int64_t* marks, unsigned met) {
#ifdef __CUDA_ARCH__
    atomicOr(reinterpret_cast<unsigned long long*>(marks), met);
#else
    __atomic_fetch_or(marks, met, __ATOMIC_RELAXED);
#endif
  }

#ifdef __CUDA_ARCH__
  // Of the lanes that happen to be here together, the first that has a word adds for all that have it.
  template <int kParts>
  __device__ __forceinline__ static bool gather(const int64_t* word, int64_t (&parts)[kParts],
                                                int64_t /*stride*/) {
    const unsigned here = __activemask();
    unsigned below = 0;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
    // Matching takes a step for each distinct word, so it is left out unless some neighbours agree.
    const auto address = reinterpret_cast<unsigned long long>(word);
    const unsigned before = here & below;
    const unsigned neighbours = __shfl_sync(here, static_cast<unsigned>(address), 31 - __clz(before));
    if (!__any_sync(here, before != 0 && neighbours == static_cast<unsigned>(address))) return true;

    // A tree over each set of peers: in each round those of odd rank hand over their sums, and drop out.
    const unsigned peers = __match_any_sync(here, address);
    unsigned above = peers & (~below << 1);
    for (unsigned rank = __popc(peers & below); __any_sync(here, above != 0); rank /= 2) {
      ONEFOLD_UNROLL
      for (int64_t& part : parts) {
        const int64_t theirs = __shfl_sync(here, part, __ffs(above) - 1);
        part += above != 0 ? theirs : 0;
      }
      above &= ~__ballot_sync(here, rank % 2 != 0);
    }
    return (peers & below) == 0;
  }
#else
  // A locked addition does not start before all earlier work is done, so its cache misses would not overlap.
  template <int kParts>
  ONEFOLD_HOST_INLINE static bool gather(const int64_t* word, int64_t (& /*parts*/)[kParts], int64_t stride) {
    for (int k = 0; k < kParts; ++k) __builtin_prefetch(word + (k * stride), 1);
    return true;
  }
#endif
};

}  // namespace onefold::detail
