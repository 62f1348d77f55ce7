// A block redoes the sums of a line in doubt with integer digits.
#pragma once

#include "cuda/reduce/batch.cuh"
#include "cuda/reduce/line_job.hpp"
#include "onefold/exact/block_sum.cuh"
#include "onefold/exact/spilling_sum.hpp"
#include "reduce/moments.hpp"

namespace onefold::cuda {

// Few enough for the digits, which take 2^31 additions.
inline constexpr int64_t kMostRedoSteps = int64_t{1} << 26;

// A Redo is a line's exact state in shared memory. Its word_count(job) words() start as zero, and the whole
// block calls
//   add_steps(job, line)   for at most kMostRedoSteps steps
//   hand_in(job, total)    to add it to the words of a long line
// and one thread carry(job) and put(job, at).

template <bool kSquares>
struct MomentRedo {
  Totals totals;
  MomentRoom<kSquares> room;

  __device__ int64_t* words() { return reinterpret_cast<int64_t*>(&totals); }
  __device__ static int word_count(const LineJob& /*job*/) { return sizeof(Totals) / 8; }

  __device__ __noinline__ void add_steps(const LineJob& job, Line line) {
    const DType type = job.lines.type;
    const bool with_squares = kSquares && job.outputs.query.pass() == Pass::everything;
    Sums& sums = totals.sums;
    SpillingSum values;
    SpillingProducts squares;
    int64_t count = 0;
    for_each_batch(line, kBatch<void>, 0, 1, [&](int64_t first) {
      const Batch<void> batch(job.lines, line, first, static_cast<int>(blockDim.x));
      batch.for_each([&](int k) {
        ++count;
        const Halves value = value_of(type, batch[k]);
        values.add_any(value.high, sums, SharedAdd{});
        if (is_wide_integer(type)) values.add_safe(value.low, sums.values, SharedAdd{});
        if (!with_squares || !is_finite(value.high)) return;
        for_each_product(type, value, value,
                         [&](double a, double b) { squares.add_product(a, b, sums, SharedAdd{}); });
      });
    });
    values.drain([&](double part) { deposit(sums.values, part, SharedAdd{}); });
    squares.drain([&](double part) { deposit(sums.squares, part, SharedAdd{}); });
    count = warp_sum(count);
    if (lane_id() == 0) SharedAdd{}(totals.count, count);
  }

  __device__ void carry(const LineJob& /*job*/) {
    totals.sums.values.carry();
    totals.sums.squares.carry();
  }

  __device__ void hand_in(const LineJob& /*job*/, int64_t* total) const {
    add_block_sums(totals.sums, reinterpret_cast<Totals*>(total)->sums);
    if (threadIdx.x == 0) add_to_global(reinterpret_cast<Totals*>(total)->count, totals.count);
  }

  __device__ void put(const LineJob& job, int64_t at) {
    put_exact_moments(job.outputs, at, totals, totals.sums.values.used(), room);
  }
};

template <class Redo>
__device__ void clear(const LineJob& job, Redo& redo) {
  note(job.outputs.paths, Path::exact);
  __syncthreads();
  clear_words(redo.words(), Redo::word_count(job));
  __syncthreads();
}

template <class Redo>
__device__ void redo_alone(const LineJob& job, const Line& line, Redo& redo) {
  clear(job, redo);
  for (int64_t piece = 0; piece * kMostRedoSteps < line.length(); ++piece) {
    if (piece > 0 && threadIdx.x == 0) redo.carry(job);
    __syncthreads();
    redo.add_steps(job, line.piece(piece, kMostRedoSteps));
    __syncthreads();
  }
  if (threadIdx.x == 0) redo.put(job, line.start.result);
}

}  // namespace onefold::cuda
