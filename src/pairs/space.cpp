#include "pairs/space.hpp"

#include <algorithm>
#include <cmath>

namespace onefold::detail {
namespace {

double dot(const double (&a)[kAxes], const double (&b)[kAxes]) {
  return (a[0] * b[0]) + (a[1] * b[1]) + (a[2] * b[2]);
}

// Along tilted normals a squared length grows by at most the largest eigenvalue of their dot products, which
// Gershgorin's discs bound.
void set_tilted(const MetricParameters<double>& parameters, int dimensions, Space& space) {
  for (int k = 0; k < dimensions; ++k) {
    if (dot(parameters.reciprocal[k], parameters.reciprocal[k]) == 0) {
      space.normals[k][k] = 1;
      space.periods[k] = 0;
      continue;
    }
    space.periods[k] = 1 / std::sqrt(dot(parameters.reciprocal[k], parameters.reciprocal[k]));
    for (int axis = 0; axis < kAxes; ++axis) {
      space.normals[k][axis] = parameters.reciprocal[k][axis] * space.periods[k];
    }
  }
  for (const auto& normal : space.normals) {
    double disc = 0;
    for (const auto& other : space.normals) disc += std::abs(dot(normal, other));
    space.factor = std::max(space.factor, disc);
  }
}

}  // namespace

Space space_of(const MetricPlan& metric, int dimensions, double magnitude) {
  Space space;
  space.preparation = metric.preparation;
  const FormulaId formula = metric.formula;
  // Listed, so that a new formula skips nothing until its bound is worked out below.
  constexpr FormulaId kBounded[] = {
      FormulaId::euclidean, FormulaId::squared,   FormulaId::cityblock,
      FormulaId::chebyshev, FormulaId::minkowski, FormulaId::orthorhombic,
      FormulaId::triclinic, FormulaId::haversine};  // an arc is no shorter than its chord
  space.searchable = dimensions <= kAxes && std::ranges::count(kBounded, formula) > 0;
  if (!space.searchable) return space;
  std::ranges::fill(space.periods, INFINITY);
  space.periodic = formula == FormulaId::orthorhombic || formula == FormulaId::triclinic;
  space.squared = formula == FormulaId::squared;
  if (space.squared) space.factor = 1 / metric.in_double.factor;
  // These are at least the largest difference.
  if (formula == FormulaId::chebyshev || formula == FormulaId::minkowski) space.factor = dimensions;
  if (formula == FormulaId::triclinic) set_tilted(metric.in_double, dimensions, space);
  for (int k = 0; k < dimensions && space.periodic; ++k) {
    if (formula == FormulaId::orthorhombic) {
      space.normals[k][k] = 1;
      space.periods[k] = metric.in_double.lengths[k];
    }
    // An open axis gets a period that no two points are half of apart.
    if (space.periods[k] == 0) space.periods[k] = std::max(4 * magnitude, 1e-300);
    // Each of a few dozen roundings is below 2^-53 of a few times this size.
    space.slack = std::max(space.slack, 0x1p-43 * (magnitude + space.periods[k]));
  }
  space.factor *= 1 + 0x1p-20;  // far above the relative rounding of a distance and of a gap
  return space;
}

bool may_skip(const Space& space, const Bounds& extent, double radius) {
  if (!space.searchable) return false;
  double farthest = 0;
  for (int k = 0; k < kAxes; ++k) {
    double span = space.preparation == Preparation::none ? extent.high[k] - extent.low[k] : 2;
    if (space.periodic) span = std::isfinite(space.periods[k]) ? space.periods[k] / 2 : 0;
    farthest += span * span;
  }
  return space.reach(radius) < farthest;
}

}  // namespace onefold::detail
