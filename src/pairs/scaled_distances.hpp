// Between a metric's distances and what a filter by matrix product works with: the squared distance, or for
// `dot` minus the product, of points that are scaled by a power of two.
#pragma once

#include <cfloat>

#include "pairs/metric_plan.hpp"

namespace onefold::detail {

class ScaledDistances {
 public:
  // `looseness` is no less than the relative error of a float64 distance's square, and of the steps here.
  ONEFOLD_INLINE ScaledDistances(const MetricPlan& metric, double scale, double looseness)
      : formula_(metric.formula), factor_(metric.in_double.factor), scale_(scale), looseness_(looseness) {}

  ONEFOLD_INLINE bool is_centred() const { return formula_ != FormulaId::dot; }
  ONEFOLD_INLINE double scale() const { return scale_; }

  // A pair above this is past the radius.
  ONEFOLD_INLINE double outer(double radius) const {
    return raised(scaled(greater(radius, -DBL_MAX) + kUnderflow));
  }

  // A pair below this is within it.
  ONEFOLD_INLINE double inner(double radius) const {
    return -raised(-scaled(radius < 0x1p-1000 && is_centred() ? 0 : radius - kUnderflow));
  }

  // No less than the distance of a pair that is at most `value`.
  ONEFOLD_INLINE double radius_above(double value) const {
    const double most = raised(value);
    if (formula_ == FormulaId::euclidean) return (__builtin_sqrt(greater(most, 0.0)) / scale_) + kUnderflow;
    return ((formula_ == FormulaId::squared ? most * factor_ : most) / scale_ / scale_) + kUnderflow;
  }

 private:
  // Distances that underflow or overflow tie with others that they are not equal to.
  static constexpr double kUnderflow = 0x1p-1020;

  ONEFOLD_INLINE double raised(double value) const {
    return value * (value > 0 ? 1 + looseness_ : 1 - looseness_);
  }

  ONEFOLD_INLINE double scaled(double distance) const {
    const double once = distance * scale_;
    if (formula_ == FormulaId::euclidean) return once * once;
    return formula_ == FormulaId::squared ? once * scale_ / factor_ : once * scale_;
  }

  FormulaId formula_;
  double factor_;
  double scale_;
  double looseness_;
};

}  // namespace onefold::detail
