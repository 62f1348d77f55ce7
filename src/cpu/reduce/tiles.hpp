// The first way along axes: any reduction of the terms of floats, and sums of columns of integers, straight
// from memory that is contiguous along the lines or across them. A tile of neighbouring lines is summed block
// by block, and finished with a line in each lane. The lines that it leaves in doubt go to the general
// kernels.
#pragma once

#include "cpu/reduce/lines.hpp"

namespace onefold::cpu {

// An Estimate of each term's sum for each line, field by field, and then the counts.
struct TileSums {
  static constexpr int kMostLines = 1024;
  static constexpr int kPadding = 16;  // a kernel takes whole vectors, and adds zeros past the last line

  double* cells;
  int pitch;

  ONEFOLD_INLINE double* field(int number) const { return cells + (std::int64_t{number} * pitch); }
};

// Of each of `lines` lines, `runs` runs of `length` contiguous elements. For columns that is 1, and the
// lines are contiguous.
struct Block {
  const void* x;
  const void* y;
  const std::uint8_t* mask;
  detail::Offsets start;
  detail::Offsets apart;       // from line to line
  detail::Offsets run_stride;  // from run to run
  detail::Offsets step;        // to the next in memory: 1, or 0 for a second operand that is broadcast
  detail::Offsets ahead;       // to what is prefetched
  detail::Offsets beyond;      // the same from the last band
  int lines;
  int runs;
  int length;
  int band;       // the runs of columns that are added between two visits to their sums
  bool is_first;  // the sums hold nothing yet

  // For segments: line k is one run, from bounds[k] to bounds[k + 1], and `length` is that of the longest.
  const int* bounds = nullptr;
};

using AddBlock = void (*)(const LineJob& job, const Block& block, TileSums sums);

// Null where there is none for the job's type and query.
template <Isa kIsa>
AddBlock row_kernel(const LineJob& job);
template <Isa kIsa>
AddBlock column_kernel(const LineJob& job);

// Writes `count` lines from line `first` on. Lists those in doubt, counted from it, and returns their number.
template <Isa kIsa>
int put_tile(const LineJob& job, std::int64_t first, int count, TileSums sums, int* doubtful);

// Segments [first, end). `reduce_rest` gets those that no tile takes, and those in doubt.
using ReduceSome = void (*)(const LineJob& job, std::int64_t first, std::int64_t end);
void reduce_segment_tiles(const LineJob& job, std::int64_t first, std::int64_t end, ReduceSome reduce_rest);

class Tiles {
 public:
  // Takes up to kMostRedone lines from line `first` on, which are neighbours in the fastest kept loop.
  using Redo = void (*)(const LineJob& job, std::int64_t first, int count, int threads);
  static constexpr int kMostRedone = 64;

  Tiles(const LineJob& job, int threads);

  bool serve() const { return add_block_ != nullptr; }
  int lines_in_each() const { return tile_lines_; }
  void reduce(std::int64_t first_tile, std::int64_t end_tile, int threads, Redo redo) const;

 private:
  void plan_rows(int threads);
  void plan_short_rows();
  void plan_columns();
  void add_piece(std::int64_t first, int count, std::int64_t piece, bool is_first, TileSums sums) const;
  void add_strip(const detail::Line& line, int lines, bool is_first, TileSums sums, double* spare) const;
  void add_long_rows(const Block& rows, TileSums sums) const;
  void add_short_rows(const Block& rows, TileSums sums, double* spare) const;
  void add_stacked(const Block& columns, TileSums sums, double* spare) const;
  void merge(TileSums from, int count, int layers, bool is_first, TileSums to) const;
  void finish(std::int64_t first, int count, TileSums sums, int threads, Redo redo) const;
  int fields() const { return (3 * terms_) + 1; }

  const LineJob& job_;
  const detail::Lines& lines_;
  AddBlock add_block_ = nullptr;
  bool are_rows_;
  bool are_short_rows_ = false;
  int terms_ = 0;
  int tile_lines_ = 1;
  int most_runs_ = 1;
  int band_ = 1;
  int stacked_ = 1;      // the rows of a narrow matrix that are taken as one, to fill whole vectors
  int spare_cells_ = 0;  // that each worker has after its sums
  std::int64_t piece_steps_ = 1;
  detail::Offsets step_;
  detail::Offsets ahead_;
  detail::LoopNest::Loop runs_;
};

// Calls `function(Op{})` if the query is for just one reduction, and that sums terms.
template <class Function, class... Each>
ONEFOLD_INLINE void visit_wanted(const detail::Query& query, Function function,
                                 detail::List<Each...> /*list*/) {
  const auto attempt = [&]<class Op>(Op op) {
    if constexpr (!std::is_same_v<typename Op::Terms, detail::Ends>) {
      if (query.wanted == 1U << Op::kStatistic &&
          (Op::kStatistic != detail::kFormula || query.formula == detail::kFormulaOf<Op>))
        function(op);
    }
  };
  (attempt(Each{}), ...);
}

// Whether some elements may not count.
ONEFOLD_INLINE bool has_gaps(const LineJob& job) {
  return job.lines.mask != nullptr || job.outputs.query.skip_nan;
}

}  // namespace onefold::cpu
