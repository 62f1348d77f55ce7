// Stores the distances of a block, one register tile at a time.
#include "cpu/pairs/stored.hpp"
#include "cpu/simd/pairs/register_tile.hpp"

namespace onefold::cpu {
namespace {

template <template <class> class Formula, class R>
class DistanceTiles {
  using L = SimdLanes<R>;
  using F = Formula<L>;
  using Real = Vector<R>;
  static constexpr int kRows = F::kHeavy ? 1 : 4;
  static constexpr int kMostVectors = kThisIsa == Isa::avx512 ? (1 << kLogPackWidth) / kLanes<R> : 2;
  static constexpr int kVectors = sizeof(typename F::State) > sizeof(Real) ? 1 : kMostVectors;
  static constexpr int kColumns = kVectors * kLanes<R>;

 public:
  DistanceTiles(const MetricParameters<R>& parameters, const Packed& a, const Packed& b,
                const PairBlock& block, bool narrow, void* out)
      : parameters_(parameters), a_(a), b_(b), block_(block), narrow_(narrow), out_(out) {}

  void fill() const {
    for (int64_t i = block_.row_first; i < block_.row_end; i += kRows) fill_band(i);
  }

 private:
  // Short points wait for the square-root unit. Taking half the roots elsewhere made a Xeon 1.6 times as
  // fast.
  using Other = std::conditional_t<std::is_same_v<F, Euclidean<L>>, Euclidean<NewtonLanes<R>>, F>;
  using Points = TilePoints<R, kRows, kVectors>;

  void fill_band(int64_t first_row) const {
    // A short last band repeats its last row, which stores the same values twice.
    int64_t row[kRows];
    int64_t offset[kRows];
    Points points{{}, nullptr, b_.dimensions};
    for (int r = 0; r < kRows; ++r) {
      row[r] = lesser(first_row + r, block_.row_end - 1);
      offset[r] = block_.offset(row[r]);
      points.rows[r] = a_.at<R>(row[r]);
    }
    const int64_t whole_from = block_.first_column(row[kRows - 1]);
    const int64_t end = block_.column_end;
    const Packed b{b_.data, b_.count, points.dimensions, kLogPackWidth};
    void* const out = out_;
    const bool narrow = narrow_;
    for (int64_t j = block_.first_column(first_row) / kColumns * kColumns; j < end; j += kColumns) {
      points.columns = b.at<R>(j);
      typename Points::Values tile;
      measure_tile<F, Other>(parameters_, points, tile);
      if (j < whole_from || j + kColumns > end) [[unlikely]] {
        R values[kRows * kColumns];
#pragma GCC unroll 16
        for (int n = 0; n < Points::kCount; ++n) store(values + (n * kLanes<R>), tile[n]);
        store_edge(values, row, j);
        continue;
      }
#pragma GCC unroll 16
      for (int n = 0; n < kRows * kVectors; ++n) {
        const Real values = tile[n];
        const int64_t at = offset[n / kVectors] + j + ((n % kVectors) * kLanes<R>);
        if (sizeof(R) == 8 && narrow) {
          store_ahead(static_cast<float*>(out) + at,
                      __builtin_convertvector(values, Vector<float, kLanes<R>>));
        } else {
          store_ahead(static_cast<R*>(out) + at, values);
        }
      }
    }
  }

  // Asks for the lines ahead too: a store that misses the cache holds up all the later ones.
  template <class Values>
  ONEFOLD_INLINE static void store_ahead(void* to, Values values) {
    prefetch_ahead<1>(to, 512);
    store(to, values);
  }

  // Of a tile that the block holds only part of.
  __attribute__((noinline)) void store_edge(const R* values, const int64_t (&row)[kRows],
                                            int64_t first) const {
    for (int r = 0; r < kRows; ++r, values += kColumns) {
      const int64_t offset = block_.offset(row[r]);
      const int64_t end = lesser(first + kColumns, block_.column_end);
      for (int64_t j = greater(first, block_.first_column(row[r])); j < end; ++j) {
        if (narrow_) {
          static_cast<float*>(out_)[offset + j] = static_cast<float>(values[j - first]);
        } else {
          static_cast<R*>(out_)[offset + j] = values[j - first];
        }
      }
    }
  }

  const MetricParameters<R>& parameters_;
  const Packed& a_;
  const Packed& b_;
  const PairBlock& block_;
  bool narrow_;
  void* out_;
};

}  // namespace

template <>
void fill_distances<kThisIsa>(const MetricPlan& metric, const Packed& a, const Packed& b,
                              const PairBlock& block, bool narrow, void* out) {
  visit(metric.formula, [&]<template <class> class Formula>() {
    if constexpr (Formula<SimdLanes<double>>::kHasFloat32) {
      if (metric.single)
        return DistanceTiles<Formula, float>(metric.in_float, a, b, block, false, out).fill();
    }
    DistanceTiles<Formula, double>(metric.in_double, a, b, block, narrow, out).fill();
  });
}

}  // namespace onefold::cpu
