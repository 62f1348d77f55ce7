// From the bins' counts or exact weights to their densities.
#include "bins/density.hpp"
#include "cuda/arrays.hpp"
#include "cuda/reduce/batch.cuh"
#include "cuda/runtime/scratch.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 4;

__global__ void __launch_bounds__(kWarps* kWarp) total_kernel(const __grid_constant__ Densities job) {
  for (int k = 0; k < job.words(); ++k) {
    int64_t sum = 0;
    for (int64_t bin = thread_in_grid(); bin < job.bins.groups; bin += threads_in_grid())
      sum += job.bins.word(bin, k);
    sum = warp_sum(sum);
    if (lane_id() == 0) add_to_global(job.total[k], sum);
  }
}

// A warp for each bin, since only so many Rooms fit.
__global__ void __launch_bounds__(kWarps* kWarp) density_kernel(const __grid_constant__ Densities job) {
  __shared__ Densities::Room rooms[kWarps];
  if (lane_id() != 0) return;
  for (int64_t bin = warp_in_grid(); bin < job.bins.groups; bin += warps_in_grid())
    job.put(bin, rooms[warp_id()]);
}

}  // namespace

void densities(const GroupSums& bins, std::span<const double> edges, bool skip_nan, double* result,
               Stream stream) {
  const auto placed = Scratch<double>::copy_of("histogram", edges, stream);
  const auto total = Scratch<int64_t>::zeroed(Densities::kMostWords, stream);
  const Densities job{bins, placed.data(), skip_nan, result, total.data()};
  const Kernel<Densities> totalling(total_kernel, kWarps);
  totalling.launch(totalling.blocks_for(bins.groups, 4096), job, stream);
  const Kernel<Densities> dividing(density_kernel, kWarps);
  dividing.launch(dividing.blocks_for(bins.groups, kWarps), job, stream);
}

void densities(const Lines& lines, std::span<const double> edges, double* result, Stream stream) {
  const int64_t bins = std::ssize(edges) - 1;
  const Scratch<int64_t> counts(bins, stream);
  histogram(lines, edges, counts.data(), stream);
  densities(Densities::of_counts(counts.data(), bins), edges, false, result, stream);
}

}  // namespace onefold::cuda
