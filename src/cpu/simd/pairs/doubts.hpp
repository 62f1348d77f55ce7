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
  // The columns take the place of a tile's rows, since the band's rows lie in the lanes.
  TilePoints<double, DoubtQueue::kSize, 1, 0> points{{}, band, search.columns.dimensions};
  for (int n = 0; n < DoubtQueue::kSize; ++n)
    points.rows[n] = search.columns.at(queue.doubts[n < queue.count ? n : 0].position);
  measure_tile<Formula<SimdLanes<double>>>(search.metric.in_double, points, distances);
}

}  // namespace
}  // namespace onefold::cpu
