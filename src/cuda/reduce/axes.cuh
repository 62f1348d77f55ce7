// Along axes, a warp takes a tile: a few lines side by side, with its lanes laid out as the memory is. If the
// lines are too few to fill the GPU they are cut into pieces, whose states a second kernel merges.
#pragma once

#include <algorithm>
#include <bit>

#include "cuda/reduce/team.cuh"

namespace onefold::cuda {

struct AxesJob : LineJob {
  int team;     // lanes for a line
  int side;     // lines in a warp
  bool across;  // neighbouring lanes have neighbouring lines
  int pieces;
  void* states;  // [line][piece]

  __host__ __device__ int64_t tiles() const { return divide_up<int64_t>(lines.count, side); }

  void cut_into_pieces(int64_t batches, int resident_warps) {
    pieces = static_cast<int>(std::max<int64_t>(std::min(resident_warps / tiles(), batches / (4 * team)), 1));
  }

  __device__ int my_slot() const { return across ? lane_id() % side : lane_id() / team; }
  __device__ Team my_team() const {
    return across ? Team{team, lane_id() / side, side} : Team{team, lane_id() % team};
  }
};

// `batches` are in a line. A team's merge costs about as much as `merge_cost` of them.
inline AxesJob with_teams(const LineJob& common, int64_t batches, int merge_cost) {
  const Lines& lines = common.lines;
  const int64_t width = lines.kept.loops[0].length;
  AxesJob job{common, 1, kWarp, runs_across(lines), 1, nullptr};
  if (job.across) {
    job.team = static_cast<int>(std::clamp<int64_t>(kWarp / width, 1, batches));
    if (job.team > 1) job.side = static_cast<int>(kWarp / job.team / width * width);
  } else {
    // A lane gets a few times that, once the team is wide enough to keep the loads from being the bound.
    const int64_t least = std::min<int64_t>(batches, merge_cost > 1 ? 2 : 8);
    job.team = static_cast<int>(
        std::bit_floor<uint64_t>(std::clamp<int64_t>(batches / (4 * merge_cost), least, kWarp)));
    job.side = kWarp / job.team;
  }
  return job;
}

template <class State>
void merge_pieces(const LineJob& job, Scratch<State> states, int pieces, cudaStream_t stream);

// Launches kernels, if a Fast serves the job.
bool try_fast_axes(const LineJob& job, cudaStream_t stream);

}  // namespace onefold::cuda
