// A task of any metric into any sink: float64 distances leaf by leaf, for the rows that are near enough.
#include "cpu/simd/pairs/register_tile.hpp"
#include "cpu/simd/pairs/row_leaf.hpp"
#include "cpu/stop_pacer.hpp"

namespace onefold::cpu {
namespace {

static_assert(kLogLeaf == kLogPackWidth);

using LeafDistances = double[kLeaf][kLeaf];

struct LeafPair {
  const PairTasks& tasks;
  int64_t first_row;
  int64_t first_column;
  LeafDistances& out;
};

template <template <class> class Formula>
__attribute__((noinline)) void redo_with_care(const LeafPair& pair, int row, int from, int count) {
  const auto* a = pair.tasks.rows.points.at<double>(pair.first_row + row);
  const Packed& columns = pair.tasks.columns.points;
  for (int first = from; first < from + count; first += kLanes<double>) {
    double* const out = &pair.out[row][first];
    const auto values = with_care<Formula<SimdLanes<double>>>(
        pair.tasks.metric.in_double, load<Vector<double>>(out), a,
        columns.at<double>(pair.first_column + first), columns.dimensions);
    __builtin_memcpy(out, &values, sizeof values);
  }
}

// Takes the first kRows out of `rows`.
template <template <class> class Formula, int kRows, int kVectors>
ONEFOLD_INLINE void measure_some(const LeafPair& pair, uint32_t& rows) {
  constexpr int kColumns = kVectors * kLanes<double>;
  const Packed& columns = pair.tasks.columns.points;
  int row[kRows];
  const double* points[kRows];
  for (int r = 0; r < kRows; ++r, rows &= rows - 1) {
    row[r] = __builtin_ctz(rows);
    points[r] = pair.tasks.rows.points.at<double>(pair.first_row) + row[r];
  }
  for (int from = 0; from < kLeaf; from += kColumns) {
    const RegisterTile<Formula<SimdLanes<double>>, kRows, kVectors> tile(
        pair.tasks.metric.in_double, points, columns.at<double>(pair.first_column) + from,
        columns.dimensions);
#pragma GCC unroll 8
    for (int n = 0; n < kRows * kVectors; ++n) {
      const Vector<double> values = tile.values[n / kVectors][n % kVectors];
      __builtin_memcpy(&pair.out[row[n / kVectors]][from + ((n % kVectors) * kLanes<double>)], &values,
                       sizeof values);
    }
    if (!tile.needs_care()) continue;
    for (const int each : row) redo_with_care<Formula>(pair, each, from, kColumns);
  }
}

template <template <class> class Formula>
void measure_rows(const LeafPair& pair, uint32_t rows) {
  using F = Formula<SimdLanes<double>>;
  if constexpr (!F::kHeavy) {
    constexpr int kVectors = sizeof(typename F::State) > kVectorBytes ? 1 : 2;
    while (__builtin_popcount(rows) >= 4) measure_some<Formula, 4, kVectors>(pair, rows);
  }
  while (rows != 0) measure_some<Formula, 1, F::kHeavy ? 1 : 4>(pair, rows);
}

ONEFOLD_INLINE uint32_t at_most(const double* distances, double radius) {
  uint32_t columns = 0;
  for (int lane = 0; lane < kLeaf; lane += kLanes<double>) {
    columns |= lane_bits(load<Vector<double>>(distances + lane) <= radius) << lane;
  }
  return columns;
}

}  // namespace

template <Isa kIsa, class Sink>
void run_task(const PairTasks& tasks, const Task& task, const Sink& sink) {
  const auto measure =
      visit(tasks.metric.formula, []<template <class> class Formula>() { return &measure_rows<Formula>; });
  RowLeaf leaf(tasks, task, 0);
  typename Sink::Row states[kLeaf];
  uint32_t limited = 0;  // the rows that only some indices matter to
  const auto follow = [&](int row) {
    leaf.reaches[row] = tasks.space.reach(sink.radius(states[row]));
    if constexpr (Sink::kNearFirst) limited |= sink.index_limit(states[row]) != kNoIndex ? 1U << row : 0;
  };
  each_bit(leaf.real, [&](int row) {
    states[row] = sink.open(task, leaf.first + row, tasks.rows.indices[leaf.first + row]);
    follow(row);
  });

  uint32_t rows = leaf.real;
  alignas(64) LeafDistances distances;
  const auto near = [&](const Bounds& bounds) {
    rows = leaf.near(bounds);
    if constexpr (Sink::kNearFirst) {
      each_bit(rows & limited,
               [&](int row) { rows ^= bounds.least_index >= sink.index_limit(states[row]) ? 1U << row : 0; });
      if (!tasks.splits_copies(bounds)) return rows != 0;
      each_bit(rows, [&](int row) {
        rows ^= tasks.sibling_suffices(bounds, tasks.rows.indices[leaf.first + row], sink.k) ? 1U << row : 0;
      });
    }
    return rows != 0;
  };
  // A search for the nearest takes all the columns in one task, however few of them it can skip.
  StopPacer pacer;
  tasks.each_leaf<Sink::kNearFirst>(task, near, [&](int64_t number) {
    pacer.after(int64_t{kLeaf} * kLeaf * tasks.columns.points.dimensions);
    const int64_t first = tasks.columns.first_position(task.frame, number);
    const uint32_t* indices = tasks.columns.indices + first;
    const uint32_t real = real_lanes(tasks.columns, number);
    const bool all = tasks.allows_all(task, number);
    measure({tasks, leaf.first, first, distances}, rows);
    const Sink own = sink;  // its stores cannot alias a local copy
    each_bit(rows, [&](int row) {
      uint32_t columns = at_most(distances[row], own.radius(states[row])) & real;
      if (columns == 0) return;
      if (!all) columns &= leaf.allowed(row, first);
      if constexpr (std::is_same_v<Sink, HitSink>) {
        if (own.hits == nullptr) {
          states[row].count += __builtin_popcount(columns);
          return;
        }
      }
      each_bit(columns, [&](int column) { own.take(states[row], indices[column], distances[row][column]); });
      follow(row);
    });
  });
  each_bit(leaf.real, [&](int row) { sink.close(states[row]); });
}

template void run_task<kThisIsa>(const PairTasks&, const Task&, const HistogramSink&);
template void run_task<kThisIsa>(const PairTasks&, const Task&, const HitSink&);
template void run_task<kThisIsa>(const PairTasks&, const Task&, const NearestSink&);

}  // namespace onefold::cpu
