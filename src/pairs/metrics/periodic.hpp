// The Euclidean distance to the nearest image, in an upright box and in a tilted one.
#pragma once

#include "pairs/metrics/formula.hpp"

namespace onefold::detail {

template <class L>
struct Orthorhombic : SquaresBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;

  ONEFOLD_INLINE static Real wrap(const MetricParameters<R>& parameters, int k, Real d) {
    return L::fma(L::rint(d * parameters.inverse_lengths[k]), L::all(-parameters.lengths[k]), d);
  }
  ONEFOLD_INLINE static Real difference(const MetricParameters<R>& parameters, int k, Real a, Real b) {
    return wrap(parameters, k, a - b);
  }

  ONEFOLD_INLINE static void step(const MetricParameters<R>& parameters, Real& sum, int, int k, Real a,
                                  Real b) {
    const Real d = difference(parameters, k, a, b);
    sum = L::fma(d, d, sum);
  }

  ONEFOLD_INLINE static Real unscaled(const MetricParameters<R>&, Real sum, Real back) {
    return SquaresBase<L>::from_scaled(sum, back, true, 1);
  }
  ONEFOLD_INLINE static Real finish(const MetricParameters<R>&, Real sum) {
    return SquaresBase<L>::root_if_in_range(sum);
  }
  template <class Coordinates>
  ONEFOLD_INLINE static Real careful(const MetricParameters<R>& parameters, Coordinates a, Coordinates b) {
    return SquaresBase<L>::rescaled(a.size(), [&](int k) { return wrap(parameters, k, a[k] - b[k]); }, true);
  }
};

// In a Minkowski-reduced basis of up to three dimensions the Voronoi cell has fractional coordinates below
// 3/2. So once they are rounded away, the shortest image is in this cell or in one of its 26 neighbours.
template <class L>
struct Triclinic : SquaresBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr bool kHeavy = true;

  struct State {
    Real x;
    Real y;
    Real z;
  };

  ONEFOLD_INLINE static void step(const MetricParameters<R>&, State& d, int, int k, Real a, Real b) {
    d = {k == 0 ? a - b : d.x, k == 1 ? a - b : d.y, k == 2 ? a - b : d.z};
  }

  ONEFOLD_INLINE static Real finish(const MetricParameters<R>& parameters, const State& difference) {
    const State d = wrap(parameters, difference);
    const Real own = square(d);
    if (!L::any(own > parameters.inner_square)) return SquaresBase<L>::root_if_in_range(own);
    Real least = own;
    for (const auto& image : parameters.images) {
      const Real other = square(moved(d, dot(d, image) > 0 ? L::all(1) : L::all(-1), image));
      least = other < least ? other : least;
    }
    least = own <= parameters.inner_square ? own : least;
    return SquaresBase<L>::root_if_in_range(least);
  }

  // The box's size is limited, so only a tiny or a non-finite difference comes here.
  template <class Coordinates>
  ONEFOLD_INLINE static Real careful(const MetricParameters<R>& parameters, Coordinates a, Coordinates b) {
    const State d = wrap(parameters, {a[0] - b[0], a[1] - b[1], a.size() > 2 ? a[2] - b[2] : Real{}});
    return SquaresBase<L>::rescaled(3, [&](int k) { return k == 0 ? d.x : (k == 1 ? d.y : d.z); }, true);
  }

  ONEFOLD_INLINE static Real square(const State& d) { return L::fma(d.z, d.z, L::fma(d.y, d.y, d.x * d.x)); }

  ONEFOLD_INLINE static Real dot(const State& d, const R (&v)[3]) {
    return L::fma(d.z, L::all(v[2]), L::fma(d.y, L::all(v[1]), d.x * v[0]));
  }

  // d - times * v.
  ONEFOLD_INLINE static State moved(const State& d, Real times, const R (&v)[3]) {
    return {L::fma(times, L::all(-v[0]), d.x), L::fma(times, L::all(-v[1]), d.y),
            L::fma(times, L::all(-v[2]), d.z)};
  }

  ONEFOLD_INLINE static State wrap(const MetricParameters<R>& parameters, const State& difference) {
    State d = difference;
    for (int k = 0; k < 3; ++k)
      d = moved(d, L::rint(dot(difference, parameters.reciprocal[k])), parameters.basis[k]);
    return d;
  }
};

}  // namespace onefold::detail
