// Warp- and block-wide parts. Every lane of a warp calls a warp_ function, and gets the result.
#pragma once

#include "onefold/exact/digits.hpp"
#include "onefold/exact/order.hpp"

namespace onefold::detail {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;

__device__ inline int lane_id() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ inline int warp_id() { return static_cast<int>(threadIdx.x / kWarp); }
__device__ inline int warps_in_block() { return static_cast<int>(blockDim.x / kWarp); }

__device__ inline int64_t thread_in_grid() { return (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; }
__device__ inline int64_t threads_in_grid() { return int64_t{gridDim.x} * blockDim.x; }
__device__ inline int64_t warp_in_grid() { return thread_in_grid() / kWarp; }
__device__ inline int64_t warps_in_grid() { return threads_in_grid() / kWarp; }

// The places of a word's set bits, from the lowest, for a range-based loop.
struct SetBits {
  unsigned left;

  __device__ SetBits begin() const { return *this; }
  __device__ static SetBits end() { return {0}; }
  __device__ bool operator!=(SetBits other) const { return left != other.left; }
  __device__ void operator++() { left &= left - 1; }
  __device__ int operator*() const { return __ffs(static_cast<int>(left)) - 1; }
};

// Called by a whole warp.
__device__ inline SetBits lanes_where(bool holds) { return {__ballot_sync(kAllLanes, holds)}; }

// Called by the whole block, which needs a barrier before it uses them.
template <class Word>
__device__ void clear_words(Word* words, int count) {
  for (int k = static_cast<int>(threadIdx.x); k < count; k += static_cast<int>(blockDim.x)) words[k] = 0;
}

template <class T>
__device__ T* dynamic_shared() {
  extern __shared__ uint4 dynamic_shared_memory[];
  return reinterpret_cast<T*>(dynamic_shared_memory);
}

template <class T, class Fold>
__device__ T warp_fold(T value, Fold fold) {
  for (int step = kWarp / 2; step > 0; step /= 2)
    value = fold(value, __shfl_xor_sync(kAllLanes, value, step));
  return value;
}

template <class T>
#if __CUDA_ARCH__ >= 800
inline constexpr bool kReducesAtOnce = kIsOneOf<T, int, unsigned>;
#else
inline constexpr bool kReducesAtOnce = false;
#endif

template <class T>
__device__ T warp_sum(T value) {
  if constexpr (kReducesAtOnce<T>) {
    return __reduce_add_sync(kAllLanes, value);
  } else {
    return warp_fold(value, [](T a, T b) { return a + b; });
  }
}

template <class T>
__device__ T warp_least(T value) {
  if constexpr (kReducesAtOnce<T>) {
    return __reduce_min_sync(kAllLanes, value);
  } else {
    return warp_fold(value, [](T a, T b) { return lesser(a, b); });
  }
}

template <class T>
__device__ T warp_greatest(T value) {
  if constexpr (kReducesAtOnce<T>) {
    return __reduce_max_sync(kAllLanes, value);
  } else {
    return warp_fold(value, [](T a, T b) { return greater(a, b); });
  }
}

// A lane gets the sum of its own value and those of the lanes below it.
template <class T>
__device__ T sum_through_lane(T value) {
#pragma unroll
  for (int step = 1; step < kWarp; step *= 2) {
    const T below = __shfl_up_sync(kAllLanes, value, step);
    if (lane_id() >= step) value += below;
  }
  return value;
}

template <class State>
struct alignas(State) WordsOf {
  unsigned of[sizeof(State) / 4];
};

// A lane gets the state of the lane `step` above it.
template <class State>
__device__ State from_lane_above(const State& mine, int step) {
  auto words = bit_cast<WordsOf<State>>(mine);
#pragma unroll
  for (unsigned& word : words.of) word = __shfl_down_sync(kAllLanes, word, step);
  return bit_cast<State>(words);
}

// Lane 0 gets the merger of the first `lanes` lanes' states. The others have nothing.
template <class State>
__device__ State merge_lanes(State mine, int lanes = kWarp) {
#pragma unroll
  for (int step = 1; step < kWarp; step *= 2) {
    if (step < lanes) mine.merge(from_lane_above(mine, step));
  }
  return mine;
}

__device__ inline Best warp_best(Best best) {
  for (int step = kWarp / 2; step > 0; step /= 2) {
    best.offer({__shfl_xor_sync(kAllLanes, best.score, step), __shfl_xor_sync(kAllLanes, best.place, step)});
  }
  return best;
}

template <class Sum>
__device__ DigitSpan warp_used_digits(const Sum& sum) {
  DigitSpan span{Sum::kDigitCount, 0};
#pragma unroll
  for (int base = 0; base < Sum::kDigitCount; base += kWarp) {
    const int digit = base + lane_id();
    const auto used =
        static_cast<int>(__ballot_sync(kAllLanes, digit < Sum::kDigitCount && sum.digits[digit] != 0));
    if (used != 0) span = {lesser(span.first, base + __ffs(used) - 1), base + kWarp - __clz(used)};
  }
  return span;
}

// Returns what the word had.
__device__ inline int64_t fetch_add(int64_t& word, int64_t part) {
  return static_cast<int64_t>(
      atomicAdd(reinterpret_cast<unsigned long long*>(&word), static_cast<unsigned long long>(part)));
}

__device__ inline void add_to_global(int64_t& word, int64_t part) {
  if (part != 0) fetch_add(word, part);
}

// Called by the whole block. True in the last of `blocks` to come, which sees all that the others wrote
// before they did, and leaves `arrived` 0.
__device__ inline bool arrives_last(unsigned& arrived, unsigned blocks) {
  __syncthreads();
  unsigned before = blocks;
  if (threadIdx.x == 0) {
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(&arrived), "r"(blocks - 1)
                 : "memory");
  }
  return __syncthreads_or(before == blocks - 1) != 0;
}

// A 64-bit addition in shared memory as two native 32-bit ones; the built-in is a compare-and-swap loop.
// The word is right once all additions have finished.
struct SharedAdd {
  __device__ void operator()(int64_t& word, int64_t part) const {
    if (part == 0) return;
    auto* halves = reinterpret_cast<unsigned*>(&word);
    const auto low = static_cast<unsigned>(part);
    const unsigned carry = atomicAdd(halves, low) + low < low ? 1 : 0;
    const unsigned high = static_cast<unsigned>(part >> 32) + carry;
    if (high != 0) atomicAdd(halves + 1, high);
  }
};

}  // namespace onefold::detail
