// What the kernels that run tasks share: a warp takes one task at a time, and a lane holds a row.
#pragma once

#include "cuda/pairs/task_kernels.hpp"
#include "cuda/runtime/launch.hpp"
#include "cuda/runtime/runtime.hpp"
#include "onefold/exact/warp.cuh"

namespace onefold::cuda {

using namespace detail;

template <class Sink>
struct TaskArguments {
  PairTasks tasks;
  Sink sink;
  TaskQueue queue;
  int log_copies;  // of the sink's table in shared memory; -1 for none
};

__device__ inline bool next_task(const PairTasks& tasks, const TaskQueue& queue, Task& task) {
  const unsigned long long taken = lane_id() == 0 ? atomicAdd(queue.taken, 1) : 0;
  const int64_t number = queue.range.first + static_cast<int64_t>(__shfl_sync(kAllLanes, taken, 0));
  if (number >= queue.range.end) return false;
  task = tasks.task(number);
  return true;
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

__device__ inline int64_t thread_number() { return (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; }

// A thread for each of `count` items.
template <class Arguments>
void launch_over(void (*kernel)(Arguments), int64_t count, const Arguments& arguments, Stream stream,
                 int warps = 8) {
  launch(reinterpret_cast<const void*>(kernel), divide_up<int64_t>(count, warps * kWarp), warps, {warps},
         &arguments, stream);
}

// No more blocks than run at once.
template <class Sink>
void launch_tasks(void (*kernel)(TaskArguments<Sink>), const BlockNeeds& needs,
                  const TaskArguments<Sink>& arguments, Stream stream) {
  const Residency full = residency_of(reinterpret_cast<const void*>(kernel), needs);
  const int64_t count = arguments.queue.range.end - arguments.queue.range.first;
  launch(reinterpret_cast<const void*>(kernel), lesser<int64_t>(count, full.blocks), full.warps, needs,
         &arguments, stream);
}

inline int shared_bytes_in_block() {
  int bytes = 0;
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, current_device()), "pairs");
  return bytes;
}

// With a copy for each lane, no two lanes of a warp meet in a word or in a bank. -1 if not even one fits.
inline int log_copies_within(int64_t words, int bytes) {
  int log_copies = 5;
  while (log_copies >= 0 && (4 * words << log_copies) > bytes) --log_copies;
  return log_copies;
}

// Rounded up, since the residency of each size is remembered.
inline int table_bytes(int64_t words, int log_copies) {
  return log_copies < 0 ? 0 : static_cast<int>(divide_up<int64_t>(4 * words << log_copies, 1024) * 1024);
}

}  // namespace onefold::cuda
