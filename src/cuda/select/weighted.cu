// Weighted quantiles: a WeightedSearch for each quantile of each line. A block takes one through all its
// passes; if they are too few to fill the GPU, several blocks share each, and two launches are one pass.
#include <algorithm>

#include "cuda/arrays.hpp"
#include "cuda/reduce/atomic_update.cuh"
#include "cuda/reduce/batch.cuh"
#include "cuda/runtime/scratch.hpp"
#include "select/weighted_search.hpp"

namespace onefold::cuda {
namespace {

constexpr int kMostWarps = 8;

struct WeightedJob {
  Lines lines;
  QuantileOutputs outputs;  // whose `q` is on the GPU
  Fault* negative_weight;
  int parts;                 // blocks for a search
  WeightedSearch* searches;  // these two for each search, if it has several blocks
  int64_t* tables;

  __host__ __device__ int64_t search_count() const { return lines.count * outputs.q_count; }
  __device__ Line line(int64_t number) const { return line_of(lines, number / outputs.q_count); }
  __device__ int64_t* table(int64_t number) const {
    return tables + (number * WeightedSearch::table_words(lines));
  }

  // For one thread.
  __device__ void end_pass(WeightedSearch& search, int64_t number, const int64_t* table) const {
    const int64_t k = number % outputs.q_count;
    search.narrow(lines, outputs.q[k], table);
    if (search.is_done()) search.put(lines, line(number), outputs, k, *negative_weight);
  }
};

// Called by a whole block. On return `table`, in shared memory, has the block's part of the line.
__device__ void weigh(const WeightedJob& job, const Line& line, int part, const Buckets buckets,
                      int64_t* table) {
  clear_words(table, buckets.words());
  __syncthreads();
  const SortKeys<uint64_t> keys(job.lines.type);
  const int step = static_cast<int>(blockDim.x);
  for_each_batch(line, kBatch<void>, part, job.parts, [&](int64_t first) {
    const Batch<void> values(job.lines, line, first, step);
    const Batch<void, kBatch<void>, Role::second> weights(job.lines, line, first, step);
    values.for_each([&](int k) {
      if (const uint64_t key = keys.key(values[k]); buckets.holds(key))
        buckets.add(table, job.lines, job.outputs.skip_nan, key, weights[k], AtomicUpdate<true>{});
    });
  });
  __syncthreads();
}

__global__ void __launch_bounds__(kMostWarps* kWarp) search_kernel(const __grid_constant__ WeightedJob job) {
  __shared__ WeightedSearch search;
  int64_t* table = dynamic_shared<int64_t>();
  for (int64_t number = blockIdx.x; number < job.search_count(); number += gridDim.x) {
    const Line line = job.line(number);
    __syncthreads();  // all have seen the end of the last search
    if (threadIdx.x == 0) search.start();
    __syncthreads();
    while (!search.is_done()) {
      weigh(job, line, 0, search.buckets(), table);
      if (threadIdx.x == 0) job.end_pass(search, number, table);
      __syncthreads();
    }
  }
}

// `parts` blocks for each search.
__global__ void __launch_bounds__(kMostWarps* kWarp) weigh_kernel(const __grid_constant__ WeightedJob job) {
  const int64_t number = blockIdx.x / job.parts;
  if (job.searches[number].is_done()) return;
  const Buckets buckets = job.searches[number].buckets();
  int64_t* table = dynamic_shared<int64_t>();
  weigh(job, job.line(number), blockIdx.x % job.parts, buckets, table);
  for (int bucket = threadIdx.x; bucket < buckets.count(); bucket += blockDim.x) buckets.carry(table, bucket);
  __syncthreads();
  for (int k = threadIdx.x; k < buckets.words(); k += blockDim.x)
    buckets.merge(job.table(number), table, k, AtomicUpdate<false>{});
}

// A block for each search. One thread does the work, in shared memory, where it waits less for each word.
__global__ void __launch_bounds__(kMostWarps* kWarp) narrow_kernel(const __grid_constant__ WeightedJob job) {
  __shared__ WeightedSearch search;
  if (threadIdx.x == 0) search = job.searches[blockIdx.x];
  __syncthreads();
  if (search.is_done()) return;
  int64_t* table = dynamic_shared<int64_t>();
  int64_t* merged = job.table(blockIdx.x);
  for (int k = threadIdx.x; k < search.buckets().words(); k += blockDim.x) {
    table[k] = merged[k];
    merged[k] = 0;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  job.end_pass(search, blockIdx.x, table);
  job.searches[blockIdx.x] = search;
}

}  // namespace

void weighted_quantiles(const Lines& lines, const QuantileOutputs& outputs, Fault* negative_weight,
                        Stream stream) {
  const auto q =
      Scratch<double>::copy_of("quantile", {outputs.q, static_cast<size_t>(outputs.q_count)}, stream);
  WeightedJob job{lines, outputs, negative_weight, 1, nullptr, nullptr};
  job.outputs.q = q.data();
  const int64_t count = job.search_count();
  const int words = WeightedSearch::table_words(lines);
  const auto warps = static_cast<int>(std::clamp<int64_t>(lines.length / 512, 1, kMostWarps));
  const auto kernel = [&](void (*function)(WeightedJob)) {
    return Kernel<WeightedJob>(function, warps, 8 * words);
  };
  const Kernel<WeightedJob> weighing = kernel(weigh_kernel);
  job.parts = static_cast<int>(std::max(std::min(weighing.resident_blocks() / count, lines.length / 32768),
                                        (lines.length / Buckets::kCapacity) + 1));
  if (job.parts == 1) return kernel(search_kernel).launch(count, job, stream);
  const auto searches = Scratch<WeightedSearch>::zeroed(count, stream);
  const auto tables = Scratch<int64_t>::zeroed(count * words, stream);
  job.searches = searches.data();
  job.tables = tables.data();
  const Kernel<WeightedJob> narrowing = kernel(narrow_kernel);
  for (int pass = 0; pass < WeightedSearch::most_passes(lines); ++pass) {
    weighing.launch(count * job.parts, job, stream);
    narrowing.launch(count, job, stream);
  }
}

}  // namespace onefold::cuda
