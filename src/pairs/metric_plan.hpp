// From a Metric to the formula that computes it.
#pragma once

#include "onefold/metric.hpp"
#include "pairs/metrics/metrics.hpp"
#include "pairs/packing.hpp"

namespace onefold::detail {

struct MetricPlan {
  FormulaId formula = FormulaId::euclidean;
  Preparation preparation = Preparation::none;
  bool single = false;  // worked in float32
  int cost = 1;         // of a coordinate, roughly, in those of euclidean
  MetricParameters<float> in_float{};
  MetricParameters<double> in_double{};

  template <class R>
  ONEFOLD_INLINE const MetricParameters<R>& parameters() const {
    if constexpr (sizeof(R) == 4) {
      return in_float;
    } else {
      return in_double;
    }
  }
};

MetricPlan plan_metric(const Metric& metric, int dimensions, bool single);

}  // namespace onefold::detail
