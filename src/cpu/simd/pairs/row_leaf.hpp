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
