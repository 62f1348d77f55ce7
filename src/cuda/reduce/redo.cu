// The last kernel, which redoes the lines that were marked as in doubt. A block is one warp: it takes a short
// line alone, and a share of each long one.
#include "cuda/reduce/atomic_update.cuh"
#include "cuda/reduce/redo.cuh"
#include "reduce/term_digits.hpp"

namespace onefold::cuda {
namespace {

template <class Terms>
struct TermRedo {
  using Layout = TermLayout<Terms>;

  typename Layout::Room room;

  __host__ __device__ static Layout layout_of(const Lines& lines, const Query& query) {
    return Layout::widest(lines.type, lines.second_type, query.skip_nan);
  }
  __device__ static Layout layout_of(const LineJob& job) { return layout_of(job.lines, job.outputs.query); }

  __device__ int64_t* words() { return room.words; }
  __device__ static int word_count(const LineJob& job) { return job.doubts.state_words; }

  __device__ __noinline__ void add_steps(const LineJob& job, Line line) {
    const Layout layout = layout_of(job);
    for_each_batch(line, 1, 0, 1, [&](int64_t step) {
      const Batch<void, 1> x(job.lines, line, step, kWarp);
      uint64_t second = 0;
      if constexpr (Terms::kOperands == 2)
        second = Batch<void, 1, Role::second>(job.lines, line, step, kWarp)[0];
      if (x.has(0)) layout.add(words(), job.lines.type, x[0], second, AtomicUpdate<true>{});
    });
  }

  __device__ void carry(const LineJob& job) { layout_of(job).carry(words()); }

  __device__ void hand_in(const LineJob& job, int64_t* total) {
    if (lane_id() == 0) carry(job);
    __syncthreads();
    for (int k = lane_id(); k < job.doubts.state_words; k += kWarp) add_to_global(total[k], words()[k]);
  }

  __device__ void put(const LineJob& job, int64_t at) {
    layout_of(job).put_exactly(words(), job.outputs, at, room);
  }
};

// Whoever adds the last piece writes the results.
template <class Redo>
__device__ void redo_piece(const LineJob& job, unsigned slot, const Line& piece, Redo& redo) {
  LongDoubt& doubt = job.doubts.long_ones[slot];
  int64_t* total = job.doubts.long_state(slot);
  clear(job, redo);
  redo.add_steps(job, piece);
  __syncthreads();
  redo.hand_in(job, total);
  __threadfence();
  __syncthreads();
  bool last = false;
  if (lane_id() == 0) {
    last = fetch_add(doubt.steps_done, piece.length()) + piece.length() == doubt.line.length();
    __threadfence();
  }
  if (__syncthreads_or(last) == 0) return;
  for (int k = lane_id(); k < job.doubts.state_words; k += kWarp) redo.words()[k] = __ldcg(total + k);
  __syncthreads();
  if (lane_id() == 0) redo.put(job, piece.start.result);
}

template <class Redo>
__global__ void __launch_bounds__(kWarp, 16) redo_kernel(const __grid_constant__ LineJob job) {
  __shared__ Redo redo;
  const Doubts& doubts = job.doubts;
  const int64_t steps = lesser(doubts.long_length / 8, kMostRedoSteps);
  int64_t piece = blockIdx.x;  // the pieces of all long lines are dealt out in turn
  for (unsigned k = 0; k < doubts.counts[0]; ++k) {
    const Line line = doubts.long_ones[k].line;
    const int64_t pieces = divide_up(line.length(), steps);
    for (; piece < pieces; piece += gridDim.x) redo_piece(job, k, line.piece(piece, steps), redo);
    piece -= pieces;
  }
  if (doubts.counts[1] == 0) return;
  // Neighbouring lines go to different blocks, since doubts often come together.
  for (int64_t first = blockIdx.x; first < job.lines.count; first += threads_in_grid()) {
    const int64_t mine = first + (int64_t{gridDim.x} * lane_id());
    const bool marked = mine < job.lines.count && ((doubts.marks[mine / 32] >> (mine % 32)) & 1) != 0;
    for (const int lane : lanes_where(marked))
      redo_alone(job, job.lines.line(first + (int64_t{gridDim.x} * lane)), redo);
  }
}

}  // namespace

int redo_state_words(const Lines& lines, const Query& query) {
  int words = sizeof(Totals) / 8;
  if (query.pass() == Pass::terms)
    visit_terms(query, [&]<class Terms>() { words = TermRedo<Terms>::layout_of(lines, query).words(); });
  return words;
}

void launch_redo(const LineJob& job, cudaStream_t stream) {
  auto* function = &redo_kernel<MomentRedo<true>>;
  if (job.outputs.query.pass() == Pass::terms)
    visit_terms(job.outputs.query, [&]<class Terms>() { function = &redo_kernel<TermRedo<Terms>>; });
  const Kernel<LineJob> kernel(function, 1);
  const int64_t most =
      greater(job.lines.count, job.doubts.long_ones != nullptr ? int64_t{kernel.resident_blocks()} : 0);
  kernel.launch(lesser<int64_t>(most, kernel.resident_blocks()), job, stream);
}

}  // namespace onefold::cuda
