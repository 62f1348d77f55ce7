// Counts values into bins. While they fit, a block has its own edges and counters in shared memory, with a
// copy for each lane or each few lanes, so that no data makes lanes wait for each other.
#include "cuda/arrays.hpp"
#include "cuda/arrays/batch.cuh"
#include "cuda/arrays/scratch.hpp"
#include "plan/binning.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 16;

template <class T>
using RealFor = std::conditional_t<std::is_same_v<T, float>, float, double>;

template <class Real>
struct HistogramJob {
  Lines lines;
  Binning<Real> binning;
  int edge_copies;  // powers of two; 0 where the tables do not fit
  int counter_copies;
  int64_t* counts;
};

template <class T, class Use>
__device__ void for_each_value(const HistogramJob<RealFor<T>>& job, Use use) {
  const Line line{job.lines.origin, 0, job.lines.length};
  for_each_batch(line, kBatch<T>, blockIdx.x, gridDim.x, [&](int64_t first) {
    const Batch<T> batch(job.lines, line, first, kWarps * kWarp);
    // No bin counts a NaN.
#pragma unroll
    for (int k = 0; k < kBatch<T>; ++k)
      use(batch.has(k) ? job.binning.stand_in(type_of<T>(job.lines.type), batch[k]) : NAN);
  });
}

template <class T>
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    histogram_kernel(const __grid_constant__ HistogramJob<RealFor<T>> job) {
  using Real = RealFor<T>;
  const int bins = job.binning.bins;
  if (job.edge_copies == 0) {
    return for_each_value<T>(job, [&](Real value) {
      const int slot = job.binning.slot_of(value);
      if (slot >= 1 && slot <= bins) add_to_global(job.counts[slot - 1], 1);
    });
  }
  Real* starts = dynamic_shared<Real>();
  auto* counters = reinterpret_cast<unsigned*>(starts + ((bins + 1) * job.edge_copies));
  for (int k = threadIdx.x; k < (bins + 1) * job.edge_copies; k += blockDim.x)
    starts[k] = job.binning.starts[k / job.edge_copies];
  for (int k = threadIdx.x; k < (bins + 2) * job.counter_copies; k += blockDim.x) counters[k] = 0;
  __syncthreads();

  Binning<Real> mine = job.binning;
  mine.starts = starts + (lane_id() % job.edge_copies);
  mine.spacing = job.edge_copies;
  unsigned* my_counters = counters + (lane_id() % job.counter_copies);
  const auto count = [&](int slot) { atomicAdd(my_counters + (slot * job.counter_copies), 1); };
  if (mine.even) {
    for_each_value<T>(job, [&](Real value) { count(mine.slot_beside(mine.nearest_edge(value), value)); });
  } else {
    for_each_value<T>(job, [&](Real value) { count(mine.slot_by_search(value)); });
  }
  __syncthreads();

  for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) {
    int64_t total = 0;
    for (int k = 0; k < job.counter_copies; ++k)
      total += counters[((bin + 1) * job.counter_copies) + ((bin + k) & (job.counter_copies - 1))];
    add_to_global(job.counts[bin], total);
  }
}

template <class T>
void launch_histogram(const Lines& lines, std::span<const double> edges, int64_t* counts, Stream stream) {
  using Real = RealFor<T>;
  const BinTable<Real> table(edges);
  const auto starts = Scratch<Real>::copy_of("histogram", {table.binning().starts, edges.size()}, stream);
  HistogramJob<Real> job{lines, table.binning(), kWarp, kWarp, counts};
  job.binning.starts = starts.data();
  const auto bytes = [&] {
    return (edges.size() + 1) * ((job.edge_copies * sizeof(Real)) + (job.counter_copies * sizeof(unsigned)));
  };
  // Copies may take half of the shared memory, which leaves room for a second block.
  const size_t most = most_shared_bytes();
  while (job.edge_copies > 0 && bytes() > (job.counter_copies > 1 ? most / 2 : most)) {
    (job.edge_copies > job.counter_copies || job.counter_copies == 1 ? job.edge_copies
                                                                     : job.counter_copies) /= 2;
  }
  check(cudaMemsetAsync(counts, 0, job.binning.bins * sizeof *counts, stream), "histogram");
  const Kernel<HistogramJob<Real>> kernel(histogram_kernel<T>, kWarps, job.edge_copies > 0 ? bytes() : 0);
  kernel.launch(kernel.blocks_for(lines.length, 32768), job, stream);
}

}  // namespace

void histogram(const Lines& lines, std::span<const double> edges, int64_t* counts, Stream stream) {
  visit_reader(lines, [&]<class T>() { launch_histogram<T>(lines, edges, counts, stream); });
}

}  // namespace onefold::cuda
