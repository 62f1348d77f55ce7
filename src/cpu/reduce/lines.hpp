// Reductions along axes and by segment on the CPU.
#pragma once

#include "cpu/isa.hpp"
#include "cpu/reduce/gather.hpp"
#include "reduce/line_state.hpp"
#include "reduce/plan_lines.hpp"

namespace onefold::cpu {

// Any bounds have been checked.
void reduce_lines(const detail::Lines& lines, const detail::Outputs& outputs, int threads);

// Adds a run, whose indices follow all that `totals` has seen. The caller sets the floating-point mode.
void add_run(const Run& run, detail::Pass pass, detail::Totals& totals);

// What follows is between lines.cpp and the SIMD kernels.
struct LineJob {
  const detail::Lines& lines;
  const detail::Outputs& outputs;
  detail::Pass pass;
};

// Up to this length a small state beats a long accumulator.
inline constexpr std::int64_t kShortLine = 256;

// One line on this thread, in the cheapest way that needs no other lines beside it.
void reduce_line(const LineJob& job, const detail::Line& line);

// The same in integer digits, with no estimate first.
void reduce_line_exactly(const LineJob& job, const detail::Line& line);

// Lines [first, end) of any kind. The short ones get a lane each.
template <Isa kIsa>
void reduce_side_by_side(const LineJob& job, std::int64_t first, std::int64_t end);

// A longer row repays the whole-array kernels, and would have left the cache before it was read again.
inline constexpr std::int64_t kLongestRow = 1 << 16;

// The sums or means of lines [first, end), each of which is contiguous.
template <Isa kIsa>
void sum_rows(const LineJob& job, std::int64_t first, std::int64_t end);

// The same for just one of min, max, argmin and argmax.
template <Isa kIsa>
void search_rows(const LineJob& job, std::int64_t first, std::int64_t end);

inline constexpr int kMostSearchedColumns = 1024;

// Such a search down `columns` lines from line `first` on, which are contiguous across, unmasked and not
// empty.
template <Isa kIsa>
void search_columns(const LineJob& job, std::int64_t first, int columns);

}  // namespace onefold::cpu
