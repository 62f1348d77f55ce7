// Matrix products and covariances on the CPU.
#pragma once

#include "cpu/isa.hpp"
#include "matmul/panel.hpp"

namespace onefold::cpu {

// The job is within a Panel's limits.
void multiply(const detail::ProductJob& job, int threads);

// The same as a reduction along the other factor's lines. False, with nothing done, unless that is sooner.
bool multiply_with_vector(const detail::ProductJob& job, int threads);

// What follows is between multiply.cpp and the SIMD kernels.

// Both factors and the result are float32, or all are float64.
ONEFOLD_INLINE bool has_one_float_type(const detail::ProductJob& job) {
  const DType type = job.out.query.rounded_type;
  return !job.is_centred() && job.rows.type == type && job.columns.type == type;
}

struct Interval {
  std::int64_t first;
  std::int64_t end;

  ONEFOLD_INLINE int size() const { return static_cast<int>(end - first); }
};

// Some lines of one side of a batch.
struct LineGroup {
  static constexpr int kMost = 1024;

  bool of_columns;
  std::int64_t batch;
  Interval lines;
};

// Each writes a survey for each line.
template <Isa kIsa>
void survey_lines(const detail::Panel& panel, const LineGroup& group, Interval steps,
                  detail::LineSurvey<double>* surveys);
template <Isa kIsa>
void survey_lines(const detail::Panel& panel, const LineGroup& group, Interval steps,
                  detail::CentredSurvey<double>* surveys);

// A thread's share of a look. Its columns begin at a multiple of kUnit, which is whole register tiles and
// whole words of flags.
struct EntryBlock {
  static constexpr int kUnit = 96;
  static constexpr int kChain = 128;

  std::int64_t batch;
  Interval rows;
  Interval columns;

  // The doubles that a block of up to this size needs: six slices of a chain, and two planes of totals.
  static constexpr std::int64_t room(std::int64_t rows, std::int64_t columns) {
    const std::int64_t height = rows + 8;
    const std::int64_t width = columns + kUnit;
    return (((4 * height) + (2 * width)) * kChain) + (2 * height * width);
  }
};

struct BlockLook {
  const detail::Panel& panel;
  detail::Chains chains;
  bool is_second;

  ONEFOLD_INLINE void settle(const detail::Entry& entry, const detail::Partial& found) const {
    if (!panel.has(entry) || (is_second && !panel.is_flagged(entry))) return;
    if (panel.settle(entry, chains, found) == is_second) panel.flip_flag(entry);
  }
};

// Settles the block's entries; or, if the steps are only a piece, writes them to `partials` in C order.
template <Isa kIsa>
void look_at_block(const BlockLook& look, const EntryBlock& block, Interval steps, double* room,
                   detail::Partial* partials);

inline constexpr int kMostDirectDepth = 128;

// A first look with no survey and no packing, for products too small to repay those: `block` in each of so
// many batches. The panel has one float type, and a row's results are contiguous.
template <Isa kIsa>
void look_directly(const detail::Panel& panel, const EntryBlock& block, std::int64_t batches);

// Entries that are rechecked together, a stretch of the depth at a time, so that they share cache lines.
inline constexpr int kMostRechecked = 256;

template <Isa kIsa>
void sum_entries(const detail::Panel& panel, const detail::Entry* entries, int count, Interval steps,
                 detail::ProductSum<double>* sums);

// Returns how many are left in doubt, which it moves to the front.
template <Isa kIsa>
int settle_entries(const detail::Panel& panel, detail::Entry* entries, int count,
                   const detail::ProductSum<double>* sums);

}  // namespace onefold::cpu
