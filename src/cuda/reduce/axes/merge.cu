// The second kernel for lines that were too few to fill the GPU, and so were cut into pieces.
#include <algorithm>
#include <bit>

#include "cuda/reduce/axes/block.cuh"

namespace onefold::cuda {
namespace {

struct MergeJob : TileJob {
  int pieces;
  LineJob common;
};

template <class General>
__global__ void __launch_bounds__(kTileThreads) merge_kernel(const __grid_constant__ MergeJob job) {
  const Place place(job.tiling, job.common.lines.count);
  General state;
#pragma unroll 1
  for (int piece = place.rank; place.present && piece < job.pieces; piece += job.tiling.team)
    state.merge(static_cast<const General*>(job.states)[(place.number * job.pieces) + piece]);
  merge_teams(state, job.tiling, place);
  const bool in_doubt = place.leads() && !put_general(job.common, state, place.number);
  settle_doubts<General>(job.common, in_doubt, place.number);
}

}  // namespace

template <class General>
void merge_pieces(const LineJob& job, const TileJob& pieces, cudaStream_t stream) {
  const int count = pieces.tiling.pieces;
  const auto team = static_cast<int>(std::bit_floor<unsigned>(std::min(count, kTileThreads)));
  const MergeJob merge{{Tiling::of(job.lines.count, 1, team), pieces.states}, count, job};
  Kernel<MergeJob>(merge_kernel<General>, kTileWarps).launch(merge.tiling.tiles, merge, stream);
}

template void merge_pieces<SumState>(const LineJob&, const TileJob&, cudaStream_t);
template void merge_pieces<FullState>(const LineJob&, const TileJob&, cudaStream_t);
template void merge_pieces<ExtremeState>(const LineJob&, const TileJob&, cudaStream_t);

void merge_term_pieces(const LineJob& job, const TileJob& pieces, cudaStream_t stream) {
  visit_terms(job.outputs.query, [&]<class Terms>() { merge_pieces<TermState<Terms>>(job, pieces, stream); });
}

}  // namespace onefold::cuda
