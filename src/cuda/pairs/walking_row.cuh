// What a row measures on a walk: each lane the gap to a node, or the distance to a column.
#pragma once

#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {

// Keeps the compiler from working an address out again for each coordinate.
__device__ inline const double* settled(const double* address) {
  asm("" : "+l"(address));
  return address;
}

// A gap's upper half is enough, since dropping the rest rounds down. Those halves compare as integers, which
// takes a fraction of the instructions, and all that are negative come to 0 in the end.
__device__ inline int upper_half(double value) { return __double2hiint(value); }
__device__ inline double from_upper_half(int half) { return __hiloint2double(greater(half, 0), 0); }

// Stands for the other formulas that has_wide_tree() admits, which share a kernel.
template <class L>
struct OtherFormula {};

// A row in registers. Zeros fill it up to kWidth, which change no distance and no gap.
template <template <class> class Formula, int kWidth>
class WalkingRow {
  using L = ScalarLanes<double>;
  static constexpr bool kIsOther = std::is_same_v<Formula<L>, OtherFormula<L>>;
  static constexpr bool kPeriodic = OneOf<Formula<L>, Orthorhombic<L>, Triclinic<L>>;

 public:
  static constexpr int kBlocks = kWidth == kAxes ? 4 : 3;  // on a multiprocessor

  __device__ WalkingRow(const Walks& walks, uint32_t position) : walks_(walks), position_(position) {
    load(settled(first_coordinate(walks.tasks.rows.points, position)), kLeaf, point_);
    if constexpr (kPeriodic)
      load(settled(first_coordinate(walks.tasks.rows.places, position)), kLeaf, place_);
  }

  // The upper half of the norm of the gaps to a lane's node: Space::gap(), rounded down.
  __device__ uint32_t gap_to(const double* ends) const {
    const Space& space = walks_.tasks.space;
    double lows[kWidth];
    double highs[kWidth];
    load(ends, 2 * kWarp, lows);
    load(ends + kWarp, 2 * kWarp, highs);
    double norm = 0;
    int widest = 0;
#pragma unroll
    for (int k = 0; k < kWidth; ++k) {
      const double at = kPeriodic ? place_[k] : point_[k];
      const double below = lows[k] - at;
      const double above = at - highs[k];
      int half = greater(upper_half(below), upper_half(above));
      if constexpr (kPeriodic) {
        half =
            lesser(half, lesser(upper_half(space.periods[k] + below), upper_half(space.periods[k] + above)));
        half = upper_half(from_upper_half(half) - space.slack);
      }
      widest = greater(widest, half);
      const double gap = from_upper_half(half);
      norm = kIsOther ? walks_.bound.with(norm, gap) : L::fma(gap, gap, norm);
    }
    if constexpr (std::is_same_v<Formula<L>, Triclinic<L>>) {
      // The sum needs the room that the tilt's factor gives it, but no one gap is longer than the distance.
      const double gap = from_upper_half(widest);
      return greater(upper_half(norm), upper_half(gap * gap * (walks_.bound.factor * (1 - 0x1p-19))));
    } else {
      return upper_half(norm);
    }
  }

  // Right where it is `needed`. May be infinite if no lane's sum of squares is within the limit of gap_to().
  __device__ double distance_to(uint32_t column, bool needed, uint32_t limit) const {
    const PairTasks& tasks = walks_.tasks;
    const MetricParameters<double>& parameters = tasks.metric.in_double;
    const double* first = settled(first_coordinate(tasks.columns.points, column));
    const auto own = [&] {
      return Point<double>(settled(first_coordinate(tasks.rows.points, position_)), kLeaf, axes());
    };
    const Point<double> other(first, kLeaf, axes());
    if constexpr (kIsOther) {
      switch (tasks.metric.formula) {
        case FormulaId::cityblock: return distance<Cityblock>(parameters, own(), other);
        case FormulaId::chebyshev: return distance<Chebyshev>(parameters, own(), other);
        case FormulaId::minkowski: return distance<Minkowski>(parameters, own(), other);
        default: return distance<Haversine>(parameters, own(), other);
      }
    } else {
      using F = Formula<L>;
      double coordinates[kWidth];
      load(first, kLeaf, coordinates);
      typename F::State state{};
#pragma unroll
      for (int k = 0; k < kWidth; ++k) F::step(parameters, state, 0, k, point_[k], coordinates[k]);
      if constexpr (!kPeriodic) {
        if (__all_sync(kAllLanes, static_cast<uint32_t>(upper_half(state)) > limit))
          return infinity<double>();
        if (tasks.metric.formula == FormulaId::squared) {
          const double found = SquaredEuclidean<L>::finish(parameters, state);
          return needed && isnan(found) ? SquaredEuclidean<L>::careful(parameters, own(), other) : found;
        }
      }
      const double found = F::finish(parameters, state);
      return needed && isnan(found) ? F::careful(parameters, own(), other) : found;
    }
  }

 private:
  __device__ int axes() const { return walks_.columns.axes; }

  __device__ void load(const double* first, int step, double (&to)[kWidth]) const {
#pragma unroll
    for (int k = 0; k < kWidth; ++k) to[k] = k == 0 || k < axes() ? __ldg(first + (k * step)) : 0;
  }

  const Walks& walks_;
  uint32_t position_;
  double point_[kWidth];
  double place_[kWidth];
};

}  // namespace onefold::cuda
