// A histogram of any metric in float64, with any edges, and perhaps a sum in each bin.
#include "cuda/pairs/measure.cuh"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 16;

// Uneven edges are searched in shared memory, where lanes that read far apart do not queue.
constexpr int kMostSharedEdges = 4096;

using Arguments = TaskArguments<HistogramSink>;

__host__ __device__ int shared_edges(const BinFinder& find) {
  return find.inverse_step == 0 && find.bins < kMostSharedEdges ? find.bins + 1 : 0;
}

// A bit for each column of the leaf that the lane's row pairs with.
__device__ uint32_t allowed_columns(const PairTasks& tasks, const Task& task, int64_t leaf, uint32_t row_key,
                                    uint32_t column_key) {
  if (tasks.allows_all(task, leaf)) return UINT32_MAX;
  uint32_t allowed = 0;
  for (int c = 0; c < kLeaf; ++c)
    allowed |= tasks.allows(row_key, __shfl_sync(kAllLanes, column_key, c)) ? 1U << c : 0;
  return allowed;
}

template <class Add>
__device__ void count_task(const PairTasks& tasks, const Task& task, const HistogramSink& sink, Add add) {
  const LaneRow row(tasks.rows, task, 0);
  const double* point = tasks.rows.points.at<double>(row.position);
  const double value = row.real() ? sink.open(task, row.position, row.index) : 0;
  const auto near = [&](const Bounds& bounds) {
    const double gap = tasks.space.gap_square(bounds, tasks.rows.place(row.position).at);
    return __any_sync(kAllLanes, row.real() && gap <= tasks.space.reach(sink.find.high)) != 0;
  };
  tasks.each_leaf<false>(task, near, [&](int64_t leaf) {
    const int64_t first = tasks.columns.first_position(task.frame, leaf);
    const uint32_t index = tasks.columns.indices[first + lane_id()];
    const double column_value = index == kNoIndex ? 0 : sink.column_value(index);
    const uint32_t real = __ballot_sync(kAllLanes, index != kNoIndex);
    const uint32_t allowed = real & allowed_columns(tasks, task, leaf, tasks.key(row.position, row.index),
                                                    tasks.key(first + lane_id(), index));
#pragma unroll 1
    for (int from = 0; from < __popc(real); from += kColumns) {
      const uint32_t chosen = row.real() ? allowed >> from : 0;
      Distances found = measure(tasks, point, tasks.columns.points.at<double>(first) + from);
      uint32_t unsure = 0;
#pragma unroll
      for (int c = 0; c < kColumns; ++c) unsure |= isnan(found.to[c]) ? 1U << c : 0;
      for (unsure &= chosen; unsure != 0; unsure &= unsure - 1) {
        const int which = __ffs(static_cast<int>(unsure)) - 1;
        const double distance = measure_with_care(tasks, row.position, first + from + which);
#pragma unroll
        for (int c = 0; c < kColumns; ++c) found.to[c] = c == which ? distance : found.to[c];
      }
#pragma unroll
      for (int c = 0; c < kColumns; ++c) {
        const double other = __shfl_sync(kAllLanes, column_value, from + c);
        if ((chosen & (1U << c)) != 0) add(found.to[c], value, other);
      }
    }
  });
}

__global__ void __launch_bounds__(kWarps* kWarp, 1)
    histogram_kernel(const __grid_constant__ Arguments arguments) {
  HistogramSink sink = arguments.sink;
  const int edges = shared_edges(sink.find);
  for (int k = threadIdx.x; k < edges; k += blockDim.x) dynamic_shared<double>()[k] = sink.find.edges[k];
  if (edges > 0) sink.find.edges = dynamic_shared<double>();
  auto* const table = dynamic_shared<uint32_t>() + (2 * edges);
  const int copies = arguments.log_copies < 0 ? 0 : 1 << arguments.log_copies;
  const int words = copies == 0 ? 0 : static_cast<int>(sink.words());
  for (int k = threadIdx.x; k < words * copies; k += blockDim.x) table[k] = 0;
  const WordTable own{table + (lane_id() & (copies - 1)), copies};
  __syncthreads();
  for (Task task{}; next_task(arguments.tasks, arguments.queue, task);) {
    // Two calls, so that each knows which memory its atomics are in.
    count_task(arguments.tasks, task, sink, [&](double distance, double value, double other) {
      const int bin = sink.find(distance);
      if (bin < 0) return;
      if (copies > 0) return sink.add(own, bin, value, other);
      sink.add(sink.tally, bin, value, other);
    });
  }
  __syncthreads();
  for (int word = threadIdx.x; word < words; word += blockDim.x) {
    uint64_t sum = 0;
    for (int copy = 0; copy < copies; ++copy) sum += table[(word * copies) + ((copy + word) & (copies - 1))];
    sink.tally.add(word, sum);
  }
}

}  // namespace

void launch_tasks(const PairTasks& tasks, const HistogramSink& sink, TaskQueue queue, Stream stream) {
  const int edge_bytes = table_bytes(2 * int64_t{shared_edges(sink.find)}, 0);
  // The points are read through the cache that shares this memory.
  const int log_copies = log_copies_within(sink.words(), (shared_bytes_in_block() / 4 * 3) - edge_bytes);
  launch_tasks(histogram_kernel, {kWarps, edge_bytes + table_bytes(sink.words(), log_copies)},
               {tasks, sink, queue, log_copies}, stream);
}

}  // namespace onefold::cuda
