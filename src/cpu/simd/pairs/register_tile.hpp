// The distances of a register tile's pairs, with those that need care redone.
#pragma once

#include "cpu/simd/pairs/tile_points.hpp"

namespace onefold::cpu {
namespace {

// The points of value n side by side. A `chosen` lane has its column, and any other has the row.
template <class R, class Points>
struct PointLanes {
  const Points& points;
  int n;
  decltype(Vector<R>{} < 0) chosen;

  ONEFOLD_INLINE int size() const { return points.dimensions; }
  ONEFOLD_INLINE Vector<R> operator[](int k) const {
    return chosen ? points.columns_at(n, k) : points.row_at(n, k);
  }
};

// Replaces each NaN by what the careful path gives. The other lanes measure from the row to itself, which is
// the cheapest.
template <class F, class R, class Points>
__attribute__((noinline)) void redo_with_care(const MetricParameters<R>& parameters, const Points points,
                                              typename Points::Values& values) {
#pragma GCC unroll 1
  for (int n = 0; n < Points::kCount; ++n) {
    const auto left_over = ~(SimdLanes<R>::abs(values[n]) >= 0);
    if (!any_lane(left_over)) continue;
    using Lanes = PointLanes<R, Points>;
    values[n] =
        left_over ? F::careful(parameters, Lanes{points, n, {}}, Lanes{points, n, left_over}) : values[n];
  }
}

// Turns sums of squares, of which some are out of range, into what SquaresBase::rescaled() gives. A sum's own
// size says which way to scale, so a redo is one more pass of the whole tile.
template <class F, class R, class Points>
__attribute__((noinline)) void redo_rescaled(const MetricParameters<R>& parameters, const Points points,
                                             typename Points::Values& sums) {
  using L = SimdLanes<R>;
  using Real = Vector<R>;
  using Bits = typename L::Bits;
  const R least = power_of_two<R>(F::kLeastInRange);
  const R up = power_of_two<R>(F::kRescale);
  const R down = power_of_two<R>(-F::kRescale);
  const auto each = [](auto use) __attribute__((always_inline)) {
#pragma GCC unroll 16
    for (int n = 0; n < Points::kCount; ++n) use(n);
  };
  const auto any = [&](auto holds) __attribute__((always_inline)) {
    decltype(Real{} < 0) found = {};
    each([&](int n) { found |= holds(n); });
    return any_lane(found);
  };
  typename Points::Values backs;
  each([&](int n) { backs[n] = L::all(1); });
  const auto redo = [&](auto chosen, R back, auto scale) __attribute__((always_inline)) {
    typename Points::Values scaled;
    each([&](int n) { scaled[n] = chosen(n) ? Real{} : L::all(1); });  // keeps the others from subnormals
    points.each_step([&](int n, int k, Real a, Real b) __attribute__((always_inline)) {
      const Real d = scale(F::difference(parameters, k, a, b));
      scaled[n] = L::fma(d, d, scaled[n]);
    });
    each([&](int n) {
      backs[n] = chosen(n) ? L::all(back) : backs[n];
      sums[n] = chosen(n) ? scaled[n] : sums[n];
    });
  };

  // Duplicate points are the usual case, and comparing bits is a third of the work.
  const auto zeros_are_apart = [&]() __attribute__((always_inline)) {
    Bits differing[Points::kCount] = {};
    points.each_step([&](int n, int, Real a, Real b) __attribute__((always_inline)) {
      differing[n] |= bit_cast<Bits>(a) ^ bit_cast<Bits>(b);
    });
    return any([&](int n) { return (sums[n] == 0) & (differing[n] != 0); });
  };
  const auto small = [&](int n) { return sums[n] < least; };
  if (any(small) && (any([&](int n) { return small(n) & (sums[n] != 0); }) || zeros_are_apart()))
    redo(small, down, [&](Real d) { return d * up; });

  // A scaled square below half the least subnormal changes no sum. It is left out, since some processors take
  // over a hundred cycles for a step that meets a subnormal.
  constexpr int kHalfOfLeast = -FloatLayout<R>::kBias - FloatLayout<R>::kFractionBits;
  const R negligible = power_of_two<R>((kHalfOfLeast >> 1) + F::kRescale);
  const auto overflowed = [&](int n) { return sums[n] == infinity<R>(); };
  if (any(overflowed))
    redo(overflowed, up, [&](Real d) { return (L::abs(d) < negligible ? Real{} : d) * down; });

  each([&](int n) {
    sums[n] = sums[n] >= 0 ? F::unscaled(parameters, sums[n], backs[n]) : L::all(quiet_nan<R>());
  });
}

// Every second value is finished by `Other`, which gives the same bits as F.
template <class F, class Other = F, class R, class Points>
ONEFOLD_INLINE void measure_tile(const MetricParameters<R>& parameters, const Points& points,
                                 typename Points::Values& values) {
  using L = SimdLanes<R>;
  // On a copy, since the values would leave their registers for good if their address were taken.
  const auto redo = [&](auto function, const auto& from) __attribute__((always_inline)) {
    typename Points::Values copy;
#pragma GCC unroll 16
    for (int n = 0; n < Points::kCount; ++n) copy[n] = from[n];
    function(parameters, points, copy);
#pragma GCC unroll 16
    for (int n = 0; n < Points::kCount; ++n) values[n] = copy[n];
  };
  typename F::State states[Points::kCount];
  points.template fold<F>(parameters, states);

  Vector<R> total = {};  // any NaN or infinity shows in it
  if constexpr (requires { &F::unscaled; }) {
    Vector<R> least = states[0];
#pragma GCC unroll 16
    for (const Vector<R> sum : states) {
      least = lane_min(least, sum);
      total += sum;
    }
    if (any_lane(~((least >= power_of_two<R>(F::kLeastInRange)) & (total < infinity<R>())))) [[unlikely]]
      return redo(redo_rescaled<F, R, Points>, states);
#pragma GCC unroll 16
    for (int n = 0; n < Points::kCount; ++n) {
      values[n] = n % 2 == 1 ? Other::unscaled(parameters, states[n], L::all(1))
                             : F::unscaled(parameters, states[n], L::all(1));
    }
  } else {
#pragma GCC unroll 16
    for (int n = 0; n < Points::kCount; ++n) total += values[n] = F::finish(parameters, states[n]);
    if (any_lane(~(L::abs(total) >= 0))) [[unlikely]]
      redo(redo_with_care<F, R, Points>, values);
  }
}

}  // namespace
}  // namespace onefold::cpu
