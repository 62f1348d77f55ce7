// Lets the tests see which way a call took. A fast path that always falls back would otherwise pass them all.
#pragma once

#include "onefold/exact/portable.hpp"

namespace onefold::detail {

enum class Path : uint8_t {
  // Ways in.
  whole,      // the kernels for a contiguous array
  small_sum,  // on a GPU
  dot,
  rows,          // on the CPU: sums and searches along contiguous rows
  columns,       // on the CPU: float sums down columns
  side_by_side,  // on the CPU: a lane for each short line
  fast_axes,     // on a GPU: a Fast state
  teams,         // on a GPU: the general state along axes
  no_doubles,    // on a GPU with slow doubles: sums of float32 without them
  prefix_sums,   // on a GPU: segments as differences
  terms,         // on the CPU: a formula's terms in SIMD

  // Of groups.
  sum_table,     // a word or two for each cell
  sorted_rows,   // the rows in the order of their groups
  large_groups,  // each along an axis

  // Of pairs.
  tree,            // tiles are skipped by the bounds of a k-d tree
  filtered_bins,   // a histogram from float32 distances, with those in doubt measured again
  product_filter,  // a search's candidates come from a float32 product, to the last row
  distance_sums,   // on a GPU: sums of distances that are never stored

  // Of matrix products.
  plain_look,
  split_look,
  recheck,  // an entry by itself, in three doubles

  // Ways out, for results that those leave in doubt.
  reread,  // again, with the general state
  exact,   // again, with integer digits

  kCount
};

// Flags, one for each Path, or null while nobody watches. For a GPU they are pinned. Only tests set it.
int*& watched_paths();

ONEFOLD_INLINE void note(int* paths, Path path) {
  if (paths == nullptr) return;
#ifdef __CUDA_ARCH__
  paths[static_cast<int>(path)] = 1;
#else
  __atomic_store_n(paths + static_cast<int>(path), 1, __ATOMIC_RELAXED);
#endif
}

}  // namespace onefold::detail
