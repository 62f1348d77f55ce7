// Reductions along axes. A warp takes a few lines side by side, with its lanes laid out as the memory is. If
// the lines are too few to fill the GPU they are cut into pieces, whose states a second kernel merges.
#include <algorithm>
#include <bit>

#include "cuda/arrays/team.cuh"

namespace onefold::cuda {
namespace {

struct AxesJob : LineJob {
  int team;     // lanes for a line
  int side;     // lines in a warp
  bool across;  // neighbouring lanes have neighbouring lines
  int pieces;
  void* states;  // [line][piece]

  __device__ int my_slot() const { return across ? lane_id() % side : lane_id() / team; }
  __device__ Team my_team() const {
    return across ? Team{team, lane_id() / side, side} : Team{team, lane_id() % team};
  }
};

template <class State, class T>
__global__ void __launch_bounds__(kWarp* kLineWarps, kLineBlocks<State>)
    axes_kernel(const __grid_constant__ AxesJob job) {
  const int64_t tiles = divide_up<int64_t>(job.lines.count, job.side);
  for (int64_t task = warp_in_grid(); task < tiles * job.pieces; task += warps_in_grid()) {
    const int piece = job.pieces > 1 ? static_cast<int>(task) / static_cast<int>(tiles) : 0;
    const int64_t number = ((task - (piece * tiles)) * job.side) + job.my_slot();
    const Team team = job.my_team();
    const bool present = number < job.lines.count && team.rank < team.size;
    const Line line = present ? line_of(job.lines, number) : Line{};
    const State state = fold_line<State, T>(job.lines, line, team, piece, job.pieces);
    if (!present || team.rank != 0) continue;
    if (job.pieces > 1) {
      static_cast<State*>(job.states)[(number * job.pieces) + piece] = state;
    } else {
      put_line(job, state, number, line);
    }
  }
}

// Longer lines too often span more binades than a PlainSum holds.
constexpr int kPlainLength = 2048;

// The sum of `count` Words that are `stride` apart.
template <int kLoads, class Word>
__device__ PlainSum sum_plainly(DType type, const Word* start, int64_t stride, int count, Team team) {
  const Word* from = start + (team.rank * stride);
  const int64_t apart = team.size * stride;
  PlainSum plain;
#pragma unroll 1
  for (int left = count - team.rank; left > 0; left -= kLoads * team.size) {
    Word words[kLoads];
#pragma unroll
    for (int k = 0; k < kLoads; ++k, from += apart) words[k] = k * team.size < left ? __ldg(from) : Word{};
#pragma unroll
    for (const Word& word : words) {
      if constexpr (std::is_same_v<Word, uint4>) {
        plain.add(word.x);
        plain.add(word.y);
        plain.add(word.z);
        plain.add(word.w);
      } else {
        plain.add(widened(type, word));
      }
    }
  }
  return merge_team(plain, team);
}

// Sums of evenly spaced lines of up to kPlainLength. A Word is one element, or as a uint4 four float32.
template <class T, class Word = StoredFor<T>>
__global__ void __launch_bounds__(kWarp* kLineWarps, 4)
    plain_sums_kernel(const __grid_constant__ AxesJob job) {
  constexpr int kWidth = std::is_same_v<Word, uint4> ? 4 : 1;
  const Lines& lines = job.lines;
  const Offsets& apart = lines.kept.loops[0].stride;
  const int64_t number = (warp_in_grid() * job.side) + job.my_slot();
  const Team team = job.my_team();
  const bool present = number < lines.count && team.rank < team.size;
  const auto* start =
      static_cast<const StoredFor<T>*>(lines.data) + lines.origin.input + (number * apart.input);
  const PlainSum plain = sum_plainly<16 / kWidth>(
      lines.type, reinterpret_cast<const Word*>(start), kWidth > 1 ? 1 : lines.stride(),
      present ? static_cast<int>(lines.length) / kWidth : 0, team);
  const bool writes = present && team.rank == 0;
  if (__all_sync(kAllLanes, !writes || plain.is_exact(lines.length))) {
    if (writes) job.plain.put(lines.origin.result + (number * apart.result), lines.length, plain.sum);
    return;
  }
  const SumState state = fold_apart<SumState, T>(lines, present ? line_of(lines, number) : Line{}, team);
  if (writes) put_line(job, state, number, line_of(lines, number));
}

struct MergeJob : LineJob {
  int team;
  int pieces;  // of each line
  int fewer;   // that are left after; with one, the results are written
  const void* from;
  void* to;
};

template <class State>
__global__ void __launch_bounds__(kWarp* kLineWarps) merge_kernel(const __grid_constant__ MergeJob job) {
  const Team team{job.team, lane_id() % job.team};
  const int target = static_cast<int>(thread_in_grid()) / job.team;
  const int number = target / job.fewer;
  const bool present = number < job.lines.count;
  State state;
#pragma unroll 2
  for (int piece = (target % job.fewer * team.size) + team.rank; present && piece < job.pieces;
       piece += job.fewer * team.size) {
    state.merge(static_cast<const State*>(job.from)[(int64_t{number} * job.pieces) + piece]);
  }
  state = merge_team(state, team);
  if (!present || team.rank != 0) return;
  if (job.fewer == 1) return put_line(job, state, number, line_of(job.lines, number));
  static_cast<State*>(job.to)[target] = state;
}

template <class State>
void merge_pieces(const LineJob& job, Scratch<State> states, int pieces, cudaStream_t stream) {
  const Kernel<MergeJob> merge(merge_kernel<State>, kLineWarps);
  while (pieces > 1) {
    const auto team = static_cast<int>(std::bit_floor<unsigned>(std::clamp(pieces / 4, 1, kWarp)));
    const int fewer = divide_up(pieces, 8 * team);
    Scratch<State> merged(fewer > 1 ? job.lines.count * fewer : 0, stream);
    merge.launch_warps(divide_up<int64_t>(job.lines.count * fewer * team, kWarp),
                       {job, team, pieces, fewer, states.data(), merged.data()}, stream);
    states = std::move(merged);
    pieces = fewer;
  }
}

// Plain sums of very short lines. A thread has kLines of them, to keep enough loads in flight.
constexpr int kShortLength = 16;
constexpr int kLines = 8;

template <class T>
__global__ void __launch_bounds__(kWarp* kLineWarps, 4)
    short_sums_kernel(const __grid_constant__ LineJob job) {
  const Lines& lines = job.lines;
  const Offsets& apart = lines.kept.loops[0].stride;
  const auto length = static_cast<int>(lines.length);
  const int64_t first = (warp_in_grid() * (kWarp * kLines)) + lane_id();
  const auto left = static_cast<int>(lesser<int64_t>(lines.count - first, kWarp * kLines));
  const auto* data = static_cast<const StoredFor<T>*>(lines.data);
  const auto* column = data + lines.origin.input + (first * apart.input);
  PlainSum sums[kLines];
#pragma unroll 1
  for (int step = 0; step < length; ++step, column += lines.stride()) {
    StoredFor<T> bits[kLines];
    const auto* from = column;
#pragma unroll
    for (int k = 0; k < kLines; ++k, from += kWarp * apart.input)
      bits[k] = k * kWarp < left ? __ldg(from) : 0;
#pragma unroll
    for (int k = 0; k < kLines; ++k) sums[k].add(widened(lines.type, bits[k]));
  }
  unsigned inexact = 0;
  int64_t at = lines.origin.result + (first * apart.result);
#pragma unroll
  for (int k = 0; k < kLines; ++k, at += kWarp * apart.result) {
    if (k * kWarp < left) job.plain.put(at, length, sums[k].sum);
    inexact |= sums[k].is_exact(length) ? 0 : 1U << k;
  }
  for (; inexact != 0; inexact &= inexact - 1) {
    const int64_t number = first + (kWarp * (__ffs(static_cast<int>(inexact)) - 1));
    const Line line = line_of(lines, number);
    SumState state;
    for (int step = 0; step < length; ++step) {
      state.add(DType::float32, widened(lines.type, __ldg(data + line.start.input + (step * lines.stride()))),
                0);
    }
    put_line(job, state, number, line);
  }
}

// Their kernels take one tile a warp, so the grid limits their lines.
bool suits_plain_sums(const LineJob& job) {
  const Lines& lines = job.lines;
  return job.plain.serves_query() && lines.kept.depth == 1 && lines.length <= kPlainLength &&
         lines.count < int64_t{1} << 32;
}

bool is_in_whole_words(const Lines& lines) {
  return lines.type == DType::float32 && lines.stride() == 1 && lines.length % 4 == 0 &&
         lines.kept.loops[0].stride.input % 4 == 0 &&
         (reinterpret_cast<std::uintptr_t>(lines.data) + (4 * lines.origin.input)) % 16 == 0;
}

// `batches` are in a line. A team's merge costs about as much as `merge_cost` of them.
AxesJob with_teams(const LineJob& common, int64_t batches, int merge_cost) {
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

template <class State, class T>
void launch_teams(const LineJob& common, cudaStream_t stream) {
  const int64_t batches = std::max<int64_t>(common.lines.length / kFoldBatch<State, T>, 1);
  AxesJob job = with_teams(common, batches, kIsFloatSum<State, T> ? 1 : 2);
  const Kernel<AxesJob> kernel(axes_kernel<State, T>, kLineWarps);
  const int64_t tiles = divide_up<int64_t>(job.lines.count, job.side);
  job.pieces = static_cast<int>(
      std::max<int64_t>(std::min(kernel.resident_warps() / tiles, batches / (4 * job.team)), 1));
  if constexpr (kIsFloatSum<State, T>) {
    if (suits_plain_sums(job) && job.lines.length < kShortLength) {
      return Kernel<LineJob>(short_sums_kernel<T>, kLineWarps)
          .launch_warps(divide_up<int64_t>(job.lines.count, kWarp * kLines), common, stream);
    }
    if (suits_plain_sums(job) && job.pieces == 1) {
      const auto function =
          is_in_whole_words(job.lines) ? plain_sums_kernel<float, uint4> : plain_sums_kernel<T>;
      return Kernel<AxesJob>(function, kLineWarps).launch_warps(tiles, job, stream);
    }
  }
  const Scratch<State> states(job.pieces > 1 ? job.lines.count * job.pieces : 0, stream);
  job.states = states.data();
  kernel.launch_warps(tiles * job.pieces, job, stream);
  merge_pieces(common, states, job.pieces, stream);
}

}  // namespace

void launch_axes(const LineJob& job, cudaStream_t stream) {
  visit_kernels(job, [&]<class State, class T>() { launch_teams<State, T>(job, stream); });
}

}  // namespace onefold::cuda
