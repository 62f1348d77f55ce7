// The checks of an all-pairs job that its plan cannot make. Those that read its data take O(N D), on the
// host, before any output.
#pragma once

#include "onefold/exact/order.hpp"
#include "pairs/plan.hpp"

namespace onefold::detail {

// False where the types alone show that all is well.
bool needs_data_checks(const PairPlan& plan);
bool may_overflow(const PairPlan& plan);

// For an integer operation: false where the extremes of the two inputs show that.
bool may_overflow(const PairPlan& plan, const Extremes& a, const Extremes& b);

// Throws for an integer result that would overflow, an integer that float64 cannot hold where it has to, and
// an angle out of range. The plan's inputs are on the host. Calls `poll` every few milliseconds, which may
// throw.
void check_data(const PairPlan& plan, void (*poll)());

}  // namespace onefold::detail
