// A task of any metric into any sink: float64 distances leaf by leaf, for the rows that are near enough.
#include "base/stop_pacer.hpp"
#include "cpu/pairs/leaf_pair.hpp"
#include "cpu/simd/pairs/register_tile.hpp"
#include "cpu/simd/pairs/row_leaf.hpp"

namespace onefold::cpu {
namespace {

static_assert(kLogLeaf == kLogPackWidth);

// In a tilted box, without the look at the neighbouring cells. A pair that is nearer than half of every width
// has fractional coordinates below a half, so wrapping alone finds its image.
template <class L>
struct WrappedTriclinic : Triclinic<L> {
  using F = Triclinic<L>;
  static constexpr bool kHeavy = false;

  ONEFOLD_INLINE static typename L::Real finish(const MetricParameters<double>& parameters,
                                                const typename F::State& difference) {
    return F::root_if_in_range(F::square(F::wrap(parameters, difference)));
  }
};

// Takes the first kRows out of `rows`.
template <template <class> class Formula, int kRows, int kVectors>
ONEFOLD_INLINE void measure_some(const LeafPair& pair, uint32_t& rows) {
  constexpr int kColumns = kVectors * kLanes<double>;
  const Packed& columns = pair.tasks.columns.points;
  int row[kRows];
  TilePoints<double, kRows, kVectors> points{{}, nullptr, columns.dimensions};
  for (int r = 0; r < kRows; ++r, rows &= rows - 1) {
    row[r] = __builtin_ctz(rows);
    points.rows[r] = pair.tasks.rows.points.at<double>(pair.first_row) + row[r];
  }
  for (int from = 0; from < kLeaf; from += kColumns) {
    points.columns = columns.at<double>(pair.first_column) + from;
    Vector<double> tile[kRows * kVectors];
    measure_tile<Formula<SimdLanes<double>>>(pair.tasks.metric.in_double, points, tile);
#pragma GCC unroll 8
    for (int n = 0; n < kRows * kVectors; ++n)
      store(&pair.out[row[n / kVectors]][from + ((n % kVectors) * kLanes<double>)], tile[n]);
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

}  // namespace

template <>
LeafMeasures leaf_measures<kThisIsa>(const PairTasks& tasks) {
  const MeasureRows exact =
      visit(tasks.metric.formula, []<template <class> class Formula>() { return &measure_rows<Formula>; });
  if (tasks.metric.formula != FormulaId::triclinic) return {exact, exact, infinity<double>()};
  const Space& space = tasks.space;
  const double width = lesser(space.periods[0], lesser(space.periods[1], space.periods[2]));
  return {exact, &measure_rows<WrappedTriclinic>, (width * (0.5 - 0x1p-20)) - space.slack};
}

template <Isa kIsa, class Sink>
void run_task(const PairTasks& tasks, const Task& task, const Sink& sink) {
  const LeafMeasures measures = leaf_measures<kIsa>(tasks);
  RowLeaf leaf(tasks, task, 0);
  typename Sink::Row states[kLeaf];
  uint32_t far = 0;  // those whose radius is past the near measure's
  const auto follow = [&](int row) {
    far = (far & ~(1U << row)) | (sink.radius(states[row]) > measures.near_radius ? 1U << row : 0);
    leaf.reaches[row] = tasks.space.reach(sink.radius(states[row]));
  };
  each_bit(leaf.real, [&](int row) {
    states[row] = sink.open(task, leaf.first + row, tasks.rows.indices[leaf.first + row]);
    follow(row);
  });

  uint32_t rows = leaf.real;
  alignas(64) LeafDistances distances;
  const auto near = [&](const Bounds& bounds) { return (rows = leaf.near(bounds)) != 0; };
  StopPacer pacer;
  tasks.each_leaf(task, near, [&](int64_t number) {
    pacer.after(int64_t{kLeaf} * kLeaf * tasks.columns.points.dimensions);
    const int64_t first = tasks.columns.first_position(task.frame, number);
    const uint32_t* indices = tasks.columns.indices + first;
    const uint32_t real = real_lanes(tasks.columns, number);
    const bool all = tasks.allows_all(task, number);
    ((rows & far) == 0 ? measures.near : measures.exact)({tasks, leaf.first, first, distances}, rows);
    const Sink own = sink;  // its stores cannot alias a local copy
    each_bit(rows, [&](int row) {
      uint32_t columns = at_most(distances[row], own.radius(states[row])) & real;
      if (columns == 0) return;
      if (!all) columns &= leaf.allowed(row, first);
      take_all(own, states[row], columns, indices, distances[row]);
      if constexpr (Sink::kNearFirst) follow(row);
    });
  });
  each_bit(leaf.real, [&](int row) { sink.close(states[row]); });
}

template void run_task<kThisIsa>(const PairTasks&, const Task&, const HistogramSink&);
template void run_task<kThisIsa>(const PairTasks&, const Task&, const HitSink&);
template void run_task<kThisIsa>(const PairTasks&, const Task&, const NearestSink&);

}  // namespace onefold::cpu
