// Reductions along axes, of any lines and for any query: for what no Fast serves.
#include "cuda/reduce/axes/block.cuh"

namespace onefold::cuda {
namespace {

struct GeneralJob : TileJob {
  LineJob common;
};

template <class State>
__global__ void __launch_bounds__(kTileThreads, kLineBlocks<State>)
    general_kernel(const __grid_constant__ GeneralJob job) {
  const LineJob& common = job.common;
  const Tiling& tiling = job.tiling;
  const Place place(tiling, common.lines.count);
  const Line line = place.present ? line_of(common.lines, place.number) : Line{};
  State state = reduce_share<State, void>(common, line.piece(place.piece, tiling.piece_steps),
                                          {tiling.team, place.rank});
  merge_teams(state, tiling, place);
  if (!place.leads()) return;
  if (tiling.pieces == 1) return put_line(common, state, place.number, line);
  static_cast<State*>(job.states)[(place.number * tiling.pieces) + place.piece] = state;
}

template <class State>
void launch_with(const LineJob& common, cudaStream_t stream) {
  const Kernel<GeneralJob> kernel(general_kernel<State>, kTileWarps);
  GeneralJob job{{plan_tiles(common.lines, {1, kBatch<void>, 2, kernel.resident_blocks()}), nullptr}, common};
  launch_tiles<State>(kernel, job, stream);
}

}  // namespace

void launch_general_axes(const LineJob& job, cudaStream_t stream) {
  const Query& query = job.outputs.query;
  switch (query.pass()) {
    case Pass::terms:
      return visit_terms(query, [&]<class Terms>() { launch_with<TermState<Terms>>(job, stream); });
    case Pass::sum: return launch_with<SumState>(job, stream);
    case Pass::everything: return launch_with<FullState>(job, stream);
    default: return launch_with<ExtremeState>(job, stream);
  }
}

}  // namespace onefold::cuda
