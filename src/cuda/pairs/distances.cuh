// Distances by register tiles. A warp takes a few rows against 32 columns for each of its registers, and
// reads the packed points through the first-level cache: no shared memory and no barrier, at any dimension.
#pragma once

#include "cuda/launch.hpp"
#include "cuda/pairs/kernels.hpp"
#include "onefold/detail/pair_tiles.cuh"

#ifndef TUNE_SHIFT
#define TUNE_SHIFT 1
#endif
#ifndef TUNE_ROWS
#define TUNE_ROWS 8
#endif
#ifndef TUNE_BLOCKS
#define TUNE_BLOCKS 2
#endif
#ifndef TUNE_UNROLL
#define TUNE_UNROLL 2
#endif

namespace onefold::cuda {

template <template <class> class Formula, class R>
struct DistanceTile {
  using F = Formula<ScalarLanes<R>>;
  static constexpr int kWidth = 1 << kLogPackWidth;

  // A thread's states take 64 registers, or fewer where a pair is much work.
  static constexpr int kRows = F::kHeavy ? 1 : TUNE_ROWS * 4 / sizeof(typename F::State);
  static constexpr int kColumns = F::kHeavy ? 4 : 8;
  using Grid = TileGrid<kRows * kPairWarps, kColumns * kWarp>;

  struct Arguments {
    Grid grid;
    Packed a;
    Packed b;
    void* out;
    bool narrow;
    MetricParameters<R> parameters;
  };

  R values[kRows][kColumns];

  __device__ DistanceTile(const Arguments& arguments, Pair corner) {
    struct alignas(lesser<size_t>(16, kRows * sizeof(R))) RowCoordinates {
      R of[kRows];
    };
    typename F::State states[kRows][kColumns] = {};
#pragma unroll
    for (int pass = 0; pass < F::kPasses; ++pass) {
      const R* rows = arguments.a.template at<R>(corner.i);
      const R* columns = arguments.b.template at<R>(corner.j) + lane_id();
      constexpr int kUnroll = F::kHeavy ? 1 : TUNE_UNROLL;
#pragma unroll kUnroll
      for (int k = 0; k < arguments.a.dimensions; ++k, rows += kWidth, columns += kWidth) {
        const RowCoordinates a = *reinterpret_cast<const RowCoordinates*>(rows);
#pragma unroll
        for (int c = 0; c < kColumns; ++c) {
          const R b = __ldg(columns + (c * kWarp));
#pragma unroll
          for (int r = 0; r < kRows; ++r) F::step(arguments.parameters, states[r][c], pass, k, a.of[r], b);
        }
      }
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int c = 0; c < kColumns; ++c) values[r][c] = F::finish(arguments.parameters, states[r][c]);
    }
  }

  // The whole tile lies inside the block.
  template <class Out>
  __device__ void store_whole(const PairBlock& block, Pair corner, Out* out) const {
    Out* row = out + block.offset(corner.i) + corner.j;
    int64_t step = block.order.columns - (block.order.upper ? corner.i + 2 : 0);
#pragma unroll
    for (int r = 0; r < kRows; ++r, row += step, step -= block.order.upper ? 1 : 0) {
#if TUNE_SHIFT
      // Rows start anywhere, so values move between lanes until the stores are aligned.
      const int shift = static_cast<int>(reinterpret_cast<uintptr_t>(row) / sizeof(Out) % kWarp);
      Out* mine = row + (lane_id() - shift);
      const bool wrapped = lane_id() < shift;
      Out before = 0;
#pragma unroll
      for (int c = 0; c < kColumns; ++c) {
        const Out moved = __shfl_sync(kAllLanes, static_cast<Out>(values[r][c]), lane_id() - shift);
        if (c > 0 || !wrapped) mine[c * kWarp] = wrapped ? before : moved;
        before = moved;
      }
      if (wrapped) mine[kColumns * kWarp] = before;
#else
#pragma unroll
      for (int c = 0; c < kColumns; ++c) row[lane_id() + (c * kWarp)] = static_cast<Out>(values[r][c]);
#endif
    }
  }

  // For the edges of the block, and for pairs that the formula left to its careful path. From a copy on
  // the stack, so that the loop stays short.
  __device__ void store_with_care(const Arguments& arguments, Pair corner) const {
    const PairBlock& block = arguments.grid.block;
    const DistanceTile copy = *this;
    ONEFOLD_ROLLED
    for (int r = 0; r < kRows; ++r) {
      const int64_t i = corner.i + r;
      if (i < block.row_first || i >= block.row_end) continue;
      const int64_t offset = block.offset(i);
      ONEFOLD_ROLLED
      for (int c = 0; c < kColumns; ++c) {
        const int64_t j = corner.j + (c * kWarp) + lane_id();
        if (j < block.first_column(i) || j >= block.column_end) continue;
        R value = copy.values[r][c];
        if (is_nan(value)) {
          value = F::careful(arguments.parameters, arguments.a.template point<R>(i),
                             arguments.b.template point<R>(j));
        }
        if (arguments.narrow) {
          static_cast<float*>(arguments.out)[offset + j] =
              is_nan(value) ? quiet_nan<float>() : static_cast<float>(value);
        } else {
          static_cast<R*>(arguments.out)[offset + j] = value;
        }
      }
    }
  }

  // Distances are not negative, so only a NaN makes their sum one.
  __device__ bool needs_care() const {
    R total = 0;
#pragma unroll
    for (const auto& row : values) {
#pragma unroll
      for (const R value : row) total += value;
    }
    return __any_sync(kAllLanes, is_nan(total)) != 0;
  }
};

template <class Tile>
__global__ void __launch_bounds__(kPairWarps* kWarp, TUNE_BLOCKS)
    distance_kernel(const __grid_constant__ typename Tile::Arguments arguments) {
  using R = typename Tile::F::R;
  const PairBlock& block = arguments.grid.block;
  Pair corner{};
  if (!arguments.grid.find(corner)) return;
  corner.i += warp_id() * Tile::kRows;
  const Pair end{corner.i + Tile::kRows, corner.j + (Tile::kColumns * kWarp)};
  if (end.i <= block.row_first || corner.i >= block.row_end || end.j <= block.first_column(corner.i)) return;

  const Tile tile(arguments, corner);
  const bool whole = corner.i >= block.row_first && end.i <= block.row_end &&
                     corner.j >= block.first_column(end.i - 1) && end.j <= block.column_end;
  if (!whole || tile.needs_care()) {
    tile.store_with_care(arguments, corner);
  } else if (sizeof(R) == 8 && arguments.narrow) {
    tile.store_whole(block, corner, static_cast<float*>(arguments.out));
  } else {
    tile.store_whole(block, corner, static_cast<R*>(arguments.out));
  }
}

template <template <class> class Formula, class R>
void launch_formula(const MetricPlan& metric, bool narrow, const FillJob& job, cudaStream_t stream) {
  using Tile = DistanceTile<Formula, R>;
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
    launch_formula<Formula, R>(metric, narrow, job, stream);
  }
};

template <class R>
void launch_distances(const MetricPlan& metric, bool narrow, const FillJob& job, cudaStream_t stream) {
  visit(metric.formula, FormulaLauncher<R>{metric, narrow, job, stream});
}

}  // namespace onefold::cuda
