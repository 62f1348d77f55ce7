// The exact sum over a block's or a warp's threads, for blocks of any size and shape.
#pragma once

#include "onefold/accumulator/accumulator.hpp"

namespace onefold {

/// Declare one `__shared__` for a block's sum, or one for each warp. It needs no initialising, and may be
/// used again at once.
template <class T>
struct SumStorage {
  alignas(Accumulator<T>) unsigned char bytes[sizeof(Accumulator<T>)];
};

namespace detail {

__device__ inline int thread_in_block() {
  return static_cast<int>(threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z))));
}

__device__ inline int threads_in_block() { return static_cast<int>(blockDim.x * blockDim.y * blockDim.z); }

template <class T, class Sum, class Part>
__device__ __forceinline__ void add_part(const Sum& sum, const Part& part) {
  if constexpr (std::is_same_v<Part, Accumulator<T>>) {
    AccumulatorInside::add_to(part, sum);
  } else {
    add_term(sum, term_for<T>(part));
  }
}

// `mine` is a number or an Accumulator, and `wait()` a barrier among the threads.
template <class T, class Part, class Wait>
__device__ __forceinline__ const Accumulator<T>& sum_together(const Part& mine, SumStorage<T>& storage,
                                                              int thread, int threads, Wait wait) {
  auto& total = *reinterpret_cast<Accumulator<T>*>(storage.bytes);
  const auto add = [&](const auto& sum) { add_part<T>(sum, mine); };
  wait();  // for those that still read the last sum
  if (thread == 0) AccumulatorInside::held(total) = {};
  AccumulatorInside::words(total).sum_together(thread, threads, add, wait);
  return total;
}

}  // namespace detail

/// Every thread of the block calls it, with a number or an Accumulator, and gets the sum of all. That lies in
/// `storage`: keep the reference, since a copy costs more than the sum.
template <class T, class Part>
__device__ __forceinline__ const Accumulator<T>& block_sum(const Part& mine, SumStorage<T>& storage) {
  return detail::sum_together(mine, storage, detail::thread_in_block(), detail::threads_in_block(),
                              [] { __syncthreads(); });
}

/// The same for the lanes of a warp that `lanes` names, all of which call it. By default those are all that
/// the block has.
template <class T, class Part>
__device__ __forceinline__ const Accumulator<T>& warp_sum(const Part& mine, SumStorage<T>& storage,
                                                          unsigned lanes = ~0U) {
  const int lane = detail::thread_in_block() % 32;
  const int present = detail::threads_in_block() - (detail::thread_in_block() - lane);
  if (present < 32) lanes &= (1U << present) - 1;
  return detail::sum_together(mine, storage, __popc(lanes & ((1U << lane) - 1)), __popc(lanes),
                              [lanes] { __syncwarp(lanes); });
}

}  // namespace onefold
