// A histogram of any metric in float64, with any edges, and perhaps a sum in each bin.
#include "base/paths.hpp"
#include "cuda/pair_backend.hpp"
#include "cuda/pairs/block_tasks.cuh"
#include "cuda/pairs/measure.cuh"
#include "cuda/pairs/near_pairs.cuh"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 16;

// Uneven edges are searched in shared memory, where lanes that read far apart do not queue.
constexpr int kMostSharedEdges = 4096;

struct PartnerSink : HistogramSink {
  Partners partners;
};

struct NearArguments {
  NearWalk walk;
  HistogramSink sink;
  TaskQueue queue;
  int log_copies;
};

__host__ __device__ int shared_edges(const BinFinder& find) {
  return find.inverse_step == 0 && find.bins < kMostSharedEdges ? find.bins + 1 : 0;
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
  tasks.each_leaf(task, near, [&](int64_t leaf) {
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
      for (const int which : SetBits{unsure & chosen}) {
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

// A row's partners mostly lie together, so one measure serves several.
template <class Add>
__device__ void count_partners(const PairTasks& tasks, const Task& task, const PartnerSink& sink, Add add) {
  const LaneRow row(tasks.rows, task, 0);
  if (!row.real()) return;
  const double value = sink.open(task, row.position, row.index);
  const int64_t first = tasks.columns.first_position(task.frame, 0);
  const uint32_t* const span = sink.partners.spans + (2 * int64_t{row.index});
  uint32_t measured = kNoIndex;
  Distances found{};
  for (uint32_t at = span[0]; at < span[1]; ++at) {
    const uint32_t column = sink.partners.columns[at];
    if (!tasks.allows(row.index, column)) continue;
    if (column / kColumns != measured) {
      measured = column / kColumns;
      found = measure(tasks, tasks.rows.points.at<double>(row.position),
                      tasks.columns.points.at<double>(first + (measured * kColumns)));
    }
    const double distance = found.to[column % kColumns];
    add(isnan(distance) ? measure_with_care(tasks, row.position, first + column) : distance, value,
        sink.column_value(column));
  }
}

// The whole block calls it. `count(add)` calls `add(distance, value, other)` for each of the thread's pairs.
template <class Count>
__device__ void fill_table(HistogramSink sink, int log_copies, Count count) {
  const int edges = shared_edges(sink.find);
  for (int k = threadIdx.x; k < edges; k += blockDim.x) dynamic_shared<double>()[k] = sink.find.edges[k];
  if (edges > 0) sink.find.edges = dynamic_shared<double>();
  auto* const table = dynamic_shared<uint32_t>() + (2 * edges);
  const int copies = log_copies < 0 ? 0 : 1 << log_copies;
  const int words = copies == 0 ? 0 : static_cast<int>(sink.words());
  clear_words(table, words * copies);
  const WordTable own{table + (lane_id() & (copies - 1)), copies};
  __syncthreads();
  // Two calls, so that each knows which memory its atomics are in.
  count([&](double distance, double value, double other) {
    const int bin = sink.find(distance);
    if (bin < 0) return;
    if (copies > 0) return sink.add(own, bin, value, other);
    sink.add(sink.tally, bin, value, other);
  });
  __syncthreads();
  for (int word = threadIdx.x; word < words; word += blockDim.x) {
    uint64_t sum = 0;
    for (int copy = 0; copy < copies; ++copy) sum += table[(word * copies) + ((copy + word) & (copies - 1))];
    sink.tally.add(word, sum);
  }
}

__global__ void __launch_bounds__(kWarps* kWarp, 1)
    histogram_kernel(const __grid_constant__ BlockTasks<HistogramSink> given) {
  const BlockTasks<HistogramSink>& work = given.of_block();
  HistogramSink sink = given.sink;
  sink.tally = work.sink.tally;
  fill_table(sink, given.log_copies, [&](auto add) {
    for (Task task{}; work.next(task);) count_task(work.tasks, task, sink, add);
  });
}

__global__ void __launch_bounds__(kWarps* kWarp, 1)
    partners_kernel(const __grid_constant__ BlockTasks<PartnerSink> given) {
  const BlockTasks<PartnerSink>& work = given.of_block();
  fill_table(work.sink, given.log_copies, [&](auto add) {
    for (Task task{}; work.next(task); __syncwarp()) count_partners(work.tasks, task, work.sink, add);
  });
}

__global__ void __launch_bounds__(kWarps* kWarp, 1)
    near_kernel(const __grid_constant__ NearArguments arguments) {
  const HistogramSink& sink = arguments.sink;
  fill_table(sink, arguments.log_copies, [&](auto add) {
    for (int64_t number; (number = next_number(arguments.queue)) >= 0;) {
      const NearTask part = arguments.walk.task(number);
      const NearRows<true> rows(arguments.walk, part);
      const double value = rows.row().real() ? sink.open(part.task, 0, rows.row().index) : 0;
      rows.each_pair([&](const Displacements& d) {
        double squares[kPairsInTurn];
        double others[kPairsInTurn];
        d.find_squares(squares);
        each_in_turn([&](int n) { others[n] = sink.column_value(d.indices[n]); });
        each_in_turn([&](int n) {
          if (d.counts(n)) add(sqrt(squares[n]), value, others[n]);
        });
      });
    }
  });
}

struct SharedTable {
  int log_copies;
  BlockNeeds needs;

  SharedTable(const HistogramSink& sink, int warps) {
    const int edge_bytes = table_bytes(2 * int64_t{shared_edges(sink.find)}, 0);
    // The points are read through the cache that shares this memory.
    const int room = (most_shared_bytes() / 4 * 3) - edge_bytes;
    log_copies = log_copies_for(sink.words(), room, warps, kWarps);
    needs = {warps, edge_bytes + table_bytes(sink.words(), log_copies)};
  }
};

}  // namespace

void launch_tasks(const PairTasks& tasks, const HistogramSink& sink, TaskQueue queue, Stream stream) {
  const SharedTable table(sink, useful_warps(tasks, sink, kWarps));
  launch_blocks(histogram_kernel, table.needs, {tasks, sink, queue, table.log_copies}, stream);
}

void bin_partners(const PairTasks& tasks, const Partners& partners, const HistogramSink& sink,
                  Stream stream) {
  PairTasks whole = tasks;
  whole.part_level = tasks.columns.height;
  const SharedTable table(sink, useful_warps(whole, sink, kWarps));
  const int64_t count = whole.count();
  in_queued_steps(
      count, {count, count}, [](double) {}, stream,
      [&](const TaskQueue& queue) {
        launch_blocks(partners_kernel, table.needs, {whole, {sink, partners}, queue, table.log_copies},
                      stream);
      });
}

void bin_near_pairs(const NearPairs& near, const HistogramSink& sink, const Share& report, Stream stream) {
  if (near.tasks.prune) note(watched_paths(), Path::tree);
  const NearWalk walk(near, {0, near.tasks.rows.count});
  const SharedTable table(sink, kWarps);
  in_queued_steps(walk.count(), walk.steps(), report, stream, [&](const TaskQueue& queue) {
    launch_for_queue(near_kernel, table.needs, {walk, sink, queue, table.log_copies}, stream);
  });
}

}  // namespace onefold::cuda
