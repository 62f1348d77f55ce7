// A reduction along axes that needs no plan, for a caller who vouches for its memory.
#pragma once

#include <vector>

#include "onefold/core/reduce_plan.hpp"

namespace onefold::detail {

// The input has elements, and it and `result` are on `gpu`. Asking CUDA that is a tenth of a small call. The
// query wants one statistic, which is neither a formula nor a sum of integers, so nothing can go wrong.
void queue_reduction(const char* name, const ArrayView& input, std::vector<bool> is_reduced,
                     const Query& query, void* result, Device gpu, Stream stream);

}  // namespace onefold::detail
