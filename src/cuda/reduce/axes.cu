// Reductions along axes, of any lines and for any query.
#include <algorithm>
#include <bit>

#include "cuda/reduce/axes.cuh"

namespace onefold::cuda {
namespace {

template <class State, class T>
__global__ void __launch_bounds__(kWarp* kLineWarps, kLineBlocks<State>)
    axes_kernel(const __grid_constant__ AxesJob job) {
  const int64_t tiles = job.tiles();
  for (int64_t task = warp_in_grid(); task < tiles * job.pieces; task += warps_in_grid()) {
    const int piece = job.pieces > 1 ? static_cast<int>(task) / static_cast<int>(tiles) : 0;
    const int64_t number = ((task - (piece * tiles)) * job.side) + job.my_slot();
    const Team team = job.my_team();
    const bool present = number < job.lines.count && team.rank < team.size;
    const Line line = present ? line_of(job.lines, number) : Line{};
    const State state = reduce_piece<State, T>(job, line, team, piece, job.pieces);
    if (!present || team.rank != 0) continue;
    if (job.pieces > 1) {
      static_cast<State*>(job.states)[(number * job.pieces) + piece] = state;
    } else {
      put_line(job, state, number, line);
    }
  }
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

template <class State, class T>
void launch_teams(const LineJob& common, cudaStream_t stream) {
  const int64_t batches = std::max<int64_t>(common.lines.length / kStateBatch<State, T>, 1);
  AxesJob job = with_teams(common, batches, kIsFloatSum<State, T> ? 1 : 2);
  const Kernel<AxesJob> kernel(axes_kernel<State, T>, kLineWarps);
  job.cut_into_pieces(batches, kernel.resident_warps());
  const Scratch<State> states(job.pieces > 1 ? job.lines.count * job.pieces : 0, stream);
  job.states = states.data();
  kernel.launch_warps(job.tiles() * job.pieces, job, stream);
  merge_pieces(common, states, job.pieces, stream);
}

}  // namespace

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

template void merge_pieces(const LineJob&, Scratch<SumState>, int, cudaStream_t);
template void merge_pieces(const LineJob&, Scratch<FullState>, int, cudaStream_t);
template void merge_pieces(const LineJob&, Scratch<ExtremeState>, int, cudaStream_t);

void launch_axes(const LineJob& job, cudaStream_t stream) {
  const Query& query = job.outputs.query;
  const bool is_fast = query.pass() != Pass::terms && try_fast_axes(job, stream);
  note(job.outputs.paths, is_fast ? Path::fast_axes : Path::teams);
  if (is_fast) return;
  if (query.pass() == Pass::terms) {
    return visit_terms(query, [&]<class Terms>() {
      visit_term_reader(job.lines, [&]<class T>() { launch_teams<TermState<Terms>, T>(job, stream); });
    });
  }
  if (query.pass() == Pass::sum)
    return visit_float_reader(job.lines, [&]<class T>() { launch_teams<SumState, T>(job, stream); });
  visit_other_states(job, [&]<class State, class T>() { launch_teams<State, T>(job, stream); });
}

}  // namespace onefold::cuda
