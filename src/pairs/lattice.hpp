// The periodic images besides the nearest.
#pragma once

#include <vector>

#include "pairs/metric_plan.hpp"

namespace onefold::detail {

// The lattice vectors that may take a pair's nearest image to another within `radius`, row after row. Of two
// opposites it has the one whose first count of cells that is not 0 is positive. Refuses too many.
std::vector<double> lattice_vectors(const MetricPlan& metric, int dimensions, double radius);

}  // namespace onefold::detail
