// A prefix sum or a rolling statistic of some lines, as plain data that a kernel takes whole.
//
// Each line is cut into runs, and a lane of a vector or of a warp walks one run from end to end. It starts
// from the totals of the runs before it, which a first pass finds. Those are integers, so the cuts change no
// result, and no lane ever waits for another.
#pragma once

#include "onefold/exact/estimate.hpp"
#include "reduce/lines.hpp"
#include "reduce/outputs.hpp"

namespace onefold::detail {

enum class ScanKind : uint8_t { integer_sums, sums, rolling_sums, rolling_spreads, rolling_extremes };

enum class ScanStage : uint8_t {
  totals,
  overflows,  // finds them and writes nothing, so that a call in place loses nothing
  results,
};

struct Run {
  Offsets start;  // of its line
  int64_t line = 0;
  int64_t piece = 0;               // its place among the line's totals
  int64_t first = INT64_MAX >> 1;  // a lane with no run is past the end of every line
  bool present = false;
};

struct ScanJob {
  Lines lines;  // the second operand is the result, in C order
  int64_t bound_count = 0;
  ScanKind kind = ScanKind::sums;
  Statistic statistic = kSum;
  bool skip_nan = false;
  bool exclusive = false;
  int64_t ddof = 0;

  // Result k is of the `window` elements that end at k + lag.
  int64_t window = 0;
  int64_t lag = 0;
  double least_count = 0;

  // From plan_runs().
  int64_t run_length = 0;
  int64_t runs = 1;           // in a line
  int64_t ahead = 0;          // pieces before a line's first run, which the lag reaches into
  int64_t pieces = 0;         // in a line that have a total
  int64_t window_pieces = 0;  // whole ones in a window
  bool across = false;        // neighbouring lanes take neighbouring lines

  ScanStage stage = ScanStage::results;
  uint64_t* words = nullptr;  // see word()
  Faults* faults = nullptr;
  int* paths = nullptr;

  ONEFOLD_INLINE bool is_single() const { return lines.second_type == DType::float32; }
  ONEFOLD_INLINE int64_t runs_in_line() const { return stage == ScanStage::totals ? pieces : runs; }
  ONEFOLD_INLINE int64_t run_count() const { return lines.count * runs_in_line(); }

  ONEFOLD_INLINE Run run(int64_t number) const {
    if (number >= run_count()) return {};
    const int64_t slow = number / (across ? lines.count : runs_in_line());
    const int64_t fast = number - (slow * (across ? lines.count : runs_in_line()));
    const int64_t line = across ? fast : slow;
    const int64_t piece = (across ? slow : fast) + (stage == ScanStage::totals ? 0 : ahead);
    return {lines.kept.at(line, lines.origin), line, piece, (piece - ahead) * run_length, true};
  }

  // A piece's total is a few words. Between the passes each word becomes the sum of all that lie before it,
  // modulo 2^64, so that any stretch of pieces is a difference.
  ONEFOLD_INLINE uint64_t& word(int number, int64_t line, int64_t piece) const {
    return words[(((number * lines.count) + line) * pieces) + piece];
  }

  ONEFOLD_INLINE int64_t since(int64_t piece, int number, const Run& run) const {
    return static_cast<int64_t>(word(number, run.line, run.piece) - word(number, run.line, piece));
  }

  ONEFOLD_INLINE bool is_bad_bound(int64_t k) const {
    const int64_t bound = lines.bound(k);
    return bound < 0 || bound > lines.length || (k > 0 && bound < lines.bound(k - 1));
  }
};

// What a scanner gets for an element. A sum of integers gets their bits. An infinity stands for an integer
// that no double holds, unless the nearest will do.
ONEFOLD_INLINE double cell_of(ScanKind kind, DType type, uint64_t bits) {
  if (kind == ScanKind::integer_sums) return bit_cast<double>(integer_of(type, bits));
  Halves value = value_of(type, bits);
  if (!is_wide_integer(type)) return value.high;
  const bool is_exact = add_with_error(value.high, value.low) == 0;
  return is_exact || kind == ScanKind::rolling_extremes ? value.high : infinity<double>();
}

template <class R>
ONEFOLD_INLINE R absent_cell(ScanKind kind) {
  return kind == ScanKind::integer_sums || kind == ScanKind::sums ? 0 : quiet_nan<R>();
}

// The most memory that a scan takes beside its input and its result.
int64_t scan_budget(const Lines& lines);

// Cuts the lines into about `lanes` runs in all, unless they would be shorter than `least_length`.
void plan_runs(ScanJob& job, int64_t lanes, int64_t least_length);

}  // namespace onefold::detail
