// The vectors to a point's images. Each is that to the nearest, plus a lattice vector.
#pragma once

#include "pairs/metric_plan.hpp"

namespace onefold::detail {

// The image whose square Triclinic::finish() takes, of a difference that is wrapped. It is odd to the bit.
template <class L>
ONEFOLD_INLINE typename Triclinic<L>::State nearest_image(
    const MetricParameters<typename L::Scalar>& parameters, const typename Triclinic<L>::State& wrapped) {
  using F = Triclinic<L>;
  auto least = F::square(wrapped);
  const auto may_move = least > parameters.inner_square;
  if (!L::any(may_move)) return wrapped;
  auto nearest = wrapped;
  for (const auto& image : parameters.images) {
    const auto other = F::moved(wrapped, F::dot(wrapped, image) > 0 ? L::all(1) : L::all(-1), image);
    const auto square = F::square(other);
    const auto nearer = may_move & (square < least);
    least = nearer ? square : least;
    nearest = {nearer ? other.x : nearest.x, nearer ? other.y : nearest.y, nearer ? other.z : nearest.z};
  }
  return nearest;
}

// Turns the difference of two points into the displacement of the nearest image, in any box or none.
ONEFOLD_INLINE void to_nearest_image(const MetricPlan& metric, int dimensions, double* d) {
  using L = ScalarLanes<double>;
  const MetricParameters<double>& parameters = metric.in_double;
  for (int k = 0; k < dimensions && metric.formula == FormulaId::orthorhombic; ++k)
    d[k] = Orthorhombic<L>::wrap(parameters, k, d[k]);
  if (metric.formula != FormulaId::triclinic) return;
  const auto nearest =
      nearest_image<L>(parameters, Triclinic<L>::wrap(parameters, {d[0], d[1], dimensions > 2 ? d[2] : 0}));
  d[0] = nearest.x;
  d[1] = nearest.y;
  if (dimensions > 2) d[2] = nearest.z;
}

// The distance of the image at nearest + sign * vector.
ONEFOLD_INLINE double image_distance(const double* nearest, double sign, const double* vector,
                                     int dimensions) {
  double square = 0;
  for (int k = 0; k < dimensions; ++k) {
    const double d = nearest[k] + (sign * vector[k]);
    square = __builtin_fma(d, d, square);
  }
  return __builtin_sqrt(square);
}

}  // namespace onefold::detail
