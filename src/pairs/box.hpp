#pragma once

#include "pairs/metric_plan.hpp"

namespace onefold::detail {

// Throws ArgumentError for a box too large or too small for R. An open axis gets zeros, so that nothing
// is wrapped along it.
template <class R>
void set_box(const Box& box, MetricParameters<R>& parameters);

// The lattice vectors that may take a pair's nearest image to another within `radius`, row after row. Of two
// opposites it has the one whose first count of cells that is not 0 is positive. Refuses too many.
std::vector<double> lattice_vectors(const MetricPlan& metric, int dimensions, double radius);

// Exact at multiples of 60 and of 90, and the same on every machine.
double cosine_of_degrees(double angle);

}  // namespace onefold::detail
