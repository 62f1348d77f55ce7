// Reductions along axes and by segment on the CPU.
#pragma once

#include "cpu/gather.hpp"
#include "cpu/targets.hpp"
#include "fold/line_state.hpp"
#include "plan/lines.hpp"

namespace onefold::cpu {

// A bad bound is reported to the outputs' faults before anything is read.
void reduce_lines(const detail::Lines& lines, const detail::Outputs& outputs, int threads);

// Adds a run, whose indices follow all that `totals` has seen. The caller sets the floating-point mode.
void add_run(const Run& run, detail::Pass pass, detail::Totals& totals);

// What follows is between lines.cpp and the SIMD kernels.
struct LineJob {
  const detail::Lines& lines;
  const detail::Outputs& outputs;
  detail::Pass pass;
};

// One line, with a long accumulator, on this thread.
void reduce_exactly(const LineJob& job, const detail::Line& line);

// Lines [first, end), each by the cheapest way that proves its results.
template <Target kTarget>
void reduce_each_line(const LineJob& job, std::int64_t first, std::int64_t end);

// The Estimates of neighbouring float32 or float64 columns, field by field.
struct ColumnSums {
  static constexpr int kMostColumns = 2048;

  alignas(64) double high[kMostColumns];
  alignas(64) double low[kMostColumns];
  alignas(64) double lost[kMostColumns];
};

struct ColumnBlock {
  const void* data;
  std::int64_t rows;
  std::int64_t stride;
  int columns;
};

template <Target kTarget>
void add_columns(const LineJob& job, const ColumnBlock& block, ColumnSums& sums);

// Writes columns [first, end), of which column 0 is `line`. False if any of them is in doubt.
template <Target kTarget>
bool put_columns(const LineJob& job, const detail::Line& line, const ColumnSums& sums, int first, int end);

}  // namespace onefold::cpu
