// What a block does with its threads' states: merges each team's, and writes the results or hands in a piece.
#pragma once

#include "cuda/reduce/axes/launch.hpp"
#include "cuda/reduce/redo.cuh"
#include "cuda/reduce/team.cuh"
#include "reduce/tiling.hpp"

namespace onefold::cuda {

inline constexpr int kTileWarps = kTileThreads / kWarp;

struct TileJob {
  Tiling tiling;
  void* states;  // [line][piece], where there are several pieces
};

// The line and the piece that this thread has a share of.
struct Place {
  int64_t number;
  int piece = 0;
  int rank;
  bool present;

  __device__ Place(const Tiling& tiling, int64_t lines) {
    int64_t tile = blockIdx.x;
    if (tiling.pieces > 1) {
      piece = static_cast<int>(tiling.by_tiles.quotient(blockIdx.x));
      tile -= piece * tiling.tiles;
    }
    const Tiling::Seat seat = tiling.seat_of(static_cast<int>(threadIdx.x));
    number = (tile * tiling.side) + seat.slot;
    rank = seat.rank;
    present = seat.slot < tiling.side && number < lines;
  }

  __device__ bool leads() const { return present && rank == 0; }
};

// Called by the whole block. Each team's state ends in its thread of rank 0.
template <class State>
__device__ __forceinline__ void merge_teams(State& state, const Tiling& tiling, Place place) {
  __shared__ WordsOf<State> posted[kTileThreads];
#pragma unroll 1
  for (int step = 1; step < tiling.team; step *= 2) {
    const int apart = step * tiling.width;
    WordsOf<State> other;
    if (apart < tiling.shuffled) {
      other = bit_cast<WordsOf<State>>(from_lane_above(state, apart));
    } else {
      // A thread posts once, so no post is overwritten before it is read.
      const int among = place.rank & ((2 * step) - 1);
      if (among == step) posted[threadIdx.x] = bit_cast<WordsOf<State>>(state);
      __syncthreads();
      if (!place.present || among != 0 || place.rank + step >= tiling.team) continue;
      other = posted[threadIdx.x + apart];
    }
    state.merge(bit_cast<State>(other));
  }
}

// False if the results of line `number` are in doubt.
template <class General>
__device__ __noinline__ bool put_general(const LineJob& job, General state, int64_t number) {
  const Lines& lines = job.lines;
  const Line line = line_of(lines, number);
#pragma unroll 1
  for (int turn = 0; !put_if_certain(state, lines, line, job.outputs); ++turn) {
    if constexpr (std::is_same_v<General, FullState>) {
      // A Fast's plain doubles leave one result in a million in doubt, and the exact redo takes 20 us.
      constexpr int64_t kMostReread = 64;
      if (turn > 0 || line.length() > kMostReread || state.ends.extremes.best[kLeast].found()) return false;
      note(job.outputs.paths, Path::reread);
      state = {};
#pragma unroll 1
      for (int64_t step = 0; step < line.length(); ++step) {
        const Offsets at = lines.reduced.at(step, line.start);
        if (lines.admits(at)) state.add(lines.type, load_bits(lines.type, lines.data, at.input), step);
      }
    } else {
      return false;
    }
  }
  return true;
}

template <bool kSquares>
__device__ __noinline__ void redo_in_block(const LineJob& job, bool in_doubt, int64_t number) {
  __shared__ MomentRedo<kSquares> redo;
  __shared__ unsigned numbers[kTileThreads];
  __shared__ unsigned count;
  __syncthreads();
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  if (in_doubt) numbers[atomicAdd(&count, 1)] = static_cast<unsigned>(number);
  __syncthreads();
  for (unsigned k = 0; k < count; ++k) redo_alone(job, line_of(job.lines, numbers[k]), redo);
}

// Called by the whole block. Lines in doubt are marked for the last kernel, or if there is none redone here.
template <class General>
__device__ __forceinline__ void settle_doubts(const LineJob& job, bool in_doubt, int64_t number) {
  if constexpr (!std::is_same_v<General, ExtremeState>) {
    if (job.doubts.marks != nullptr) {
      if (in_doubt) mark_doubt(job.doubts, number, line_of(job.lines, number));
    } else if constexpr (!kIsTermState<General>) {
      if (__syncthreads_or(in_doubt) != 0)
        redo_in_block<std::is_same_v<General, FullState>>(job, in_doubt, number);
    }
  }
}

// Queues a kernel that merges the pieces of each line, and writes the results.
template <class General>
void merge_pieces(const LineJob& job, const TileJob& pieces, cudaStream_t stream);
void merge_term_pieces(const LineJob& job, const TileJob& pieces, cudaStream_t stream);

// `job` is a TileJob with its LineJob in `common`.
template <class General, class Job>
void launch_tiles(const Kernel<Job>& kernel, Job& job, cudaStream_t stream) {
  const Tiling& tiling = job.tiling;
  if (tiling.pieces == 1) return kernel.launch(tiling.tiles, job, stream);
  const Scratch<General> states(job.common.lines.count * tiling.pieces, stream);
  job.states = states.data();
  kernel.launch(tiling.tiles * tiling.pieces, job, stream);
  if constexpr (kIsTermState<General>) {
    merge_term_pieces(job.common, job, stream);
  } else {
    merge_pieces<General>(job.common, job, stream);
  }
}

}  // namespace onefold::cuda
