// How a kernel's blocks share out a PairBlock, and the kernel for a function of (i, j).
#pragma once

#include "onefold/detail/pair_block.hpp"
#include "onefold/exact/warp.cuh"

namespace onefold::detail {

inline constexpr int kPairWarps = 8;

// Tiles start at multiples of their size. A band is a row of tiles; the first is paired with the last, the
// second with the last but one, and so on, which folds a triangle into a rectangle with few idle blocks.
template <int kRows, int kColumns>
struct TileGrid {
  PairBlock block;
  int64_t first_band;
  int64_t bands;
  int64_t column_tiles;  // up to the right edge, from column 0
  unsigned fold_width;

  // `overhang` more columns are covered on the right.
  explicit TileGrid(const PairBlock& pairs, int overhang = 0)
      : block(pairs),
        first_band(pairs.row_first / kRows),
        bands(divide_up<int64_t>(pairs.row_end, kRows) - first_band),
        column_tiles(divide_up<int64_t>(pairs.column_end + overhang, kColumns)),
        fold_width(static_cast<unsigned>(bands == 1 ? width(0) : width(0) + width(bands - 1) + 2)) {}

  unsigned blocks() const { return static_cast<unsigned>(divide_up<int64_t>(bands, 2) * fold_width); }

  ONEFOLD_HD int64_t width(int64_t band) const {
    const int64_t row = greater((first_band + band) * kRows, block.row_first);
    return greater<int64_t>(column_tiles - (block.first_column(row) / kColumns), 0);
  }

  // The corner of this block's tile, if it has one.
  __device__ bool find(Pair& corner) const {
    int64_t band = blockIdx.x / fold_width;
    int64_t place = blockIdx.x % fold_width;
    int64_t tiles = width(band);
    if (place >= tiles) {
      if (2 * band == bands - 1) return false;
      place -= tiles;
      band = bands - 1 - band;
      tiles = width(band);
    }
    corner = {(first_band + band) * kRows, (column_tiles - tiles + place) * kColumns};
    return place < tiles;
  }
};

// A warp takes one row. On an H100 that wrote 5% faster than four rows each.
inline constexpr int kFillColumns = 16 * kWarp;
using FillGrid = TileGrid<kPairWarps, kFillColumns>;

inline FillGrid fill_grid(const PairBlock& block) { return FillGrid(block, kWarp - 1); }

// Stores function(i, j) for a tile. Each row's part is moved left until a warp's stores are aligned.
template <class Out, class Function>
__device__ void fill_tile(const FillGrid& grid, Out* out, const Function& function) {
  constexpr int kEach = kFillColumns / kWarp;
  const PairBlock& block = grid.block;
  Pair corner{};
  if (!grid.find(corner)) return;
  const int64_t i = corner.i + warp_id();
  if (i < block.row_first || i >= block.row_end) return;
  Out* row = out + block.offset(i);
  const int64_t start =
      corner.j - static_cast<int64_t>(reinterpret_cast<uintptr_t>(row) / sizeof(Out) % kWarp);
  const int64_t first = block.first_column(i);
  const int64_t mine = start + lane_id();
  if (start >= first && start + kFillColumns <= block.column_end) {
    Out values[kEach];
    ONEFOLD_UNROLL
    for (int k = 0; k < kEach; ++k) values[k] = function(i, mine + (k * kWarp));
    ONEFOLD_UNROLL
    for (int k = 0; k < kEach; ++k) row[mine + (k * kWarp)] = values[k];
  } else {
    ONEFOLD_ROLLED
    for (int64_t j = mine; j < lesser(start + kFillColumns, block.column_end); j += kWarp) {
      if (j >= first) row[j] = function(i, j);
    }
  }
}

template <class Out, class Function>
__global__ void __launch_bounds__(kPairWarps* kWarp) fill_kernel(FillGrid grid, Out* out, Function function) {
  fill_tile(grid, out, function);
}

}  // namespace onefold::detail
