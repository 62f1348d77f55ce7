// Distances by register tiles. A warp takes a few rows against 32 columns for each of its registers. The
// block's points pass through shared memory a few coordinates at a time, while the next ones arrive.
#pragma once

#include "cuda/pairs/rescaled_pairs.cuh"
#include "cuda/runtime/launch.hpp"
#include "cuda/runtime/stages.cuh"
#include "onefold/detail/pair_tiles.cuh"

namespace onefold::cuda {

using namespace detail;

// Some coordinates of kPoints consecutive packed points.
template <class R, int kPoints>
struct alignas(16) Slice {
  static constexpr int kDepth = 64 / sizeof(R);

  R of[kDepth][kPoints];

  // Called by the whole block. Starts copying `depth` coordinates.
  __device__ void fetch(const R* first, int depth) {
    constexpr int kEach = 16 / sizeof(R);
    constexpr int kCopies = kDepth * kPoints / kEach;
#pragma unroll
    for (int base = 0; base < kCopies; base += kPairWarps * kWarp) {
      const int k = (base + threadIdx.x) / (kPoints / kEach);
      const int point = (base + threadIdx.x) % (kPoints / kEach) * kEach;
      if (k < depth) __pipeline_memcpy_async(&of[k][point], first + (k << kLogPackWidth) + point, 16);
    }
  }
};

// A thread's states take 32 registers, or fewer where a pair is much work. A `kLarge` tile's take 64: on an
// H100 it is 12% faster for Euclidean distances of 128 dimensions, and 5% slower for 3 or 16.
template <template <class> class Formula, class R, bool kLarge>
struct DistanceTile {
  using F = Formula<ScalarLanes<R>>;

  static constexpr bool kHeavy = kIsHeavy<Formula>;
  static constexpr int kBlocks = kLarge ? 2 : 4;        // on a multiprocessor
  static constexpr int kStateBytes = kLarge ? 32 : 16;  // for each column
  static constexpr int kRows = kHeavy ? 1 : kStateBytes / sizeof(typename F::State);
  static constexpr int kColumns = kHeavy ? 4 : 8;
  using Grid = TileGrid<kRows * kPairWarps, kColumns * kWarp>;
  using Rescaled = RescaledPairs<F, kRows, kColumns>;

  struct Arguments {
    Grid grid;
    Packed a;
    Packed b;
    void* out;
    bool narrow;
    MetricParameters<R> parameters;
  };

  struct Stage {
    Slice<R, kRows * kPairWarps> rows;
    Slice<R, kColumns * kWarp> columns;
  };

  R values[kRows][kColumns];  // distances, or where kIsRescaled still their sums of squares

  // Called by the whole block, with its corner. A warp that is `idle` only helps to copy.
  __device__ DistanceTile(const Arguments& arguments, Pair corner, bool idle) {
    constexpr int kDepth = Slice<R, kWarp>::kDepth;
    constexpr int kUnroll = kHeavy ? 1 : 4;
    __shared__ Stage stages[2];
    const int dimensions = arguments.a.dimensions;
    const R* rows = arguments.a.template at<R>(corner.i);
    const R* columns = arguments.b.template at<R>(corner.j);
    const auto fetch = [&](int number, int buffer) {
      const int first = number * kDepth;
      const int depth = lesser(dimensions - first, kDepth);
      stages[buffer].rows.fetch(rows + (int64_t{first} << kLogPackWidth), depth);
      stages[buffer].columns.fetch(columns + (int64_t{first} << kLogPackWidth), depth);
    };

    typename F::State states[kRows][kColumns] = {};
    int turn = 0;
#pragma unroll
    for (int pass = 0; pass < F::kPasses; ++pass) {
      const auto use = [&](int number, int buffer) {
        const Stage& stage = stages[buffer];
        const int first = number * kDepth;
        const int depth = idle ? 0 : lesser(dimensions - first, kDepth);
#pragma unroll kUnroll
        for (int k = 0; k < depth; ++k) {
          struct alignas(lesser<size_t>(16, kRows * sizeof(R))) Coordinates {
            R of[kRows];
          };
          const Coordinates a = reinterpret_cast<const Coordinates*>(stage.rows.of[k])[warp_id()];
#pragma unroll
          for (int c = 0; c < kColumns; ++c) {
            const R b = stage.columns.of[k][(c * kWarp) + lane_id()];
#pragma unroll
            for (int r = 0; r < kRows; ++r)
              F::step(arguments.parameters, states[r][c], pass, first + k, a.of[r], b);
          }
        }
      };
      turn = walk_stages<2>(divide_up(dimensions, kDepth), fetch, use, turn);
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int c = 0; c < kColumns; ++c) {
        if constexpr (kIsRescaled<F>) {
          values[r][c] = states[r][c];
        } else {
          values[r][c] = F::finish(arguments.parameters, states[r][c]);
        }
      }
    }
  }

  __device__ bool needs_care() const {
    if constexpr (kIsRescaled<F>) {
      return __all_sync(kAllLanes, Rescaled::are_in_range(values)) == 0;
    } else {
      // A pair that needs care is a NaN, and so makes the sum one.
      R total = 0;
#pragma unroll
      for (const auto& row : values) {
#pragma unroll
        for (const R value : row) total += value;
      }
      return __any_sync(kAllLanes, is_nan(total)) != 0;
    }
  }

  // Of a value that needs no care.
  __device__ static R distance_of(const Arguments& arguments, R value) {
    if constexpr (kIsRescaled<F>) {
      return Rescaled::distance_of(arguments.parameters, value);
    } else {
      return value;
    }
  }

  // Results are not read again, so they leave the cache before the points do.
  template <class Out>
  __device__ static void put(Out* to, R value) {
    __stcs(to, static_cast<Out>(value));
  }

  // From the warp's corner.
  template <class Out>
  __device__ void store(const Arguments& arguments, Pair corner) const {
    const PairBlock& block = arguments.grid.block;
    const bool whole = corner.i >= block.row_first && corner.i + kRows <= block.row_end &&
                       corner.j >= block.first_column(corner.i + kRows - 1) &&
                       corner.j + (kColumns * kWarp) <= block.column_end;
    Out* const out = static_cast<Out*>(arguments.out);
    if (!whole || needs_care()) return store_with_care(arguments, {corner.i, corner.j + lane_id()}, out);
    Out* row = out + block.offset(corner.i) + corner.j + lane_id();
    int64_t step = block.order.columns - (block.order.upper ? corner.i + 2 : 0);
#pragma unroll
    for (int r = 0; r < kRows; ++r, row += step, step -= block.order.upper ? 1 : 0) {
#pragma unroll
      for (int c = 0; c < kColumns; ++c) put(row + (c * kWarp), distance_of(arguments, values[r][c]));
    }
  }

  // For the edges of the block, and for pairs that the formula left to its careful path. `mine` is the
  // thread's first pair.
  template <class Out>
  __device__ void store_with_care(const Arguments& arguments, Pair mine, Out* out) const {
    static_assert(kRows * kColumns <= 64);
    const PairBlock& block = arguments.grid.block;
    const auto within_tile = [&](int64_t column) {
      return static_cast<int>(lesser<int64_t>(greater<int64_t>(column - mine.j, 0), kColumns * kWarp));
    };
    const int end = within_tile(block.column_end);
    std::conditional_t<kIsRescaled<F>, Rescaled, uint64_t> left_over{};
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int64_t i = mine.i + r;
      if (i < block.row_first || i >= block.row_end) continue;
      const int first = within_tile(block.first_column(i));
      Out* const row = out + block.offset(i) + mine.j;
#pragma unroll
      for (int c = 0; c < kColumns; ++c) {
        const bool inside = (c * kWarp >= first) & (c * kWarp < end);
        const R value = values[r][c];
        if constexpr (kIsRescaled<F>) {
          const R found = F::finish(arguments.parameters, value);
          if (inside & (!is_nan(found) | (value == 0))) put(row + (c * kWarp), value == 0 ? 0 : found);
          if (inside & is_nan(found)) left_over.add(r, c, value);
        } else if (inside) {
          put(row + (c * kWarp), value);
          if (is_nan(value)) left_over |= uint64_t{1} << ((r * kColumns) + c);
        }
      }
    }
    const auto put_late = [&](int r, int c, R value) {
      __stcs(out + block.offset(mine.i + r) + mine.j + (c * kWarp),
             is_nan(value) ? quiet_nan<Out>() : static_cast<Out>(value));
    };
    if constexpr (kIsRescaled<F>) {
      left_over.redo(arguments.parameters, arguments.a.template at<R>(mine.i),
                     arguments.b.template at<R>(mine.j), arguments.a.dimensions, put_late);
    } else {
      for (; left_over != 0; left_over &= left_over - 1) {
        const int place = __ffsll(static_cast<long long>(left_over)) - 1;
        const int r = place / kColumns;
        const int c = place % kColumns;
        put_late(r, c,
                 F::careful(arguments.parameters, arguments.a.template point<R>(mine.i + r),
                            arguments.b.template point<R>(mine.j + (c * kWarp))));
      }
    }
  }
};

template <class Tile>
__global__ void __launch_bounds__(kPairWarps* kWarp, Tile::kBlocks)
    distance_kernel(const __grid_constant__ typename Tile::Arguments arguments) {
  using R = typename Tile::F::R;
  const PairBlock& block = arguments.grid.block;
  Pair corner{};
  if (!arguments.grid.find(corner)) return;
  const Pair of_warp{corner.i + (warp_id() * Tile::kRows), corner.j};
  const bool idle = of_warp.i + Tile::kRows <= block.row_first || of_warp.i >= block.row_end;
  const Tile tile(arguments, corner, idle);
  if (idle) return;
  if (sizeof(R) == 8 && arguments.narrow) return tile.template store<float>(arguments, of_warp);
  tile.template store<R>(arguments, of_warp);
}

template <class Tile>
void launch_tiles(const MetricPlan& metric, bool narrow, const FillJob& job, cudaStream_t stream) {
  using R = typename Tile::F::R;
  const typename Tile::Arguments arguments{typename Tile::Grid(job.block), job.a, job.b, job.out, narrow,
                                           metric.parameters<R>()};
  launch(reinterpret_cast<const void*>(distance_kernel<Tile>), arguments.grid.blocks(), kPairWarps,
         {kPairWarps}, &arguments, stream);
}

template <class R>
struct FormulaLauncher {
  const MetricPlan& metric;
  bool narrow;
  const FillJob& job;
  cudaStream_t stream;

  template <template <class> class Formula>
  void operator()() const {
    using L = ScalarLanes<R>;
    // Only the common metrics are compiled twice.
    if constexpr (OneOf<Formula<L>, Euclidean<L>, SquaredEuclidean<L>>) {
      if (job.a.dimensions >= 32)
        return launch_tiles<DistanceTile<Formula, R, true>>(metric, narrow, job, stream);
    }
    if constexpr (sizeof(R) == 8 || Formula<ScalarLanes<double>>::kHasFloat32)
      launch_tiles<DistanceTile<Formula, R, false>>(metric, narrow, job, stream);
  }
};

template <class R>
void launch_distances(const MetricPlan& metric, bool narrow, const FillJob& job, cudaStream_t stream) {
  visit(metric.formula, FormulaLauncher<R>{metric, narrow, job, stream});
}

}  // namespace onefold::cuda
