// Chooses among a back end's ways to reduce by segment and by group.
#pragma once

#include <functional>

#include "groups/backend.hpp"

namespace onefold::detail {

// The outputs' faults are where the work runs. If the rows are sorted, `sorted` is called before they are
// read.
void reduce_keyed(const char* operation, KeyedLines keyed, const SumOutput& output, bool on_device,
                  const Context& context, const std::function<void()>& sorted = {});
void select_keyed(const char* operation, KeyedLines keyed, const QuantileOutputs& outputs, Faults& faults,
                  bool on_device, const Context& context);

}  // namespace onefold::detail
