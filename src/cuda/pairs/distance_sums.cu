// Exact sums of float32 Euclidean distances in up to three dimensions, with nothing stored.
#include "cuda/pairs/tasks.cuh"
#include "onefold/exact/plain_sum.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;

using Arguments = TaskArguments<DistanceSums>;
using F = Euclidean<ScalarLanes<float>>;

__device__ __noinline__ void deposit(const DistanceSums& sums, uint32_t index, double term) {
  sums.sum.add(sums.tally, (index - sums.first_index) % sums.count * sums.sum.words(), term);
}

// `part` is exact.
__device__ void keep(const DistanceSums& sums, uint32_t index, PositiveSum& held, PositiveSum part) {
  PositiveSum both = held;
  both.merge(part);
  if (!both.is_exact()) deposit(sums, index, held.sum);
  held = both.is_exact() ? both : part;
}

// The points were float32 or narrower.
__device__ float4 narrow_point(const PointTree& tree, int64_t position) {
  const Place point = tree.coordinates(position);
  return make_float4(point.at[0], point.at[1], point.at[2], 0);
}

// For a leaf with padding, a diagonal, duplicates or very unequal distances.
__device__ __noinline__ PositiveSum add_singly(const Arguments& arguments, LaneRow row, int64_t first,
                                               PositiveSum held) {
  const PairTasks& tasks = arguments.tasks;
  const float4 a = narrow_point(tasks.rows, row.position);
  for (int64_t column = first; column < first + kLeaf; ++column) {
    const uint32_t index = tasks.columns.indices[column];
    if (index == kNoIndex || !tasks.allows(tasks.key(row.position, row.index), tasks.key(column, index)))
      continue;
    const float4 b = narrow_point(tasks.columns, column);
    const float points[2][kAxes] = {{a.x, a.y, a.z}, {b.x, b.y, b.z}};
    const float term =
        distance<Euclidean, float>(tasks.metric.in_float, {points[0], 1, kAxes}, {points[1], 1, kAxes});
    if (term > 0) keep(arguments.sink, row.index, held, {term, {term}});
  }
  return held;
}

__global__ void __launch_bounds__(kWarps* kWarp, 2) sums_kernel(const __grid_constant__ Arguments arguments) {
  const PairTasks& tasks = arguments.tasks;
  float4* staged = dynamic_shared<float4>() + (warp_id() * kLeaf);
  for (Task task{}; next_task(tasks, arguments.queue, task);) {
    float4 rows[kRowsInLane];
    uint32_t indices[kRowsInLane];
    PositiveSum held[kRowsInLane];
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      const LaneRow row(tasks.rows, task, r);
      indices[r] = row.index;
      rows[r] = row.real() ? narrow_point(tasks.rows, row.position) : float4{};
    }
    tasks.each_leaf(
        task, [](const Bounds&) { return true; },
        [&](int64_t leaf) {
          const int64_t first = tasks.columns.first_position(task.frame, leaf);
          __syncwarp();
          staged[lane_id()] = narrow_point(tasks.columns, first + lane_id());
          __syncwarp();
          PositiveSum parts[kRowsInLane];
#pragma unroll 4
          for (int c = 0; c < kLeaf; ++c) {
            const float4 b = staged[c];
#pragma unroll
            for (int r = 0; r < kRowsInLane; ++r) {
              float square = 0;
              F::step(tasks.metric.in_float, square, 0, 0, rows[r].x, b.x);
              F::step(tasks.metric.in_float, square, 0, 1, rows[r].y, b.y);
              F::step(tasks.metric.in_float, square, 0, 2, rows[r].z, b.z);
              const float term = F::unchecked_root(square);  // for 0, a NaN that fails is_exact()
              parts[r].add(bit_cast<uint32_t>(term));
            }
          }
          const bool whole = tasks.allows_all(task, leaf) && (leaf + 1) << kLogLeaf <= tasks.columns.count;
#pragma unroll
          for (int r = 0; r < kRowsInLane; ++r) {
            if (indices[r] == kNoIndex) continue;
            if (whole && parts[r].is_exact() &&
                parts[r].range.least > power_of_two<float>(F::kLeastInRange / 2)) {
              keep(arguments.sink, indices[r], held[r], parts[r]);
            } else {
              held[r] = add_singly(arguments, LaneRow(tasks.rows, task, r), first, held[r]);
            }
          }
        });
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      if (held[r].sum > 0) deposit(arguments.sink, indices[r], held[r].sum);
    }
  }
}

}  // namespace

void launch_tasks(const PairTasks& tasks, const DistanceSums& sums, TaskQueue queue, Stream stream) {
  launch_for_queue(sums_kernel, {kWarps, 0, kLeaf * sizeof(float4)}, {tasks, sums, queue}, stream);
}

}  // namespace onefold::cuda
