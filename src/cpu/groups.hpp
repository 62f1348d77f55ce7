// Reductions by label, and weighted histograms, on the CPU.
#pragma once

#include "fold/binning.hpp"
#include "fold/outputs.hpp"
#include "plan/lines.hpp"

namespace onefold::cpu {

// `lines` is one line, whose companion holds the keys. A bad label is reported to the outputs' faults.
void reduce_groups(const detail::Lines& lines, const detail::Grouping& grouping,
                   const detail::Outputs& outputs, int threads);

}  // namespace onefold::cpu
