#pragma once

#include "onefold/formulas/metrics.hpp"
#include "onefold/metric.hpp"

namespace onefold::detail {

// Throws ArgumentError for a box too large or too small for R.
template <class R>
void set_box(const Box& box, MetricParameters<R>& parameters);

}  // namespace onefold::detail
