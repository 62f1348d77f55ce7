// The nearest points in many dimensions: a float32 matrix product finds the few columns that can matter, and
// only those get their float64 distance.
//
// The points are centred, scaled below 1 by a power of two and rounded to float32. With A = |a|^2, B = |b|^2
// and u = 2^-24, the product gives v = (1 - h) B - 2 a.b in D multiply-adds. Rounding the points moves the
// true square d^2 by at most 2u (|a| + |b|)^2 <= 4u (A + B). The steps and the first term err by at most 1.01
// (D + 1) u (B + 2 |a| |b|) <= 2.02 (D + 1) u (A + B). So with h = (2.1 D + 16) u,
//
//   v + (1 - h) A  <=  d^2  <=  v + (1 + h) A + 2h B,   and B <= 2.01 (A + d^2) bounds the last term.
//
// If k columns have a v of at most V, the k-th nearest has d^2 <= (V + (1 + 6h) A) / (1 - 5h), and no column
// whose lower bound is above that can be among the nearest, or tie with them.
#include <cmath>

#include "cuda/pairs/tasks.cuh"
#include "cuda/runtime/stages.cuh"
#include "cuda/runtime/stream_memory.hpp"
#include "onefold/device_array.hpp"

namespace onefold::cuda {
namespace {

constexpr int kTile = 128;  // rows and columns of a block
constexpr int kDepth = 8;   // coordinates in shared memory at once
constexpr int kStages = 3;
constexpr int kGroup = 8;  // a thread's rows and columns; only the least v of each group of columns is stored
constexpr int kThreads = (kTile / kGroup) * (kTile / kGroup);
constexpr int kMinimaInLane = 4;
constexpr int kMostK = kMinimaInLane * kWarp / 2;
constexpr int64_t kScratchBytes = 128 << 20;

// Tiles laid out [coordinate][slot], padded with zeros.
struct Rounded {
  float* coordinates;
  double* squares;
  int64_t count;  // a whole number of tiles
};

struct Filter {
  PairTasks tasks;
  NearestSink sink;
  Rounded rows;
  Rounded columns;
  double* centre;
  double scale;
  double margin;  // h
  int depth;      // the dimensions, padded
  float* minima;  // [row of the batch][group]
  int64_t first_row;
  int64_t end_row;
  unsigned long long* rechecked;  // groups

  __host__ __device__ int64_t groups() const { return columns.count / kGroup; }
};

// Any centre is right. A mean keeps the norms, and so the margins, small.
__global__ void centre_kernel(const __grid_constant__ Filter filter) {
  const PointTree& tree = filter.tasks.columns;
  const int64_t k = thread_number() / kWarp;
  if (k >= tree.points.dimensions) return;
  filter.centre[k] = warp_sum(tree.points.point<double>(tree.count / kWarp * lane_id())[k]) / kWarp;
}

template <bool kRows>
__global__ void round_kernel(const __grid_constant__ Filter filter) {
  const PointTree& tree = kRows ? filter.tasks.rows : filter.tasks.columns;
  const Rounded& rounded = kRows ? filter.rows : filter.columns;
  const int64_t position = thread_number();
  // A group's two halves lie half a tile apart, so that a warp reads them without bank conflicts.
  const int within = position % kTile;
  const int slot = (within % kGroup / 4 * (kTile / 2)) + (within / kGroup * 4) + (within % 4);
  float* to = rounded.coordinates + ((position - within) * filter.depth) + slot;
  double square = 0;
  for (int k = 0; k < filter.depth; ++k) {
    const bool real = position < tree.count && k < tree.points.dimensions;
    const float value =
        real ? static_cast<float>((tree.points.point<double>(position)[k] - filter.centre[k]) * filter.scale)
             : 0;
    square = fma(double{value}, double{value}, square);
    to[k * kTile] = kRows ? -2 * value : value;
  }
  rounded.squares[position] = position < tree.count ? square : infinity<double>();
}

__global__ void __launch_bounds__(kThreads, 2) product_kernel(const __grid_constant__ Filter filter) {
  __shared__ float4 staged[kStages][2][kDepth * kTile / 4];
  const int64_t column_tiles = filter.columns.count / kTile;
  const int64_t row_tiles = gridDim.x / column_tiles;
  const int64_t first_row = blockIdx.x % row_tiles * kTile;
  const int64_t first_column = blockIdx.x / row_tiles * kTile;
  const auto* a = reinterpret_cast<const float4*>(filter.rows.coordinates +
                                                  ((filter.first_row + first_row) * filter.depth)) +
                  threadIdx.x;
  const auto* b =
      reinterpret_cast<const float4*>(filter.columns.coordinates + (first_column * filter.depth)) +
      threadIdx.x;
  const int across = (warp_id() % 2 * 8) + (lane_id() % 8);
  const int down = (warp_id() / 2 * 4) + (lane_id() / 8);

  float sums[kGroup][kGroup];
#pragma unroll
  for (int c = 0; c < kGroup; ++c) {
    const auto start = static_cast<float>((1 - filter.margin) *
                                          filter.columns.squares[first_column + (across * kGroup) + c]);
#pragma unroll
    for (auto& row : sums) row[c] = start;
  }
  const auto fetch = [&](int number, int buffer) {
    __pipeline_memcpy_async(&staged[buffer][0][threadIdx.x], a + (number * kThreads), sizeof(float4));
    __pipeline_memcpy_async(&staged[buffer][1][threadIdx.x], b + (number * kThreads), sizeof(float4));
  };
  walk_stages<kStages>(filter.depth / kDepth, fetch, [&](int /*number*/, int buffer) {
    const auto& stage = staged[buffer];
#pragma unroll
    for (int k = 0; k < kDepth * kTile / 4; k += kTile / 4) {
      struct Group {
        float4 halves[2];
        __device__ float operator[](int n) const { return reinterpret_cast<const float*>(halves)[n]; }
      };
      const Group rows{{stage[0][k + down], stage[0][k + down + (kTile / 8)]}};
      const Group columns{{stage[1][k + across], stage[1][k + across + (kTile / 8)]}};
#pragma unroll
      for (int n = 0; n < kGroup * kGroup; ++n) {
        sums[n / kGroup][n % kGroup] =
            fmaf(rows[n / kGroup], columns[n % kGroup], sums[n / kGroup][n % kGroup]);
      }
    }
  });
#pragma unroll
  for (int r = 0; r < kGroup; ++r) {
    float least = sums[r][0];
#pragma unroll
    for (const float sum : sums[r]) least = fminf(least, sum);
    filter.minima[((first_row + (down * kGroup) + r) * filter.groups()) + (first_column / kGroup) + across] =
        least;
  }
}

// A v that `wanted` different columns reach: among the minima of 128 disjoint sets of them.
__device__ float reached_by(const float4* minima, int64_t count, int wanted) {
  const float far = infinity<float>();
  float own[kMinimaInLane] = {far, far, far, far};
#pragma unroll 8
  for (int64_t n = lane_id(); n < count; n += kWarp) {
    const float4 four = minima[n];
    own[0] = fminf(own[0], four.x);
    own[1] = fminf(own[1], four.y);
    own[2] = fminf(own[2], four.z);
    own[3] = fminf(own[3], four.w);
  }
  int no_greater[kMinimaInLane] = {};
  for (int lane = 0; lane < kWarp; ++lane) {
    for (const float theirs : own) {
      const float other = __shfl_sync(kAllLanes, theirs, lane);
      for (int n = 0; n < kMinimaInLane; ++n) no_greater[n] += other <= own[n] ? 1 : 0;
    }
  }
  float reached = far;
  for (int n = 0; n < kMinimaInLane; ++n)
    reached = no_greater[n] >= wanted ? fminf(reached, own[n]) : reached;
  for (int step = kWarp / 2; step > 0; step /= 2)
    reached = fminf(reached, __shfl_xor_sync(kAllLanes, reached, step));
  return reached;
}

// Each lane measures its own column, or none for -1. Lane 0 keeps the heap.
__device__ __noinline__ void recheck(const Filter& filter, int64_t position, int64_t column) {
  const PairTasks& tasks = filter.tasks;
  const uint32_t index =
      column < 0 || column >= tasks.columns.count ? kNoIndex : tasks.columns.indices[column];
  const bool real = index != kNoIndex && tasks.allows(tasks.rows.indices[position], index);
  double found = 0;
  if (real) {
    const Point<double> a = tasks.rows.points.point<double>(position);
    const Point<double> b = tasks.columns.points.point<double>(column);
    found = tasks.metric.formula == FormulaId::euclidean
                ? distance<Euclidean>(tasks.metric.in_double, a, b)
                : distance<SquaredEuclidean>(tasks.metric.in_double, a, b);
  }
  NearestSink::Row row = filter.sink.open({}, position);
  for (uint32_t lanes = __ballot_sync(kAllLanes, real && found <= filter.sink.radius(row)); lanes != 0;
       lanes &= lanes - 1) {
    const int lane = __ffs(static_cast<int>(lanes)) - 1;
    const uint32_t its_index = __shfl_sync(kAllLanes, index, lane);
    const double its_distance = __shfl_sync(kAllLanes, found, lane);
    if (lane_id() == 0) filter.sink.take(row, its_index, its_distance);
  }
  __syncwarp();
}

// A warp for each row.
__global__ void select_kernel(const __grid_constant__ Filter filter) {
  const int64_t position = filter.first_row + (thread_number() / kWarp);
  if (position >= filter.end_row) return;
  const auto* minima =
      reinterpret_cast<const float4*>(filter.minima + ((position - filter.first_row) * filter.groups()));
  const int64_t count = filter.groups() / 4;
  const double reached =
      reached_by(minima, count, filter.sink.k + (filter.tasks.pairing == Pairing::others ? 1 : 0));
  const double square = filter.rows.squares[position];
  const double h = filter.margin;
  // The last factor and term cover the rounding of float64 distances, and underflow in float32.
  const double farthest = ((reached + ((1 + (6 * h)) * square)) / (1 - (5 * h)) * (1 + 0x1p-28)) + 0x1p-100;
  const float limit = __double2float_ru(farthest - ((1 - h) * square));

  int64_t column = -1;
  unsigned groups = 0;
  for (int64_t base = 0; base < count; base += kWarp) {
    const float4 four = minima[lesser(base + lane_id(), count - 1)];
    const unsigned own = base + lane_id() >= count
                             ? 0
                             : (four.x <= limit ? 1 : 0) | (four.y <= limit ? 2 : 0) |
                                   (four.z <= limit ? 4 : 0) | (four.w <= limit ? 8 : 0);
    for (uint32_t lanes = __ballot_sync(kAllLanes, own != 0); lanes != 0; lanes &= lanes - 1) {
      const int lane = __ffs(static_cast<int>(lanes)) - 1;
      for (unsigned bits = __shfl_sync(kAllLanes, own, lane); bits != 0; bits &= bits - 1) {
        const int64_t group = (4 * (base + lane)) + __ffs(static_cast<int>(bits)) - 1;
        if (lane_id() / kGroup == groups % (kWarp / kGroup)) column = (group * kGroup) + (lane_id() % kGroup);
        if (++groups % (kWarp / kGroup) != 0) continue;
        recheck(filter, position, column);
        column = -1;
      }
    }
  }
  recheck(filter, position, column);
  if (lane_id() == 0) atomicAdd(filter.rechecked, groups);
}

}  // namespace

bool filter_nearest(const PairTasks& tasks, const NearestSink& sink, double magnitude, const Share& report,
                    Stream stream) {
  const int dimensions = tasks.rows.points.dimensions;
  if (tasks.metric.preparation != Preparation::none) magnitude = 1;
  const bool squares =
      tasks.metric.formula == FormulaId::euclidean || tasks.metric.formula == FormulaId::squared;
  // Within these magnitudes no float64 distance that the bound tells apart overflows or underflows.
  if (!squares || tasks.pairing == Pairing::later_index || dimensions > 1 << 16 || sink.k > kMostK ||
      tasks.columns.count < 16 * kTile || tasks.columns.count > 1 << 24 || magnitude < 0x1p-300 ||
      magnitude > 0x1p300) {
    return false;
  }
  std::vector<std::shared_ptr<void>> memory;
  const auto room = [&]<class T>(T*& pointer, int64_t count) {
    pointer = static_cast<T*>(memory.emplace_back(allocate_in_stream(count * sizeof(T), stream)).get());
  };
  Filter filter{};
  filter.tasks = tasks;
  filter.sink = sink;
  filter.scale = std::ldexp(1.0, -std::ilogb(magnitude) - 2);
  filter.margin = ((2.1 * dimensions) + 16) * 0x1p-24;
  filter.depth = divide_up(dimensions, kDepth) * kDepth;
  filter.rows.count = divide_up<int64_t>(tasks.rows.count, kTile) * kTile;
  filter.columns.count = divide_up<int64_t>(tasks.columns.count, kTile) * kTile;
  for (Rounded* rounded : {&filter.rows, &filter.columns}) {
    room(rounded->coordinates, rounded->count * filter.depth);
    room(rounded->squares, rounded->count);
  }
  const int64_t batch =
      lesser(divide_up<int64_t>(kScratchBytes, filter.groups() * 4 * kTile) * kTile, filter.rows.count);
  room(filter.minima, batch * filter.groups());
  room(filter.centre, dimensions);
  room(filter.rechecked, 1);
  check(cudaMemsetAsync(filter.rechecked, 0, sizeof *filter.rechecked, stream), "pairs");
  launch_over(centre_kernel, int64_t{dimensions} * kWarp, filter, stream);
  launch_over(round_kernel<true>, filter.rows.count, filter, stream, kTile / kWarp);
  launch_over(round_kernel<false>, filter.columns.count, filter, stream, kTile / kWarp);

  for (; filter.first_row < tasks.rows.count; filter.first_row = filter.end_row) {
    filter.end_row = lesser(filter.first_row + batch, tasks.rows.count);
    const int64_t rows = filter.end_row - filter.first_row;
    launch_over(product_kernel, divide_up<int64_t>(rows, kTile) * (filter.columns.count / kTile) * kThreads,
                filter, stream);
    launch_over(select_kernel, rows * kWarp, filter, stream, 4);
    unsigned long long rechecked = 0;
    copy_to_host(&rechecked, filter.rechecked, sizeof rechecked, stream);
    // Clusters that float32 cannot resolve: measuring all pairs is then faster than measuring scattered ones.
    if (filter.end_row < tasks.rows.count &&
        rechecked > filter.end_row * ((filter.groups() / 8) + (2 * sink.k))) {
      check(cudaMemsetAsync(sink.heaps, 0xff, sink.positions * sink.k * sizeof(Candidate), stream), "pairs");
      return false;
    }
    report(static_cast<double>(filter.end_row) / tasks.rows.count);
  }
  return true;
}

}  // namespace onefold::cuda
