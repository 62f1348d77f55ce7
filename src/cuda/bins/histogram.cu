// Counts values into bins. While they fit, a block has its own edges and counters in shared memory, with a
// copy for each lane or each few lanes, so that no data makes lanes wait for each other.
#include "bins/bin_table.hpp"
#include "cuda/arrays.hpp"
#include "cuda/reduce/batch.cuh"
#include "cuda/reduce/hot_keys.cuh"
#include "cuda/runtime/scratch.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 16;

template <class T>
using RealFor = std::conditional_t<kReadsFloat32<T>, float, double>;

template <class Real>
struct HistogramJob {
  Lines lines;
  Binning<Real> binning;
  int edge_copies;  // powers of two; 0 where the tables do not fit
  int counter_copies;
  int64_t* counts;
};

template <class T, class Use>
__device__ void for_each_value(const HistogramJob<RealFor<T>>& job, const Line& line, int part, int parts,
                               Use use) {
  for_each_batch(line, kBatch<T>, part, parts, [&](int64_t first) {
    const Batch<T> batch(job.lines, line, first, kWarps * kWarp);
    // No bin counts a NaN.
#pragma unroll
    for (int k = 0; k < kBatch<T>; ++k)
      use(batch.has(k) ? job.binning.stand_in(read_type<T>(job.lines), batch[k]) : NAN);
  });
}

template <class T>
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    histogram_kernel(const __grid_constant__ HistogramJob<RealFor<T>> job) {
  using Real = RealFor<T>;
  const int bins = job.binning.bins;
  const Line line{job.lines.origin, 0, job.lines.length};
  Real* starts = dynamic_shared<Real>();
  auto* counters = reinterpret_cast<unsigned*>(starts + ((bins + 1) * job.edge_copies));
  for (int k = threadIdx.x; k < (bins + 1) * job.edge_copies; k += blockDim.x)
    starts[k] = job.binning.starts[k / job.edge_copies];
  clear_words(counters, (bins + 2) * job.counter_copies);
  __syncthreads();

  Binning<Real> mine = job.binning;
  mine.starts = starts + (lane_id() % job.edge_copies);
  mine.spacing = job.edge_copies;
  unsigned* my_counters = counters + (lane_id() % job.counter_copies);
  const auto count = [&](int slot) { atomicAdd(my_counters + (slot * job.counter_copies), 1); };
  if (mine.even) {
    for_each_value<T>(job, line, blockIdx.x, gridDim.x, [&](Real value) { count(mine.slot_of_even(value)); });
  } else {
    for_each_value<T>(job, line, blockIdx.x, gridDim.x,
                      [&](Real value) { count(mine.slot_by_search(value)); });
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
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    many_bins_kernel(const __grid_constant__ HistogramJob<RealFor<T>> job) {
  constexpr int kSlots = 1024;
  __shared__ int64_t shared[2 * kSlots];
  const HotKeys hot{reinterpret_cast<unsigned long long*>(shared), kSlots};
  auto* counters = reinterpret_cast<unsigned*>(shared + kSlots);
  for_each_round({job.lines.origin, 0, job.lines.length}, shared, 2 * kSlots, [&](const Line& part) {
    for_each_value<T>(job, part, 0, 1, [&](RealFor<T> value) {
      const int bin = job.binning.slot_of(value) - 1;
      if (bin < 0 || bin >= job.binning.bins) return;
      if (const int slot = hot.claim(bin); slot >= 0) {
        atomicAdd(counters + slot, 1);
      } else {
        add_to_global(job.counts[bin], 1);
      }
    });
    __syncthreads();
    for (int slot = threadIdx.x; slot < kSlots; slot += blockDim.x) {
      if (counters[slot] != 0) add_to_global(job.counts[hot.key_in(slot)], counters[slot]);
    }
  });
}

// Contiguous bytes are read 16 at a time and counted by value, so that each value's bin is found once.
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    bytes_kernel(const __grid_constant__ HistogramJob<float> job) {
  __shared__ unsigned counters[256][kWarp];
  clear_words(counters[0], 256 * kWarp);
  __syncthreads();
  const auto count = [&](unsigned byte) { atomicAdd(&counters[byte][lane_id()], 1); };
  const auto* bytes = static_cast<const uint8_t*>(job.lines.data) + job.lines.origin.input;
  const int64_t head = lesser<int64_t>(-reinterpret_cast<uintptr_t>(bytes) % 16, job.lines.length);
  const int64_t vectors = (job.lines.length - head) / 16;
  if (const int64_t k = thread_in_grid(); k < job.lines.length - (16 * vectors))
    count(bytes[k < head ? k : k + (16 * vectors)]);
  const auto load = [&](int64_t k) {
    return k < vectors ? __ldcs(reinterpret_cast<const uint4*>(bytes + head) + k) : uint4{};
  };
  uint4 next = load(thread_in_grid());
  for (int64_t k = thread_in_grid(); k < vectors; k += threads_in_grid()) {
    const auto words = bit_cast<WordsOf<uint4>>(next);
    next = load(k + threads_in_grid());
#pragma unroll
    for (int byte = 0; byte < 16; ++byte) count((words.of[byte / 4] >> (8 * (byte % 4))) & 255);
  }
  __syncthreads();
  if (threadIdx.x >= 256) return;
  int64_t total = 0;
  for (int k = 0; k < kWarp; ++k) total += counters[threadIdx.x][(lane_id() + k) % kWarp];
  const uint32_t value = widened<ShortInteger<uint8_t>>(job.lines.type, static_cast<uint8_t>(threadIdx.x));
  const int bin = job.binning.slot_of(bit_cast<float>(value)) - 1;
  if (bin >= 0 && bin < job.binning.bins) add_to_global(job.counts[bin], total);
}

template <class T>
void launch_histogram(const Lines& lines, std::span<const double> edges, int64_t* counts, Stream stream) {
  using Real = RealFor<T>;
  const BinTable<Real> table(edges);
  const auto starts = Scratch<Real>::copy_of("histogram", {table.binning().starts, edges.size()}, stream);
  HistogramJob<Real> job{lines, table.binning(), kWarp, kWarp, counts};
  job.binning.starts = starts.data();
  check(cudaMemsetAsync(counts, 0, job.binning.bins * sizeof *counts, stream), "histogram");
  if constexpr (std::is_same_v<T, ShortInteger<uint8_t>>) {
    const Kernel<HistogramJob<Real>> kernel(bytes_kernel, kWarps);
    if (lines.stride() == 1) return kernel.launch(kernel.blocks_for(lines.length, 65536), job, stream);
  }
  const auto bytes = [&] {
    return (edges.size() + 1) * ((job.edge_copies * sizeof(Real)) + (job.counter_copies * sizeof(unsigned)));
  };
  // Copies may take half of the shared memory, which leaves room for a second block.
  const size_t most = most_shared_bytes();
  while (job.edge_copies > 0 && bytes() > (job.counter_copies > 1 ? most / 2 : most)) {
    (job.edge_copies > job.counter_copies || job.counter_copies == 1 ? job.edge_copies
                                                                     : job.counter_copies) /= 2;
  }

  const Kernel<HistogramJob<Real>> kernel(job.edge_copies > 0 ? histogram_kernel<T> : many_bins_kernel<T>,
                                          kWarps, job.edge_copies > 0 ? bytes() : 0);
  kernel.launch(kernel.blocks_for(lines.length, 32768), job, stream);
}

}  // namespace

void histogram(const Lines& lines, std::span<const double> edges, int64_t* counts, Stream stream) {
  visit_value_reader(lines, [&]<class T>() { launch_histogram<T>(lines, edges, counts, stream); });
}

}  // namespace onefold::cuda
