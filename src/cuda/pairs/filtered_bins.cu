// A histogram through the float32 filter. Every pair is counted at once in the cell that float32 gives, with
// no branch; the few in doubt are noted in a mask, and moved afterwards.
#include <cfloat>

#include "cuda/pairs/approximate_root.cuh"
#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 24;  // on an H100, 16 are 6% slower, and 32 spill in a periodic box
constexpr int kStagedBytes = kLeaf * sizeof(float4);

// A cell is read as signed, since a pair may be moved out of it after it was drained. So all of a block's
// warps may count 2^31 pairs between one warp's drains.
constexpr int kLeavesBetweenDrains = (1 << 30) / (kWarps * kRowsInLane * kLeaf * kLeaf);

struct FilterLanes : ScalarLanes<float> {
  __device__ static float least(float a, float b) { return fminf(a, b); }
  __device__ static float at_most_one(float x) { return __saturatef(x); }
  __device__ static float sqrt(float x) { return approximate_root(x); }
};

using Arguments = TaskArguments<BinFilter>;

// Each thread of those given takes whole bins.
__device__ __noinline__ void drain(const Arguments& arguments, int thread, int threads) {
  const BinFilter& filter = arguments.sink;
  const int copies = 1 << arguments.log_copies;
  for (int bin = thread; bin < filter.exact.find.bins; bin += threads) {
    int* cell = dynamic_shared<int>() + ((filter.first_cell + bin) * copies);
    long long count = 0;
    for (int copy = 0; copy < copies; ++copy) count += atomicExch(cell + ((copy + bin) & (copies - 1)), 0);
    if (count != 0) atomicAdd(reinterpret_cast<unsigned long long*>(filter.exact.tally.words) + bin, count);
  }
}

template <bool kPeriodic>
class FilteredTask {
  using F = FilterLanes;

 public:
  __device__ FilteredTask(const Arguments& arguments, const Task& task, float4* staged)
      : arguments_(arguments),
        walk_(arguments.tasks),
        task_(task),
        staged_(staged),
        tile_(arguments.sink, walk_, prepare_origin()) {
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      const LaneRow row(walk_.rows, task, r);
      keys_[r] = walk_.key(row.position, row.index);
#pragma unroll
      for (int k = 0; k < kAxes; ++k) {
        rows_[r][k] = row.real() && !tile_.blind()
                          ? static_cast<float>(offset(walk_.rows, row.position, k) * tile_.scale())
                          : -infinity<float>();
      }
    }
    const auto table = static_cast<uint32_t>(__cvta_generic_to_shared(dynamic_shared<int>()));
    cell_bytes_ = 4 << arguments.log_copies;
    address_ = table + (4 * lane_id() % cell_bytes_) - (tile_.base() * cell_bytes_);
  }

  __device__ void count_leaf(int64_t leaf) {
    const int64_t first = walk_.columns.first_position(task_.frame, leaf);
    stage(first + lane_id());
    uint32_t doubts[kRowsInLane] = {};
    if (walk_.allows_all(task_, leaf)) {
      count_staged<false>(doubts);
    } else {
      count_staged<true>(doubts);
    }
    for (uint32_t& doubt : doubts) doubt |= tile_.blind() ? UINT32_MAX : 0;
    while ((doubts[0] | doubts[1] | doubts[2] | doubts[3]) != 0) settle_one(doubts, first);
    __syncwarp();
  }

 private:
  __device__ double offset(const PointTree& tree, int64_t position, int axis) const {
    if (axis >= tree.points.dimensions) return 0;
    const double coordinate = __ldg(tree.points.at<double>(position) + (axis * kLeaf));
    return BinFilter::offset_of<ScalarLanes<double>, kPeriodic>(walk_, axis, coordinate, origin_[axis]);
  }

  // Returns the tile's radius.
  __device__ double prepare_origin() {
    const Point<double> first =
        walk_.rows.points.point<double>(walk_.rows.first_position(task_.frame, task_.leaf));
#pragma unroll
    for (int k = 0; k < kAxes; ++k) origin_[k] = k < first.size() ? first[k] : 0;
    double square = 0;
#pragma unroll 1
    for (int r = 0; r < kRowsInLane; ++r) {
      const LaneRow row(walk_.rows, task_, r);
      double sum = 0;
#pragma unroll
      for (int k = 0; k < kAxes; ++k)
        sum += row.real() ? offset(walk_.rows, row.position, k) * offset(walk_.rows, row.position, k) : 0;
      square = greater(square, sum);
    }
    for (int step = kWarp / 2; step > 0; step /= 2)
      square = greater(square, __shfl_xor_sync(kAllLanes, square, step));
    return sqrt(square);
  }

  // Padding goes to infinity, the other way from a row's, and no real column goes that way: no NaN arises.
  __device__ void stage(int64_t position) const {
    const uint32_t index = walk_.columns.indices[position];
    float at[kAxes];
#pragma unroll
    for (int k = 0; k < kAxes; ++k)
      at[k] = fmaxf(static_cast<float>(offset(walk_.columns, position, k) * tile_.scale()), -FLT_MAX);
    staged_[lane_id()] = {index == kNoIndex ? infinity<float>() : at[0], at[1], at[2],
                          __uint_as_float(walk_.key(position, index))};
    __syncwarp();
  }

  __device__ float measure(const float (&row)[kAxes], float4 column) const {
    return tile_.measure<F, kPeriodic>(row, {column.x, column.y, column.z});
  }

  template <int kChange>
  __device__ void change(uint32_t code) const {
    // Unsigned, since the GPU then merges the lanes that add 1 to one word.
    asm volatile("red.shared.add.u32 [%0], %1;" ::"r"((code * cell_bytes_) + address_), "n"(kChange));
  }

  // Column c leaves its doubt in bit 31 - c. Only i < j is ever asked of a histogram.
  template <bool kMasked>
  __device__ void count_staged(uint32_t (&doubts)[kRowsInLane]) const {
    constexpr int kUnroll = kMasked ? 2 : 8;
#pragma unroll kUnroll
    for (int c = 0; c < kLeaf; ++c) {
      const float4 column = staged_[c];
#pragma unroll
      for (int r = 0; r < kRowsInLane; ++r) {
        const float measured =
            kMasked && keys_[r] >= __float_as_uint(column.w) ? 1 : measure(rows_[r], column);
        const uint32_t code = tile_.high_code<F>(measured);
        change<1>(code);
        doubts[r] = __funnelshift_l(tile_.low_code<F>(measured) - code, doubts[r], 1);
      }
    }
  }

  __device__ void settle_one(uint32_t (&doubts)[kRowsInLane], int64_t first) const {
    int chosen = 0;
    uint32_t doubt = 0;
    float point[kAxes] = {};
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      if (doubt != 0) continue;
      chosen = r;
      doubt = doubts[r];
      doubts[r] &= doubt - 1;
      for (int k = 0; k < kAxes; ++k) point[k] = rows_[r][k];
    }
    const int c = kLeaf - __ffs(static_cast<int>(doubt));
    const float4 column = staged_[c];
    if (tile_.blind()) {
      const LaneRow row(walk_.rows, task_, chosen);
      if (!row.real() || walk_.columns.indices[first + c] == kNoIndex) return;
      if (!walk_.allows(walk_.key(row.position, row.index), __float_as_uint(column.w))) return;
    }
    change<-1>(tile_.high_code<F>(measure(point, column)));
    const int64_t position = walk_.rows.first_position(task_.frame, task_.leaf + chosen) + lane_id();
    change<1>(tile_.base() + arguments_.sink.settle<kPeriodic>(walk_, position, first + c));
  }

  const Arguments& arguments_;
  const PairTasks& walk_;
  const Task& task_;
  float4* staged_;
  double origin_[kAxes];
  TileFilter tile_;
  float rows_[kRowsInLane][kAxes];
  uint32_t keys_[kRowsInLane];
  uint32_t cell_bytes_;
  uint32_t address_;  // of this lane's copy of the cell whose code is 0
};

template <bool kPeriodic>
__global__ void __launch_bounds__(kWarps* kWarp, 1)
    filtered_kernel(const __grid_constant__ Arguments arguments) {
  const PairTasks& tasks = arguments.tasks;
  const int words = divide_up(arguments.sink.cells() << arguments.log_copies, 4) * 4;
  for (int k = threadIdx.x; k < words; k += blockDim.x) dynamic_shared<int>()[k] = 0;
  __syncthreads();
  float4* staged = dynamic_shared<float4>() + (words / 4) + (warp_id() * kLeaf);
  int leaves = 0;
  for (Task task{}; next_task(tasks, arguments.queue, task);) {
    const auto near = [&](const Bounds& bounds) {
      const double reach = tasks.space.reach(arguments.sink.exact.find.high);
#pragma unroll 1
      for (int r = 0; r < kRowsInLane; ++r) {
        const LaneRow row(tasks.rows, task, r);
        if (__any_sync(kAllLanes, row.real() && tasks.space.gap_square(
                                                    bounds, tasks.rows.place(row.position).at) <= reach))
          return true;
      }
      return false;
    };
    if (!tasks.has_work(task, near)) continue;
    FilteredTask<kPeriodic> filtered(arguments, task, staged);
    tasks.each_leaf<false>(task, near, [&](int64_t leaf) {
      filtered.count_leaf(leaf);
      if (++leaves % kLeavesBetweenDrains == 0) drain(arguments, lane_id(), kWarp);
    });
  }
  __syncthreads();
  drain(arguments, threadIdx.x, blockDim.x);
}

int room_for_table() { return (shared_bytes_in_block() - (kWarps * kStagedBytes)) / 1024 * 1024; }

}  // namespace

int most_filter_cells() { return room_for_table() / 4; }

void launch_tasks(const PairTasks& tasks, const BinFilter& filter, TaskQueue queue, Stream stream) {
  const int log_copies = log_copies_within(filter.cells(), room_for_table());
  launch_tasks(filter.periodic ? filtered_kernel<true> : filtered_kernel<false>,
               {kWarps, table_bytes(filter.cells(), log_copies), kStagedBytes},
               {tasks, filter, queue, log_copies}, stream);
}

}  // namespace onefold::cuda
