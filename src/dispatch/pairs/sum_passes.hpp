// Arranges the points of a kernel's or a functor's sum, and walks their near pairs once or twice.
#pragma once

#include <cmath>

#include "dispatch/pairs/per_point.hpp"
#include "dispatch/pairs/search.hpp"
#include "pairs/term_sums.hpp"

namespace onefold::detail {

struct SumRequest {
  PairTerms terms;
  std::optional<Radius> cutoff;
  double reach = INFINITY;  // every term past it is 0
  PerPoint weights = {};
  std::vector<SumTarget> targets = {};  // of each component
};

// In float32 if `single`, and else in float64.
inline bool is_normal_as(bool single, double value) {
  return single ? std::isnormal(static_cast<float>(value)) : std::isnormal(value);
}

// Refuses weights that are not finite, or whose largest product is out of range.
BothSides<double> weights_on_host(const SumRequest& request, const PairPlan& plan, Stream stream);

// Writes the request's targets. `cutoff` is the greatest distance that counts.
void run_sum_passes(PairSearch& search, const PlannedPairs& pairs, const SumRequest& request, DType type,
                    double cutoff, const Context& context);

}  // namespace onefold::detail
