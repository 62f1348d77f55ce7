// A block that takes several lines or entries at once, each with a team of threads along the depth.
#pragma once

#include "cuda/matmul/steps.hpp"
#include "onefold/exact/warp.cuh"

namespace onefold::cuda {

inline constexpr int kTeamThreads = 256;

// From the fastest, a thread's number is its place in a run of neighbouring steps, its item, and its run. So
// a warp reads along lines or across them, as they lie in memory.
struct DepthTeam {
  int items;  // in the block
  int lanes;
  int item;
  int lane;

  // Both are powers of two.
  __device__ DepthTeam(int items_in_block, int longest_run)
      : items(items_in_block), lanes(kTeamThreads / items) {
    const int run = lesser(lanes, longest_run);
    const int thread = static_cast<int>(threadIdx.x);
    item = thread / run % items;
    lane = (thread / (run * items) * run) + (thread % run);
  }

  // Calls `use(k, load(k))` for this lane's steps, with several loads on their way at once.
  template <int kBatch, class Load, class Use>
  __device__ __forceinline__ void walk(int64_t first, int64_t end, Load load, Use use) const {
    int64_t k = first + lane;
    if constexpr (kBatch > 1) {
      ONEFOLD_ROLLED
      for (; k + ((kBatch - 1) * lanes) < end; k += kBatch * lanes) {
        decltype(load(k)) loaded[kBatch];
#pragma unroll
        for (int n = 0; n < kBatch; ++n) loaded[n] = load(k + (n * lanes));
#pragma unroll
        for (int n = 0; n < kBatch; ++n) use(k + (n * lanes), loaded[n]);
      }
    }
    ONEFOLD_ROLLED
    for (; k < end; k += lanes) use(k, load(k));
  }

  // Called by the whole block. Lane 0 gets the merger of its team's states.
  template <class State>
  __device__ __forceinline__ void merge(State& mine) const {
    __shared__ WordsOf<State> states[kTeamThreads / 2];
    ONEFOLD_ROLLED
    for (int half = lanes / 2; half > 0; half /= 2) {
      __syncthreads();
      if (lane >= half && lane < 2 * half)
        states[((lane - half) * items) + item] = bit_cast<WordsOf<State>>(mine);
      __syncthreads();
      if (lane < half) mine.merge(bit_cast<State>(states[(lane * items) + item]));
    }
  }

  // The same, where `pieces` blocks share the items, and `states` has room for all of theirs. False in all
  // blocks but the last.
  template <class State>
  __device__ __forceinline__ bool merge_pieces(State& mine, int piece, int pieces, State* states,
                                               unsigned& arrivals) const {
    merge(mine);
    if (pieces == 1) return true;
    if (lane == 0) states[(piece * items) + item] = mine;
    __threadfence();
    if (!arrives_last(arrivals, pieces)) return false;
    __threadfence();
    mine = {};
    ONEFOLD_ROLLED
    for (int other = lane; other < pieces; other += lanes) mine.merge(states[(other * items) + item]);
    merge(mine);
    return true;
  }
};

// Calls `function.operator()<T>()`: T is float or double where both types are, and else void.
template <class Function>
__device__ __forceinline__ void with_common_types(DType first, DType second, Function function) {
  if (first == DType::float32 && second == DType::float32) return function.template operator()<float>();
  if (first == DType::float64 && second == DType::float64) return function.template operator()<double>();
  function.template operator()<void>();
}

// A T as it is stored, or for void any element as a double.
template <class T>
__device__ __forceinline__ auto element_of(const Side& side, int64_t offset) {
  if constexpr (std::is_void_v<T>) {
    return side.value(offset);
  } else {
    return static_cast<const T*>(side.data)[offset];
  }
}

}  // namespace onefold::cuda
