// A task's leaf of rows, and which of them a node of columns is near.
#pragma once

#include "cpu/pairs/backend.hpp"
#include "cpu/simd/lanes.hpp"

namespace onefold::cpu {
namespace {

// The lanes of a leaf that are not padding.
ONEFOLD_INLINE uint32_t real_lanes(const PointTree& tree, int64_t leaf) {
  return UINT32_MAX >> greater<int64_t>(((leaf + 1) << kLogLeaf) - tree.count, 0);
}

ONEFOLD_INLINE uint32_t at_most(const double* distances, double radius) {
  uint32_t columns = 0;
  for (int lane = 0; lane < kLeaf; lane += kLanes<double>) {
    columns |= lane_bits(load<Vector<double>>(distances + lane) <= radius) << lane;
  }
  return columns;
}

// The test of BinFinder, for a leaf of distances at once. Of those up to the last edge, it returns the ones
// whose bin is sure, which is then in the low half of their word. Duplicate points lie on a first edge of 0.
ONEFOLD_INLINE uint32_t find_sure_bins(const BinFinder& find, const double* distances,
                                       uint64_t (&bins)[kLeaf]) {
  constexpr double kWhole = 0x1.8p52;  // adding it leaves the nearest integer in the last bits
  if (find.inverse_step == 0) return 0;
  uint32_t sure = 0;
  for (int lane = 0; lane < kLeaf; lane += kLanes<double>) {
    const auto values = load<Vector<double>>(distances + lane);
    const Vector<double> steps = (values - find.low) * find.inverse_step;
    const Vector<double> whole = (steps - 0.5) + kWhole;
    const auto inside = SimdLanes<double>::abs(steps - (whole - kWhole) - 0.5) < 0.5 - find.unevenness;
    sure |= lane_bits((inside & (values > find.low)) | (values == find.low)) << lane;
    store(bins + lane, whole);
  }
  return sure;
}

// Gives a row's distances to some columns of a leaf to the sink.
template <class Sink>
ONEFOLD_INLINE void take_all(const Sink& sink, typename Sink::Row& row, uint32_t columns,
                             const uint32_t* indices, const double* distances) {
  if constexpr (std::is_same_v<Sink, HitSink>) {
    const int count = __builtin_popcount(columns);
    if (sink.hits == nullptr) return void(row.count += count);
    Candidate* to = sink.hits + sink.starts[row.number] + fetch_add(sink.counts + row.number, count);
    each_bit(columns, [&](int column) { *to++ = Candidate::of(indices[column], distances[column]); });
  } else {
    if constexpr (std::is_same_v<Sink, HistogramSink>) {
      uint64_t bins[kLeaf];
      const uint32_t sure = columns & find_sure_bins(sink.find, distances, bins);
      columns ^= sure;
      if (sink.term == Term::none && !sink.tally.contended) {
        const WordTable own{sink.tally.words, 1, false};  // with constants, an addition is one instruction
        const auto count = [&](int column) { own.add_one(kCountWords * (bins[column] & UINT32_MAX)); };
#pragma GCC unroll 8
        for (int column = 0; column < kLeaf && sure == UINT32_MAX; ++column) count(column);
        if (sure != UINT32_MAX) each_bit(sure, count);
      } else {
        each_bit(sure, [&](int column) {
          sink.add(sink.tally, bins[column] & UINT32_MAX, row, sink.column_value(indices[column]));
        });
      }
    }
    each_bit(columns, [&](int column) { sink.take(row, indices[column], distances[column]); });
  }
}

struct RowLeaf {
  const PairTasks& tasks;
  int64_t first;
  uint32_t real;
  double reaches[kLeaf];

  ONEFOLD_INLINE RowLeaf(const PairTasks& owner, const Task& task, double radius)
      : tasks(owner),
        first(tasks.rows.first_position(task.frame, task.leaf)),
        real(real_lanes(tasks.rows, task.leaf)) {
    for (double& reach : reaches) reach = tasks.space.reach(radius);
  }

  ONEFOLD_INLINE uint32_t near(const Bounds& bounds) const {
    using Real = Vector<double>;
    const double* places = tasks.rows.places.at<double>(first);
    uint32_t rows = 0;
    for (int lane = 0; lane < kLeaf; lane += kLanes<double>) {
      const Real at[kAxes] = {load<Real>(places + lane), load<Real>(places + kLeaf + lane),
                              load<Real>(places + (2 * kLeaf) + lane)};
      rows |= lane_bits(tasks.space.gap_square(bounds, at) <= load<Real>(reaches + lane)) << lane;
    }
    return rows & real;
  }

  // The columns of the leaf at `first_column` that a row may pair with.
  ONEFOLD_INLINE uint32_t allowed(int row, int64_t first_column) const {
    const uint32_t key = tasks.key(first + row, tasks.rows.indices[first + row]);
    if (tasks.pairing == Pairing::later_position) {
      return key < first_column ? UINT32_MAX : (UINT32_MAX << 1) << (key - first_column);
    }
    uint32_t columns = 0;
    for (int lane = 0; lane < kLeaf; lane += kLanes<uint32_t>) {
      const auto keys = load<Vector<uint32_t>>(tasks.columns.indices + first_column + lane);
      columns |= lane_bits(tasks.pairing == Pairing::others ? keys != key : keys > key) << lane;
    }
    return columns;
  }
};

}  // namespace
}  // namespace onefold::cpu
