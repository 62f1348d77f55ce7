// What a GPU is given to turn hits, found in any order, into a list. All pointers are to its memory.
#pragma once

#include "onefold/core/pair_calls.hpp"
#include "pairs/sinks.hpp"

namespace onefold::detail {

// Row r's hits are [starts[r], starts[r + 1]), from 0.
struct HitRows {
  const int64_t* starts;
  int64_t first_index;  // of row 0
  int64_t rows;
  int64_t hits;
  int64_t longest;  // no row has more

  ONEFOLD_INLINE int64_t row_of(int64_t hit) const { return row_of(hit, 0, static_cast<int>(rows)); }

  // It is one of `count` from `row` on.
  ONEFOLD_INLINE int row_of(int64_t hit, int row, int count) const {
    for (; count > 1; count -= count / 2) row += starts[row + (count / 2)] <= hit ? count / 2 : 0;
    return row;
  }
};

// The points that vectors lead from and to. Image 0 is the nearest; image 1 + 2n adds lattice vector n to it,
// and image 2 + 2n takes it away.
struct HitPoints {
  Rows rows;
  Rows columns;
  MetricPlan metric;
  const double* lattice = nullptr;
  int64_t lattice_count = 0;
};

// Counts all the images that go with each nearest one. With `starts` it also lists them, in any order.
struct ImageJob {
  HitPoints points;
  HitRows rows;
  SplitHits nearest;
  double farthest;
  int own_signs;  // of each lattice vector, for a row's own images: none, the positive one, or both
  int64_t* counts;
  const int64_t* starts = nullptr;
  SplitHits all = {};
};

// The hits lie in `out`, in the place of their row; see hits().
struct ListJob {
  HitPoints points;
  HitRows rows;
  ListFormat format;
  bool single;  // distances and vectors are float32
  ListArrays out;
  uint32_t* images;  // null unless there may be others
  int64_t memory;    // for sorting

  // A list's columns and distances have room for its hits, so that no other memory grows with them.
  ONEFOLD_INLINE SplitHits hits() const {
    return {reinterpret_cast<uint64_t*>(out.columns), static_cast<uint32_t*>(out.distances), single ? 1 : 2,
            images};
  }
};

}  // namespace onefold::detail
