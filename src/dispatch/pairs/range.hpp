// Bins over the range of a job's distances.
#pragma once

#include "onefold/core/pair_job.hpp"

namespace onefold::detail {

// The edges that `histogram` chooses for the stored float64 distances. It computes them all once. Waits.
std::vector<double> edges_around_pairs(PairJob job, int64_t bins, const Context& context);

}  // namespace onefold::detail
