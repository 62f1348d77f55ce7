// Searches of any metric in float64, where few of the pairs measured matter.
#include "cuda/pairs/measure.cuh"

namespace onefold::cuda {
namespace {

template <class Sink>
__device__ void run_task(const PairTasks& walk, const Task& task, const Sink& sink) {
  const LaneRow row(walk.rows, task, 0);
  const double* point = walk.rows.points.at<double>(row.position);
  const uint32_t key = walk.key(row.position, row.index);
  typename Sink::Row state{};
  if (row.real()) state = sink.open(task, row.position, row.index);
  const auto near = [&](const Bounds& bounds) {
    bool needed = row.real() && walk.space.gap_square(bounds, walk.rows.place(row.position).at) <=
                                    walk.space.reach(sink.radius(state));
    if constexpr (Sink::kNearFirst) {
      needed = needed && bounds.least_index < sink.index_limit(state) &&
               !(walk.splits_copies(bounds) && walk.sibling_suffices(bounds, row.index, sink.k));
    }
    return __any_sync(kAllLanes, needed) != 0;
  };
  walk.each_leaf<Sink::kNearFirst>(task, near, [&](int64_t leaf) {
    const int64_t first = walk.columns.first_position(task.frame, leaf);
    const int count = static_cast<int>(lesser<int64_t>(walk.columns.count - (leaf << kLogLeaf), kLeaf));
#pragma unroll 1
    for (int from = 0; from < count; from += kColumns) {
      const Distances found = measure(walk, point, walk.columns.points.at<double>(first) + from);
      uint32_t chosen = 0;
#pragma unroll
      for (int c = 0; c < kColumns; ++c) chosen |= found.to[c] > sink.radius(state) ? 0 : 1U << c;
      // Each lane goes through its own few, which takes far fewer turns than going through the columns.
      for (chosen &= row.real() ? (1U << lesser(count - from, kColumns)) - 1 : 0; chosen != 0;
           chosen &= chosen - 1) {
        const int c = __ffs(static_cast<int>(chosen)) - 1;
        const int64_t column = first + from + c;
        const uint32_t index = walk.columns.indices[column];
        if (!walk.allows(key, walk.key(column, index))) continue;
        double distance = found.to[0];
#pragma unroll
        for (int other = 1; other < kColumns; ++other) distance = c == other ? found.to[other] : distance;
        if (is_nan(distance)) distance = measure_with_care(walk, row.position, column);
        if (distance <= sink.radius(state)) sink.take(state, index, distance);
      }
      __syncwarp();
    }
  });
  if (row.real()) sink.close(state);
}

constexpr int kWarps = 8;

template <class Sink>
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    tasks_kernel(const __grid_constant__ TaskArguments<Sink> arguments) {
  for (Task task{}; next_task(arguments.walk, arguments.queue, task);)
    run_task(arguments.walk, task, arguments.sink);
}

struct FinishArguments {
  PointTree rows;
  NearestSink sink;
  NearestOutput out;
};

__global__ void finish_kernel(const FinishArguments arguments) {
  const int64_t position = thread_number();
  if (position < arguments.rows.count)
    arguments.sink.finish(position, arguments.rows.indices[position], arguments.out);
}

}  // namespace

void launch_tasks(const PairTasks& walk, const HitSink& sink, TaskQueue queue) {
  launch_tasks(tasks_kernel<HitSink>, {kWarps}, {walk, sink, queue, -1});
}

void launch_tasks(const PairTasks& walk, const NearestSink& sink, TaskQueue queue) {
  launch_tasks(tasks_kernel<NearestSink>, {kWarps}, {walk, sink, queue, -1});
}

void launch_finish_nearest(const PointTree& rows, const NearestSink& sink, const NearestOutput& out) {
  launch_over(finish_kernel, rows.count, {rows, sink, out});
}

}  // namespace onefold::cuda
