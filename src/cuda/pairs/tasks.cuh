// What the kernels that run tasks share: a warp takes one task at a time, and a lane holds a row.
#pragma once

#include "cuda/pairs/task_kernels.hpp"
#include "onefold/exact/warp.cuh"

namespace onefold::cuda {

using namespace detail;

template <class Sink>
struct TaskArguments {
  PairTasks tasks;
  Sink sink;
  TaskQueue queue;
};

// The number of the warp's next task, or -1 when there are no more.
__device__ inline int64_t next_number(const TaskQueue& queue, int step = 1) {
  const unsigned long long taken = lane_id() == 0 ? atomicAdd(queue.taken, 1) : 0;
  const int64_t number = queue.range.first + (static_cast<int64_t>(__shfl_sync(kAllLanes, taken, 0)) * step);
  return number < queue.range.end ? number : -1;
}

__device__ inline bool next_task(const PairTasks& tasks, const TaskQueue& queue, Task& task, int step = 1) {
  const int64_t number = next_number(queue, step);
  if (number < 0) return false;
  task = tasks.task(number);
  return true;
}

// Packed::at() for a tree's points, in 32-bit steps.
__device__ inline const double* first_coordinate(const Packed& points, uint32_t position) {
  return static_cast<const double*>(points.data) + (position % kLeaf) +
         (uint64_t{position / kLeaf} * static_cast<uint32_t>(points.dimensions * kLeaf));
}

// A lane's row in leaf `r` of a tile, which may lie past the last leaf.
struct LaneRow {
  int64_t position;
  uint32_t index;

  __device__ LaneRow(const PointTree& rows, const Task& task, int r)
      : position(rows.first_position(task.frame, task.leaf + r) + lane_id()),
        index(task.leaf + r < rows.leaves ? rows.indices[position] : kNoIndex) {}

  __device__ bool real() const { return index != kNoIndex; }
};

// Whether any row of a tile of kRowsInLane leaves may be within `radius` of the node.
__device__ inline bool is_near_tile(const PairTasks& tasks, const Task& task, const Bounds& bounds,
                                    double radius) {
  const double reach = tasks.space.reach(radius);
#pragma unroll 1
  for (int r = 0; r < kRowsInLane; ++r) {
    const LaneRow row(tasks.rows, task, r);
    if (__any_sync(kAllLanes,
                   row.real() && tasks.space.gap_square(bounds, tasks.rows.place(row.position).at) <= reach))
      return true;
  }
  return false;
}

// A bit for each column of the leaf that the lane's row pairs with.
__device__ inline uint32_t allowed_columns(const PairTasks& tasks, const Task& task, int64_t leaf,
                                           uint32_t row_key, uint32_t column_key) {
  if (tasks.allows_all(task, leaf)) return UINT32_MAX;
  uint32_t allowed = 0;
  for (int c = 0; c < kLeaf; ++c)
    allowed |= tasks.allows(row_key, __shfl_sync(kAllLanes, column_key, c)) ? 1U << c : 0;
  return allowed;
}

// PairTasks::allows() for one row, as the `count` keys from `first` on that it does not allow.
struct BarredColumns {
  uint32_t first;
  uint32_t count;

  __device__ BarredColumns(Pairing pairing, uint32_t row_key)
      : first(pairing == Pairing::others ? row_key : 0),
        count(pairing == Pairing::all ? 0 : row_key + 1 - first) {}

  // Padding is barred too.
  __device__ bool has(uint32_t index, uint32_t key) const {
    return (key - first < count) | (index == kNoIndex);
  }
  __device__ bool has(uint32_t index) const { return has(index, index); }
};

// For a kernel whose warps take tasks from `arguments.queue`: no more blocks than run at once.
template <class Arguments>
void launch_for_queue(void (*kernel)(Arguments), const BlockNeeds& needs, const Arguments& arguments,
                      Stream stream) {
  const Residency full = residency_of(reinterpret_cast<const void*>(kernel), needs);
  const int64_t count = arguments.queue.range.end - arguments.queue.range.first;
  launch(reinterpret_cast<const void*>(kernel), lesser<int64_t>(count, full.blocks), full.warps, needs,
         &arguments, stream);
}

// Calls `launch(queue)` for each step, and waits for it.
template <class Launch>
void in_queued_steps(int64_t tasks, StepSizes sizes, const Share& report, Stream stream, Launch launch) {
  const TaskCounter counter(stream);
  in_steps(tasks, sizes, report, [&](TaskRange range) {
    launch(counter.start(range));
    check(cudaStreamSynchronize(stream), "pairs");
  });
}

}  // namespace onefold::cuda
