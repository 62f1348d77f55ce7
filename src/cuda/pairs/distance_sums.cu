// Exact sums of float32 Euclidean distances in up to three dimensions, with nothing stored.
#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;

using Arguments = TaskArguments<DistanceSums>;
using F = Euclidean<ScalarLanes<float>>;

// Positive float32 terms in a double. All are multiples of the least one's last place, so the sum is exact
// while it is below 2^29 times that term.
struct ShortSum {
  double sum = 0;
  float least = infinity<float>();

  __device__ void add(double more, float its_least) {
    sum += more;
    least = fminf(least, its_least);
  }
  __device__ bool is_exact() const { return sum < least * 0x1p29; }
};

__device__ __noinline__ void deposit(const DistanceSums& sums, uint32_t index, double term) {
  sums.sum.add(sums.tally, (index - sums.first_index) % sums.count * sums.sum.words(), term);
}

// `part` is exact.
__device__ void keep(const DistanceSums& sums, uint32_t index, ShortSum& held, ShortSum part) {
  ShortSum both = held;
  both.add(part.sum, part.least);
  if (!both.is_exact()) deposit(sums, index, held.sum);
  held = both.is_exact() ? both : part;
}

// The points were float32 or narrower.
__device__ float4 point_at(const PointTree& tree, int64_t position) {
  const Place point = tree.coordinates(position);
  return make_float4(point.at[0], point.at[1], point.at[2], 0);
}

// For a leaf with padding, a diagonal, duplicates or very unequal distances.
__device__ __noinline__ ShortSum add_singly(const Arguments& arguments, LaneRow row, int64_t first,
                                            ShortSum held) {
  const PairTasks& walk = arguments.walk;
  const float4 a = point_at(walk.rows, row.position);
  for (int64_t column = first; column < first + kLeaf; ++column) {
    const uint32_t index = walk.columns.indices[column];
    if (index == kNoIndex || !walk.allows(walk.key(row.position, row.index), walk.key(column, index)))
      continue;
    const float4 b = point_at(walk.columns, column);
    const float points[2][kAxes] = {{a.x, a.y, a.z}, {b.x, b.y, b.z}};
    const float term =
        distance<Euclidean, float>(walk.metric.in_float, {points[0], 1, kAxes}, {points[1], 1, kAxes});
    if (term > 0) keep(arguments.sink, row.index, held, {term, term});
  }
  return held;
}

__global__ void __launch_bounds__(kWarps* kWarp, 2) sums_kernel(const __grid_constant__ Arguments arguments) {
  const PairTasks& walk = arguments.walk;
  float4* staged = dynamic_shared<float4>() + (warp_id() * kLeaf);
  for (Task task{}; next_task(walk, arguments.queue, task);) {
    float4 rows[kRowsInLane];
    uint32_t indices[kRowsInLane];
    ShortSum held[kRowsInLane];
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      const LaneRow row(walk.rows, task, r);
      indices[r] = row.index;
      rows[r] = row.real() ? point_at(walk.rows, row.position) : float4{};
    }
    walk.each_leaf<false>(
        task, [](const Bounds&) { return true; },
        [&](int64_t leaf) {
          const int64_t first = walk.columns.first_position(task.frame, leaf);
          __syncwarp();
          staged[lane_id()] = point_at(walk.columns, first + lane_id());
          __syncwarp();
          ShortSum parts[kRowsInLane];
#pragma unroll 4
          for (int c = 0; c < kLeaf; ++c) {
            const float4 b = staged[c];
#pragma unroll
            for (int r = 0; r < kRowsInLane; ++r) {
              float square = 0;
              F::step(walk.metric.in_float, square, 0, 0, rows[r].x, b.x);
              F::step(walk.metric.in_float, square, 0, 1, rows[r].y, b.y);
              F::step(walk.metric.in_float, square, 0, 2, rows[r].z, b.z);
              const float term = F::plain_root(square);  // for 0, a NaN that fails is_exact()
              parts[r].add(term, term);
            }
          }
          const bool whole = walk.allows_all(task, leaf) && (leaf + 1) << kLogLeaf <= walk.columns.count;
#pragma unroll
          for (int r = 0; r < kRowsInLane; ++r) {
            if (indices[r] == kNoIndex) continue;
            if (whole && parts[r].is_exact() && parts[r].least > power_of_two<float>(F::kLeastPlain / 2)) {
              keep(arguments.sink, indices[r], held[r], parts[r]);
            } else {
              held[r] = add_singly(arguments, LaneRow(walk.rows, task, r), first, held[r]);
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

void launch_tasks(const PairTasks& walk, const DistanceSums& sums, TaskQueue queue) {
  launch_tasks(sums_kernel, {kWarps, 0, kLeaf * sizeof(float4)}, {walk, sums, queue, -1});
}

}  // namespace onefold::cuda
