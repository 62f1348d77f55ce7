// The chunk pipeline: later chunks are computed and copied while the caller's thread takes the current one.
#pragma once

#include "plan/pair_plan.hpp"

namespace onefold::detail {

// Hands the pairs [first, end) of a checked plan to `sink`, in order, and reports progress after each chunk.
void stream_pairs(const PairJob& job, const PairPlan& plan, Device device, int64_t first, int64_t end,
                  const ChunkSink& sink);

}  // namespace onefold::detail
