// From a Box to the parameters of the formulas that wrap a difference into it.
#pragma once

#include "pairs/metric_plan.hpp"

namespace onefold::detail {

// Throws ArgumentError for a box too large or too small for R. An open axis gets zeros, so that nothing
// is wrapped along it.
template <class R>
void set_box(const Box& box, MetricParameters<R>& parameters);

// Exact at multiples of 60 and of 90, and the same on every machine.
double cosine_of_degrees(double angle);

}  // namespace onefold::detail
