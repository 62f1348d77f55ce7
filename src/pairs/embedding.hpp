// Two metrics measure other points than they are given: `haversine` unit vectors in space, and `tanimoto`
// words of bits. Their inputs are turned into those once, and all later steps see plain float64 points.
#pragma once

#include <memory>

#include "pairs/plan.hpp"
#include "pairs/point_tree.hpp"

namespace onefold::detail {

inline bool needs_embedding(const MetricPlan& metric) {
  return metric.preparation == Preparation::unit_vectors || metric.preparation == Preparation::bit_words;
}

// Throws for types and dimensions that the metric does not take.
void check_embeddable(const PairPlan& plan);

// Throws for a point that is no latitude and longitude in radians. A NaN passes.
void check_radians(const Rows& rows, std::string_view name, void (*poll)());

// Of inputs on the host. `memory` holds the result.
Frames embedded(const Frames& input, Preparation preparation, int threads, std::shared_ptr<void>& memory);

// Replaces a plan's inputs, which are the first of these frames, if its metric needs that.
void embed(PairPlan& plan, Frames (&inputs)[2], int threads, std::shared_ptr<void> (&memory)[2]);

}  // namespace onefold::detail
