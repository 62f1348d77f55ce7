// What lets a search in up to three dimensions skip a box of points without changing any answer.
//
// Each point has a Place. For every pair whose float64 distance is at most r, the squared gap between their
// places is at most reach(r), and the gap to a box is no more than the gap to any place in it.
#pragma once

#include "pairs/metric_plan.hpp"
#include "pairs/point_tree.hpp"

namespace onefold::detail {

struct Space {
  bool searchable = false;
  Preparation preparation = Preparation::none;
  bool periodic = false;
  double normals[kAxes][kAxes] = {};  // of a box's faces: a place is measured along them
  double periods[kAxes] = {};         // the widths between those faces; infinite where there are none
  double slack = 0;                   // for the roundings in wrapping a place and a difference
  bool squared = false;               // the metric is a sum of squares itself
  double factor = 1;

  ONEFOLD_HD Place place_of(const Rows& rows, int64_t row) const {
    Place point{};
    pack_point<double>(rows, row, preparation, {point.at, 1, rows.dimensions, 0}, 0);
    if (!periodic) return point;
    Place place{};
    for (int k = 0; k < rows.dimensions; ++k) {
      double along = 0;
      for (int axis = 0; axis < kAxes; ++axis) along += normals[k][axis] * point.at[axis];
      place.at[k] = __builtin_fma(__builtin_floor(along / periods[k]), -periods[k], along);
    }
    return place;
  }

  // The least term keeps all whose squares may have underflowed.
  ONEFOLD_INLINE double reach(double radius) const {
    return ((squared ? radius : radius * radius) * factor) + 0x1p-900;
  }

  // From a place to an interval, along an axis. `Real` is a double or a vector of them, and so is either.
  template <class Real, class Ends, class At>
  ONEFOLD_INLINE Real gap(int axis, const Ends& low, const Ends& high, const At& at) const {
    const Real below = low - at;
    const Real above = at - high;
    Real least = below > above ? below : above;
    if (periodic) {
      const Real around = periods[axis] + (below > above ? above : below);
      least = (around < least ? around : least) - slack;
    }
    return least > 0 ? least : Real{};
  }

  template <class Real>
  ONEFOLD_INLINE Real gap_square(const Bounds& bounds, const Real (&at)[kAxes]) const {
    Real sum{};
    ONEFOLD_UNROLL
    for (int k = 0; k < kAxes; ++k) {
      const Real along = gap<Real>(k, bounds.low[k], bounds.high[k], at[k]);
      sum += along * along;
    }
    return sum;
  }
};

// `magnitude` bounds every coordinate.
Space space_of(const MetricPlan& metric, int dimensions, double magnitude);

// Whether any two of the points within `extent` may be more than `radius` apart.
bool may_skip(const Space& space, const Bounds& extent, double radius);

}  // namespace onefold::detail
