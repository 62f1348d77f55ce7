// Any formula's terms along axes and by segment on the CPU. Elements are staged as doubles, so one kernel for
// each TermList serves all types and layouts.
#pragma once

#include "cpu/reduce/lines.hpp"

namespace onefold::cpu {

// Lines [first, end) of any kind, on this thread.
void reduce_terms_of_each(const LineJob& job, std::int64_t first, std::int64_t end);

// `columns` neighbouring lines from line `first` on, or one long line.
void reduce_terms_together(const LineJob& job, std::int64_t first, int columns, int threads);

// One line in integer digits, with no estimate first.
void reduce_terms_exactly(const LineJob& job, const detail::Line& line);

// What follows is between terms.cpp and the SIMD kernels.

// Rows of cells, small enough for the first-level cache. Each column goes to a state of its own.
struct TermTile {
  static constexpr int kCells = 1024;
  static constexpr int kLeastWidth = 8;  // the widest vector; every width is a multiple

  alignas(64) double x[kCells];
  alignas(64) double y[kCells];
  alignas(64) double present[kCells];  // 0 where masked, or past a line's end
};

// `count` elements, `stride` apart from `start` on, and the cells that they go to.
struct Strip {
  detail::Offsets start;
  detail::Offsets stride;
  int count;
  int first_cell;
  int cell_stride;
};

template <Isa kIsa>
void stage(const detail::Lines& lines, const Strip& strip, TermTile& tile);

// `states` are `width` TermStates of the query's terms.
template <Isa kIsa>
void add_tile(const detail::Query& query, const TermTile& tile, int rows, int width, void* states);

}  // namespace onefold::cpu
