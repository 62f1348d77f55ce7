// Any metric into any sink, in float64.
#include "cuda/fused/tasks.cuh"

namespace onefold::cuda {
namespace {

constexpr int kColumns = 8;

struct Distances {
  double to[kColumns];
};

template <template <class> class Formula>
__device__ Distances measure_by(const MetricParameters<double>& parameters, const double* row,
                                const double* columns, int dimensions) {
  using F = Formula<ScalarLanes<double>>;
  constexpr int kTogether = F::kHeavy ? 2 : kColumns;
  Distances found;
#pragma unroll 1
  for (int first = 0; first < kColumns; first += kTogether) {
    typename F::State states[kTogether] = {};
#pragma unroll
    for (int pass = 0; pass < F::kPasses; ++pass) {
#pragma unroll 1
      for (int k = 0; k < dimensions; ++k) {
        const double a = __ldg(row + (k * kLeaf));
#pragma unroll
        for (int c = 0; c < kTogether; c += 2) {
          const double2 b = __ldg(reinterpret_cast<const double2*>(columns + (k * kLeaf) + first + c));
          F::step(parameters, states[c], pass, k, a, b.x);
          F::step(parameters, states[c + 1], pass, k, a, b.y);
        }
      }
    }
#pragma unroll
    for (int c = 0; c < kTogether; ++c) found.to[first + c] = F::finish(parameters, states[c]);
  }
  return found;
}

struct Measure {
  const PairWalk& walk;
  const double* row;
  const double* columns;

  template <template <class> class Formula>
  __device__ Distances operator()() const {
    return measure_by<Formula>(walk.metric.in_double, row, columns, walk.rows.points.dimensions);
  }
};

struct MeasureWithCare {
  const PairWalk& walk;
  int64_t row;
  int64_t column;

  template <template <class> class Formula>
  __device__ double operator()() const {
    return Formula<ScalarLanes<double>>::careful(walk.metric.in_double, walk.rows.points.point<double>(row),
                                                 walk.columns.points.point<double>(column));
  }
};

// Out of line, so that the formulas are compiled once and not for each sink.
__device__ __noinline__ Distances measure(const PairWalk& walk, const double* row, const double* columns) {
  return visit(walk.metric.formula, Measure{walk, row, columns});
}

__device__ __noinline__ double measure_with_care(const PairWalk& walk, int64_t row, int64_t column) {
  return visit(walk.metric.formula, MeasureWithCare{walk, row, column});
}

template <class Sink>
__device__ void walk_task(const PairWalk& walk, const Task& task, const Sink& sink) {
  const LaneRow row(walk.rows, task, 0);
  const double* point = walk.rows.points.at<double>(row.position);
  const uint32_t key = walk.key(row.position, row.index);
  typename Sink::Row state{};
  if (row.real()) state = sink.open(task, row.position, row.index);
  const auto near = [&](const Bounds& bounds) {
    bool needed = row.real() && walk.space.gap_square(bounds, walk.rows.place(row.position).at) <=
                                    walk.space.reach(sink.radius(state));
    if constexpr (Sink::kNearFirst) needed &= bounds.least_index < sink.index_limit(state);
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
constexpr int kHistogramWarps = 16;

template <class Sink>
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    walk_kernel(const __grid_constant__ WalkArguments<Sink> arguments) {
  for (Task task{}; next_task(arguments.walk, arguments.queue, task);)
    walk_task(arguments.walk, task, arguments.sink);
}

__global__ void __launch_bounds__(kHistogramWarps* kWarp, 1)
    histogram_kernel(const __grid_constant__ WalkArguments<HistogramSink> arguments) {
  HistogramSink sink = arguments.sink;
  auto* const table = dynamic_shared<uint32_t>();
  const int copies = arguments.log_copies < 0 ? 0 : 1 << arguments.log_copies;
  const int words = copies == 0 ? 0 : static_cast<int>(sink.words());
  for (int k = threadIdx.x; k < words * copies; k += blockDim.x) table[k] = 0;
  if (copies > 0) sink.tally = {table + (lane_id() & (copies - 1)), copies};
  __syncthreads();
  for (Task task{}; next_task(arguments.walk, arguments.queue, task);) walk_task(arguments.walk, task, sink);
  __syncthreads();
  for (int word = threadIdx.x; word < words; word += blockDim.x) {
    uint64_t sum = 0;
    for (int copy = 0; copy < copies; ++copy) sum += table[(word * copies) + ((copy + word) & (copies - 1))];
    arguments.sink.tally.add(word, sum);
  }
}

struct FinishArguments {
  Cloud rows;
  NearestSink sink;
  NearestOutput out;
};

__global__ void finish_kernel(const FinishArguments arguments) {
  const int64_t position = thread_number();
  if (position < arguments.rows.count)
    arguments.sink.finish(position, arguments.rows.indices[position], arguments.out);
}

}  // namespace

void launch_walk(const PairWalk& walk, const HistogramSink& sink, TaskQueue queue) {
  // The points are read through the cache that shares this memory.
  const int log_copies = log_copies_within(sink.words(), shared_bytes_in_block() / 4 * 3);
  launch_tasks(histogram_kernel, {kHistogramWarps, table_bytes(sink.words(), log_copies)},
               {walk, sink, queue, log_copies});
}

void launch_walk(const PairWalk& walk, const HitSink& sink, TaskQueue queue) {
  launch_tasks(walk_kernel<HitSink>, {kWarps}, {walk, sink, queue, -1});
}

void launch_walk(const PairWalk& walk, const NearestSink& sink, TaskQueue queue) {
  launch_tasks(walk_kernel<NearestSink>, {kWarps}, {walk, sink, queue, -1});
}

void launch_finish_nearest(const Cloud& rows, const NearestSink& sink, const NearestOutput& out) {
  launch_over(finish_kernel, rows.count, {rows, sink, out});
}

}  // namespace onefold::cuda
