// A few large groups of wide rows, such as the months of a climatology. Each is a reduction along an axis,
// whose kernels read many columns at once.
#pragma once

#include "groups/keyed_lines.hpp"
#include "onefold/core/context.hpp"
#include "reduce/outputs.hpp"

namespace onefold::detail {

// False, having written nothing, unless the job is of that kind and its keys are good. The results must be
// free of faults. On a GPU it waits for the keys, and so declines where faults are deferred.
bool reduce_large_groups(const KeyedRequest& request, const Outputs& outputs, const Context& context);

}  // namespace onefold::detail
