// Redoes the sums of the lines in doubt with long accumulators. A block is one warp: it takes a short line
// alone, and a share of each long one.
#include "cuda/reduce/batch.cuh"
#include "cuda/reduce/line_job.hpp"
#include "onefold/exact/block_sum.cuh"
#include "onefold/exact/spilling_sum.hpp"

namespace onefold::cuda {
namespace {

// Few enough for the digits, which take 2^31 additions.
constexpr int64_t kMostSteps = int64_t{1} << 26;

// Adds at most kMostSteps steps to `totals`, which are shared.
__device__ __noinline__ void add_steps(const LineJob& job, Line line, Totals& totals) {
  const DType type = job.lines.type;
  const bool with_squares = pass_for(job.outputs.query) == Pass::everything;
  Sums& sums = totals.sums;
  SpillingSum values;
  SpillingProducts squares;
  int64_t count = 0;
  for_each_batch(line, kBatch<void>, 0, 1, [&](int64_t first) {
    const Batch<void> batch(job.lines, line, first, kWarp);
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
  values.finish(sums.values, SharedAdd{});
  squares.finish(sums, SharedAdd{});
  count = warp_sum(count);
  if (lane_id() == 0) totals.count += count;
  __syncthreads();
}

__device__ void clear(Totals& totals) {
  __syncthreads();
  if (lane_id() == 0) totals.count = 0;
  clear_block_sums(totals.sums);
}

__device__ void redo_alone(const LineJob& job, const Line& line, Totals& totals) {
  clear(totals);
  for (int64_t piece = 0; piece * kMostSteps < line.length(); ++piece) {
    if (piece > 0 && lane_id() == 0) {
      totals.sums.values.carry();
      totals.sums.squares.carry();
    }
    __syncthreads();
    add_steps(job, line.piece(piece, kMostSteps), totals);
  }
  if (lane_id() == 0) put_exact_moments(job.outputs, line.start.result, totals);
}

// Whoever adds the last piece writes the results.
__device__ void redo_piece(const LineJob& job, LongDoubt& doubt, const Line& piece, Totals& totals) {
  clear(totals);
  add_steps(job, piece, totals);
  add_block_sums(totals.sums, doubt.totals.sums);
  if (lane_id() == 0) add_to_global(doubt.totals.count, totals.count);
  __threadfence();
  __syncthreads();
  bool last = false;
  if (lane_id() == 0) {
    const int64_t before =
        atomicAdd(reinterpret_cast<unsigned long long*>(&doubt.steps_done), piece.length());
    last = before + piece.length() == doubt.line.length();
    __threadfence();
  }
  if (__syncthreads_or(last) == 0) return;
  for (unsigned k = lane_id(); k < sizeof(Totals) / 8; k += kWarp) {
    reinterpret_cast<int64_t*>(&totals)[k] = __ldcg(reinterpret_cast<const int64_t*>(&doubt.totals) + k);
  }
  __syncthreads();
  if (lane_id() == 0) put_exact_moments(job.outputs, piece.start.result, totals);
}

__global__ void __launch_bounds__(kWarp, 16) redo_kernel(const __grid_constant__ LineJob job) {
  __shared__ Totals totals;
  const Doubts& doubts = job.doubts;
  const int64_t steps = lesser(doubts.long_length / 8, kMostSteps);
  int64_t piece = blockIdx.x;  // the pieces of all long lines are dealt out in turn
  for (unsigned k = 0; k < doubts.counts[0]; ++k) {
    const Line line = doubts.long_ones[k].line;
    const int64_t pieces = divide_up(line.length(), steps);
    for (; piece < pieces; piece += gridDim.x)
      redo_piece(job, doubts.long_ones[k], line.piece(piece, steps), totals);
    piece -= pieces;
  }
  if (doubts.counts[1] == 0) return;
  // Neighbouring lines go to different blocks, since doubts often come together.
  for (int64_t first = blockIdx.x; first < job.lines.count; first += threads_in_grid()) {
    const int64_t mine = first + (int64_t{gridDim.x} * lane_id());
    const bool marked = mine < job.lines.count && ((doubts.marks[mine / 32] >> (mine % 32)) & 1) != 0;
    for (unsigned lanes = __ballot_sync(kAllLanes, marked); lanes != 0; lanes &= lanes - 1) {
      redo_alone(job, job.lines.line(first + (int64_t{gridDim.x} * (__ffs(static_cast<int>(lanes)) - 1))),
                 totals);
    }
  }
}

}  // namespace

void launch_redo(const LineJob& job, cudaStream_t stream) {
  const Kernel<LineJob> kernel(redo_kernel, 1);
  const int64_t most =
      greater(job.lines.count, job.doubts.long_ones != nullptr ? int64_t{kernel.resident_blocks()} : 0);
  kernel.launch(lesser<int64_t>(most, kernel.resident_blocks()), job, stream);
}

}  // namespace onefold::cuda
