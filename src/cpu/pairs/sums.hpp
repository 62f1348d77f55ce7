// Sums of any function of pairs: a block of values is stored in the cache, and then reduced.
#pragma once

#include "pairs/row_sums.hpp"
#include "pairs/steps.hpp"

namespace onefold::cpu {

// The plans have some pairs.
detail::Totals total_of_pairs(const detail::PairPlan& plan, int threads, const detail::Share& report);
void sum_rows(const detail::RowSums& job, int threads, const detail::Share& report);

}  // namespace onefold::cpu
