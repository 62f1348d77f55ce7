// What the kernels that reduce lines share. A first pass gives each line a small state; the few results that
// it leaves in doubt are redone with long accumulators: by their own block, or once marked by a last kernel.
#pragma once

#include "cuda/runtime/scratch.hpp"
#include "reduce/plain_output.hpp"
#include "reduce/plan_lines.hpp"

namespace onefold::cuda {

// A line in doubt that all blocks redo together.
struct LongDoubt {
  detail::Line line;
  std::int64_t steps_done;
};

struct Doubts {
  // Lines longer than this share of all the elements are long, so there are fewer than this many.
  static constexpr int kMostLong = 1024;

  unsigned* counts;  // of the long lines, then whether any other is marked
  unsigned* marks;   // a bit for each line; null where there is no last kernel
  LongDoubt* long_ones;
  std::int64_t long_length;
  std::int64_t* long_states;  // the exact state of each long one
  int state_words;

  ONEFOLD_INLINE std::int64_t* long_state(unsigned slot) const {
    return long_states + (std::int64_t{slot} * state_words);
  }
};

struct LineJob {
  detail::Lines lines;
  detail::Outputs outputs;
  detail::PlainOutput plain;
  Doubts doubts;
};

inline constexpr int kLineWarps = 8;

// Of the exact state that launch_redo() gives a line.
int redo_state_words(const detail::Lines& lines, const detail::Query& query);

// Each queues kernels on the current device.
void launch_segments(const LineJob& job, cudaStream_t stream);
void launch_redo(const LineJob& job, cudaStream_t stream);

}  // namespace onefold::cuda
