// The pairs that the ProductFilter leaves in doubt, and their float64 distances.
#pragma once

#include "cpu/pairs/product_search.hpp"
#include "cpu/simd/pairs/register_tile.hpp"

namespace onefold::cpu {
namespace {

constexpr int kBand = kLanes<double>;  // the rows that are rechecked together

// A column, and the rows of a band that are in doubt about it.
struct Doubt {
  uint32_t position;
  uint32_t lanes;
};

// Doubts wait until there are enough to hide the latency of their sums.
struct DoubtQueue {
  static constexpr int kSize = 8;

  Doubt doubts[kSize];
  int count;
};

template <template <class> class Formula>
void measure_doubts(const ProductSearch& search, const DoubtQueue& queue, const double* band,
                    Vector<double> (&distances)[DoubtQueue::kSize]) {
  using F = Formula<SimdLanes<double>>;
  const auto& parameters = search.metric.in_double;
  const int dimensions = search.columns.dimensions;
  const double* columns[DoubtQueue::kSize];
  for (int n = 0; n < DoubtQueue::kSize; ++n)
    columns[n] = search.columns.at(queue.doubts[n < queue.count ? n : 0].position);
  const RegisterTile<F, DoubtQueue::kSize, 1, F, 0> tile(parameters, columns, band, dimensions);
#pragma GCC unroll 8
  for (int n = 0; n < DoubtQueue::kSize; ++n) distances[n] = tile.values[n][0];
  if (!tile.needs_care()) return;
  for (int n = 0; n < queue.count; ++n) {
    if ((lane_bits(~(SimdLanes<double>::abs(distances[n]) >= 0)) & queue.doubts[n].lanes) != 0)
      distances[n] = with_care<F>(parameters, distances[n], columns[n], band, dimensions, 0);
  }
}

}  // namespace
}  // namespace onefold::cpu
