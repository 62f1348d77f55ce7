// Searches that measure every pair, by any metric in float64. Few of those pairs matter.
#include "cuda/pairs/measure.cuh"

namespace onefold::cuda {
namespace {

template <class Sink>
__device__ void run_task(const PairTasks& tasks, const Task& task, const Sink& sink) {
  const LaneRow row(tasks.rows, task, 0);
  const double* point = tasks.rows.points.at<double>(row.position);
  const uint32_t key = tasks.key(row.position, row.index);
  typename Sink::Row state{};
  if (row.real()) state = sink.open(task, row.position, row.index);
  const auto near = [](const Bounds&) { return true; };
  tasks.each_leaf(task, near, [&](int64_t leaf) {
    const int64_t first = tasks.columns.first_position(task.frame, leaf);
    const int count = static_cast<int>(lesser<int64_t>(tasks.columns.count - (leaf << kLogLeaf), kLeaf));
#pragma unroll 1
    for (int from = 0; from < count; from += kColumns) {
      const Distances found = measure(tasks, point, tasks.columns.points.at<double>(first) + from);
      uint32_t chosen = 0;
#pragma unroll
      for (int c = 0; c < kColumns; ++c) chosen |= found.to[c] > sink.radius(state) ? 0 : 1U << c;
      // Each lane goes through its own few, which takes far fewer turns than going through the columns.
      for (const int c : SetBits{row.real() ? chosen & ((1U << lesser(count - from, kColumns)) - 1) : 0}) {
        const int64_t column = first + from + c;
        const uint32_t index = tasks.columns.indices[column];
        if (!tasks.allows(key, tasks.key(column, index))) continue;
        double distance = found.to[0];
#pragma unroll
        for (int other = 1; other < kColumns; ++other) distance = c == other ? found.to[other] : distance;
        if (is_nan(distance)) distance = measure_with_care(tasks, row.position, column);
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
  for (Task task{}; next_task(arguments.tasks, arguments.queue, task);)
    run_task(arguments.tasks, task, arguments.sink);
}

struct FinishArguments {
  PointTree rows;
  NearestSink sink;
  NearestOutput out;
};

__global__ void finish_kernel(const FinishArguments arguments) {
  const int64_t position = thread_in_grid();
  if (position < arguments.rows.count)
    arguments.sink.finish(position, arguments.rows.indices[position], arguments.out);
}

}  // namespace

void launch_tasks(const PairTasks& tasks, const HitSink& sink, TaskQueue queue, Stream stream) {
  launch_for_queue(tasks_kernel<HitSink>, {kWarps}, {tasks, sink, queue}, stream);
}

void launch_tasks(const PairTasks& tasks, const NearestSink& sink, TaskQueue queue, Stream stream) {
  launch_for_queue(tasks_kernel<NearestSink>, {kWarps}, {tasks, sink, queue}, stream);
}

void launch_finish_nearest(const PointTree& rows, const NearestSink& sink, const NearestOutput& out,
                           Stream stream) {
  launch_for_each(finish_kernel, rows.count, {rows, sink, out}, stream);
}

}  // namespace onefold::cuda
