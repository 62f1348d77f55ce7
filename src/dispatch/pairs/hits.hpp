// The pairs within a radius, for outputs that take them a few at a time.
#pragma once

#include <functional>

#include "onefold/core/pair_calls.hpp"

namespace onefold::detail {

struct HitList {
  int64_t count;

  // Hands over the hits [first, end), in order.
  std::function<void(int64_t first, int64_t end, const HitsSink& sink)> list;
};

// The greatest distance that the job lists for `radius`; for `dot`, minus the least product. Checks both.
double checked_farthest(const PlannedPairs& pairs, Radius radius);

// `farthest` is checked. The list serves while `use` runs. It runs inside run_waiting().
void with_hits(const PlannedPairs& pairs, double farthest, const std::function<void(const HitList&)>& use,
               const Context& context);

}  // namespace onefold::detail
