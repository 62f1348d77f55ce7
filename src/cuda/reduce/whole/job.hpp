// What the host hands to a reduction kernel.
#pragma once

#include "cuda/runtime/launch.hpp"
#include "cuda/runtime/slots.hpp"
#include "onefold/exact/totals.hpp"
#include "reduce/outputs.hpp"

namespace onefold::cuda {

// Where the blocks of one launch meet. Lives in a Workspace.
struct Meeting {
  static constexpr int kMostBlocks = 792;
  static constexpr int kMostPosts = 128;

  detail::Sums sums;
  unsigned arrived;

  // For small_sum.cu.
  unsigned verdict;  // may start as anything
  unsigned redone;
  std::uint64_t posts[kMostPosts][4];

  detail::Extremes extremes[kMostBlocks];
};
static_assert(sizeof(Meeting) <= Workspace::kBytes && offsetof(Meeting, extremes) <= Workspace::kZeroedBytes);

// The input is `head` elements up to a 128-byte boundary, `tiles` whole tiles, and a tail. A tile is what one
// warp loads at once. Places number these in order: 0 for the head, t + 1 for tile t, then the tail.
struct ReduceJob {
  const void* data;
  std::int64_t count;
  std::int64_t tiles;
  int head;
  bool locate;  // turn places into indices
  detail::Outputs outputs;
  detail::Totals* raw;  // if not null, it gets the state, and the outputs get nothing
  Meeting* meeting;     // null for a single block
};

struct ReduceKernel {
  const void* function;
  BlockNeeds needs;
  int tile_bytes;
};

ReduceKernel sum_kernel(DType type);
ReduceKernel extremes_kernel(DType type);
ReduceKernel describe_kernel(DType type);

// Launches a kernel for small float sums and means, if `job` is one.
bool try_small_sum(const ReduceJob& job, cudaStream_t stream);

}  // namespace onefold::cuda
