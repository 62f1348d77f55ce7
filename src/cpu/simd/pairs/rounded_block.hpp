// A block of rows and a group of columns in float32, as the ProductFilter takes them. The rows lie in the
// lanes, each with its own limits.
#pragma once

#include "cpu/pairs/product_search.hpp"
#include "cpu/simd/multiply_add.hpp"
#include "cpu/simd/pairs/tile_points.hpp"
#include "pairs/product_filter.hpp"

namespace onefold::cpu {
namespace {

constexpr int kGroup = ProductTask::kGroup;
constexpr int kMostRows = ProductTask::kMostRows;
constexpr int kTileColumns = kThisIsa == Isa::avx512 ? 8 : 4;
constexpr int kStrip = 2 * kLanes<float>;  // the rows of a tile

using StripProducts = Vector<float>[2];

struct Float32Product : FormulaBase<SimdLanes<float>> {
  ONEFOLD_INLINE static void step(const Parameters&, Real& sum, int, int, Real a, Real b) {
    sum = multiply_add(a, b, sum);
  }
};

class RoundedBlock {
 public:
  // `lanes` are the rows, in whole leaves.
  ONEFOLD_INLINE RoundedBlock(const ProductSearch& search, int lanes, void* room)
      : metric_(search.metric),
        dimensions_(search.rows.dimensions),
        padded_(ProductTask::padded(dimensions_)),
        filter_(search.metric, dimensions_, search.columns.scale),
        centre_(static_cast<double*>(room)),
        exact_rows_(centre_ + padded_),
        rounded_rows_(reinterpret_cast<float*>(exact_rows_ + (lanes * padded_))),
        rounded_columns_(rounded_rows_ + (lanes * padded_)) {}

  ONEFOLD_INLINE void* rest_of_room() const { return rounded_columns_ + (kGroup * padded_); }

  ONEFOLD_INLINE void set_centre(const double* point) {
    __builtin_memset(centre_, 0, padded_ * sizeof(double));
    if (filter_.is_centred()) __builtin_memcpy(centre_, point, dimensions_ * sizeof(double));
  }

  // No measure is within its limits until it has a radius.
  ONEFOLD_INLINE void put_row(int row, const double* point) {
    squares_[row] = round_point(point, rounded_columns_);
    const float factor = filter_.row_factor();
    for (int64_t k = 0, at = offset_of(row); k < dimensions_; ++k, at += kLeaf) {
      exact_rows_[at] = point[k];
      rounded_rows_[at] = factor * rounded_columns_[k];
    }
    weights_[row] = filter_.row_weight(squares_[row]);
    outer_[row] = inner_[row] = quiet_nan<float>();
  }

  ONEFOLD_INLINE void set_radius(int row, double radius) {
    const ProductFilter::RowLimits limits = filter_.row_limits(squares_[row], radius);
    outer_[row] = limits.outer;
    inner_[row] = limits.inner;
  }

  ONEFOLD_INLINE void put_column(int column, const double* point, bool real) {
    ends_[column] = filter_.column_ends(round_point(point, rounded_columns_ + (column * padded_)));
    if (!real) ends_[column].low = quiet_nan<float>();
  }

  // Calls `sift(column, rows, products)` where some rows of a strip are not ruled out.
  template <class Sift>
  ONEFOLD_INLINE void multiply(int first_column, int first_row, Sift sift) const {
    TilePoints<float, kTileColumns, 2, 0> points{{}, rounded_rows_ + offset_of(first_row), dimensions_};
    for (int n = 0; n < kTileColumns; ++n) points.rows[n] = rounded_columns_ + ((first_column + n) * padded_);
    Vector<float> tile[2 * kTileColumns];
    points.fold<Float32Product>(metric_.in_float, tile);
    uint32_t any = 0;
#pragma GCC unroll 2
    for (int v = 0; v < 2; ++v) {
      const int row = first_row + (v * kLanes<float>);
      Vector<float> least = SimdLanes<float>::all(infinity<float>());
#pragma GCC unroll 8
      for (int n = 0; n < kTileColumns; ++n)
        least = lane_min(measures_of(tile[(2 * n) + v], row, ends_[first_column + n].low), least);
      any |= lane_bits(least <= load<Vector<float>>(outer_ + row));
    }
    if (any == 0) [[likely]]
      return;
    StripProducts products[kTileColumns];
#pragma GCC unroll 16
    for (int n = 0; n < 2 * kTileColumns; ++n) products[n / 2][n % 2] = tile[n];
#pragma GCC unroll 1
    for (int n = 0; n < kTileColumns; ++n) {
      const int column = first_column + n;
      if (const uint32_t near = within(products[n], first_row, ends_[column].low, outer_); near != 0)
        sift(column, near, products[n]);
    }
  }

  // Of a strip's rows.
  ONEFOLD_INLINE uint32_t surely_within(const StripProducts& products, int first_row, int column) const {
    return within(products, first_row, ends_[column].high, inner_);
  }

  ONEFOLD_INLINE ProductFilter::ColumnEnds measures(int row, int column, float product) const {
    return {product + (weights_[row] * ends_[column].low), product + (weights_[row] * ends_[column].high)};
  }

  ONEFOLD_INLINE float outer(int row) const { return outer_[row]; }
  ONEFOLD_INLINE double radius_above(int row, float high) const {
    return filter_.radius_above(squares_[row], high);
  }
  ONEFOLD_INLINE const double* exact_rows(int first_row) const { return exact_rows_ + offset_of(first_row); }

 private:
  // Of a row's first coordinate, in either type.
  ONEFOLD_INLINE int64_t offset_of(int row) const { return (row / kLeaf * kLeaf * padded_) + (row % kLeaf); }

  // Returns the square.
  ONEFOLD_INLINE double round_point(const double* point, float* to) const {
    constexpr int kSize = kLanes<double>;
    const double scale = filter_.scale();
    Vector<double> squares[2] = {};
    const auto put = [&](int k, Vector<double> values, Vector<double>& sum) {
      const Vector<double> offsets = (values - load_doubles(centre_ + k)) * scale;
      sum = multiply_add(offsets, offsets, sum);
      store(to + k, __builtin_convertvector(offsets, Vector<float, kSize>));
    };
    int k = 0;
    for (; k + (2 * kSize) <= dimensions_; k += 2 * kSize) {
      put(k, load_doubles(point + k), squares[0]);
      put(k + kSize, load_doubles(point + k + kSize), squares[1]);
    }
    for (; k < dimensions_; k += kSize)
      put(k, load_first<double>(point + k, lesser(kSize, dimensions_ - k)), squares[0]);
    const double square = sum_of_lanes<double>(squares[0] + squares[1]);
    if (!filter_.in_range(square)) __builtin_memset(to, 0, dimensions_ * sizeof(float));
    return square;
  }

  ONEFOLD_INLINE Vector<float> measures_of(Vector<float> products, int first_row, float end) const {
    return multiply_add(load<Vector<float>>(weights_ + first_row), SimdLanes<float>::all(end), products);
  }

  // The rows of a strip whose measure is at most their limit.
  ONEFOLD_INLINE uint32_t within(const StripProducts& products, int first_row, float end,
                                 const float* limits) const {
    uint32_t rows = 0;
#pragma GCC unroll 2
    for (int v = 0; v < 2; ++v) {
      const int row = first_row + (v * kLanes<float>);
      rows |= lane_bits(measures_of(products[v], row, end) <= load<Vector<float>>(limits + row))
              << (v * kLanes<float>);
    }
    return rows;
  }

  const MetricPlan& metric_;
  int dimensions_;
  int64_t padded_;
  ProductFilter filter_;

  double* centre_;
  double* exact_rows_;  // packed in leaves, as are the next
  float* rounded_rows_;
  float* rounded_columns_;

  ProductFilter::ColumnEnds ends_[kGroup];
  alignas(64) float weights_[kMostRows];
  alignas(64) float outer_[kMostRows];
  alignas(64) float inner_[kMostRows];
  double squares_[kMostRows];
};

}  // namespace
}  // namespace onefold::cpu
