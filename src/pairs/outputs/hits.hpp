// The pairs within a radius: one pass counts each row's, and a second lists them, a few rows at a time.
#pragma once

#include <functional>

#include "onefold/core/pair_calls.hpp"

namespace onefold::detail {

struct HitList {
  int64_t count;

  // Hands over the hits [first, end), in order.
  std::function<void(int64_t first, int64_t end, const HitsSink& sink)> list;
};

// The greatest distance that the job lists for `radius`. Checks both.
double checked_farthest(const PairJob& job, Radius radius);

// `farthest` is checked. The list serves while `use` runs.
void with_hits(const PairJob& job, double farthest, const std::function<void(const HitList&)>& use);

}  // namespace onefold::detail
