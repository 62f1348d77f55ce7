// The sum of a kernel that makes no choices, in open space with no cutoff: every lane takes every column.
#include "cuda/pairs/term_table.cuh"
#include "pairs/kernels/kernels.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;

struct Arguments {
  NearWalk walk;
  double inverse_width;
  TermTable table;
  TaskQueue queue;
};

// decay()'s steps, without the conversions that a GPU does slowly.
template <class R>
struct DecayLanes : ScalarLanes<R> {
  static constexpr int kFractionBits = FloatLayout<R>::kFractionBits;
  static constexpr int kLift = sizeof(R) == 4 ? 64 : 512;  // keeps each power that decay() asks for normal

  // Adding it leaves the nearest whole number, plus kLift, in the last bits.
  __device__ static R shift() { return (R{1.5} * power_of_two<R>(kFractionBits)) + kLift; }

  __device__ static R least(R a, R b) { return fmin(a, b); }
  __device__ static R rint(R x) { return (x + shift()) - shift(); }
  __device__ static R scale(R x, R whole) {
    return bit_cast<R>(bit_cast<BitsOf<R>>(x) + (bit_cast<BitsOf<R>>(whole + shift()) << kFractionBits)) *
           power_of_two<R>(-kLift);
  }
};

// Points of float32 were no wider as given, and their difference rounds once as it does through float64.
template <class R>
struct alignas(16) LanePoint {
  R at[kAxes];
  uint32_t key;  // kNoIndex for padding
  double weight;

  __device__ static LanePoint of(const NearPairs& near, int side, int64_t position, uint32_t index) {
    if (index == kNoIndex) return {{}, kNoIndex, 0};
    const Place point = (side == 0 ? near.tasks.rows : near.tasks.columns).coordinates(position);
    return {{static_cast<R>(point.at[0]), static_cast<R>(point.at[1]), static_cast<R>(point.at[2])},
            near.tasks.key(position, index),
            near.weights[0] != nullptr ? near.weights[side][index] : 1};
  }
};

// A row's terms from one leaf. An addition loses 2^-53 of the sum of their sizes, and with the error kept,
// 2^-53 of the errors so far. Without weights no term is negative, and one double nearly always settles a
// float32.
template <class R, bool kRough>
struct LeafSum {
  double high = 0;
  double low = 0;
  R size = 0;

  __device__ void add(R term) {
    if constexpr (kRough) {
      high += term;
    } else {
      low += add_with_error(high, double{term});
      size += fabs(term);
    }
  }

  __device__ Estimate estimate() const {
    return {high, low, kRough ? high * (kLeaf * 0x1p-53) : size * (kLeaf * kLeaf * 0x1p-106)};
  }
};

template <template <class> class Kernel, class R, bool kRough, bool kMasked>
__device__ void add_leaf(const Arguments& arguments, const LanePoint<R> (&rows)[kRowsInLane],
                         const LanePoint<R>* columns, Estimate (&sums)[kRowsInLane]) {
  using L = DecayLanes<R>;
  const auto inverse_width = static_cast<R>(arguments.inverse_width);
  LeafSum<R, kRough> parts[kRowsInLane];
  constexpr int kUnroll = kRough ? 4 : 1;
#pragma unroll kUnroll
  for (int c = 0; c < kLeaf; ++c) {
    const LanePoint<R> column = columns[c];
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      R square = 0;
#pragma unroll
      for (int k = 0; k < kAxes; ++k) {
        const R scaled = KernelTerms<L>::in_widths(rows[r].at[k] - column.at[k], inverse_width);
        square = L::fma(scaled, scaled, square);
      }
      R term = Kernel<L>::at(square).value;
      if constexpr (!kRough) term *= static_cast<R>(rows[r].weight * column.weight);
      const bool counts =
          (column.key != kNoIndex) & arguments.walk.near.tasks.allows(rows[r].key, column.key);
      parts[r].add(!kMasked || counts ? term : 0);
    }
  }
#pragma unroll
  for (int r = 0; r < kRowsInLane; ++r) sums[r].merge(parts[r].estimate());
}

template <template <class> class Kernel, class R, bool kRough>
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    leaves_kernel(const __grid_constant__ Arguments arguments) {
  const NearPairs& near = arguments.walk.near;
  const PairTasks& tasks = near.tasks;
  __shared__ LanePoint<R> staged[kWarps][kLeaf];
  for (int64_t number; (number = next_number(arguments.queue)) >= 0;) {
    const Task task = arguments.walk.task(number).task;
    const auto is_near = [&](const Bounds& bounds) { return is_near_tile(tasks, task, bounds, near.radius); };
    if (!tasks.has_work(task, is_near)) continue;
    LanePoint<R> rows[kRowsInLane];
    Estimate sums[kRowsInLane];
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      const LaneRow row(tasks.rows, task, r);
      rows[r] = LanePoint<R>::of(near, 0, row.position, row.index);
    }
    tasks.each_leaf(task, is_near, [&](int64_t leaf) {
      const int64_t position = tasks.columns.first_position(task.frame, leaf) + lane_id();
      __syncwarp();
      staged[warp_id()][lane_id()] = LanePoint<R>::of(near, 1, position, tasks.columns.indices[position]);
      __syncwarp();
      if (tasks.allows_all(task, leaf) && (leaf + 1) << kLogLeaf <= tasks.columns.count) {
        add_leaf<Kernel, R, kRough, false>(arguments, rows, staged[warp_id()], sums);
      } else {
        add_leaf<Kernel, R, kRough, true>(arguments, rows, staged[warp_id()], sums);
      }
    });
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      if (rows[r].key != kNoIndex) arguments.table.merge(0, LaneRow(tasks.rows, task, r).position, sums[r]);
    }
  }
}

using LeavesKernel = void (*)(Arguments);

template <template <class> class Kernel>
LeavesKernel kernel_for(const TermSums& job) {
  if constexpr (requires { Kernel<ScalarLanes<double>>::kInStep; }) {
    if (!job.terms.single) return leaves_kernel<Kernel, double, false>;
    const bool rough = job.type == DType::float32 && job.near.weights[0] == nullptr;
    return rough ? leaves_kernel<Kernel, float, true> : leaves_kernel<Kernel, float, false>;
  }
  return nullptr;
}

template <template <class> class... Kernel>
LeavesKernel kernel_among(KernelList<Kernel...> /*kernels*/, const TermSums& job) {
  const LeavesKernel each[] = {kernel_for<Kernel>(job)...};
  return each[job.terms.kernel];
}

}  // namespace

bool add_whole_leaves(const TermSums& job, const TermTable& table, const Share& report, Stream stream) {
  const NearPairs& near = job.near;
  if (job.terms.functor != nullptr || job.terms.components > 1 || job.has_cutoff ||
      near.molecules[0] != nullptr || near.tasks.metric.formula != FormulaId::euclidean ||
      near.tasks.rows.points.dimensions > kAxes)
    return false;
  const LeavesKernel kernel = kernel_among(Kernels{}, job);
  if (kernel == nullptr) return false;
  const NearWalk walk(near, table.rows, kRowsInLane);
  in_queued_steps(walk.count(), walk.steps(), report, stream, [&](const TaskQueue& queue) {
    launch_for_queue(kernel, {kWarps}, {walk, job.terms.inverse_width, table, queue}, stream);
  });
  return true;
}

}  // namespace onefold::cuda
