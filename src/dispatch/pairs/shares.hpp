// How the ranks share an all-pairs job. Each has all the inputs, and rank 0 or all of them get the result.
#pragma once

#include "base/ranks.hpp"
#include "pairs/frame_plan.hpp"

namespace onefold::detail {

// They all make the same calls, with outputs on the host.
inline const Ranks& ranks_of(const Context& context) {
  return context.ranks != nullptr ? *context.ranks : Ranks::alone();
}

// This rank's rows, which hold as many pairs as any other's, to within a row or two.
PairPlan own_rows(PairPlan plan, const Ranks& ranks);
FramePlan own_rows(FramePlan framed, const Ranks& ranks);

// The ranks take turns to `make` the results `all`, of `size` bytes each, and rank 0's `sink` gets them in
// order.
void relay(const Ranks& ranks, Stretch all, int size,
           const std::function<void(Stretch, const ChunkSink&)>& make, const ChunkSink& sink);

}  // namespace onefold::detail
