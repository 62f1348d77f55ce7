// The GPU's GroupBackend. Only the first two wait, and not where faults are deferred.
#pragma once

#include "cuda/runtime/scratch.hpp"
#include "groups/backend.hpp"

namespace onefold::cuda {

bool sum_in_table(const detail::KeyedLines& keyed, const detail::SumOutput& output,
                  const detail::Context& context);
bool reduce_in_states(const char* operation, const detail::KeyedLines& keyed, const detail::Outputs& outputs,
                      const detail::Context& context);
std::shared_ptr<void> sort_rows(detail::KeyedLines& keyed, detail::Fault& fault,
                                const detail::Context& context);
void sum_sorted_rows(const detail::KeyedLines& keyed, const detail::SumOutput& output,
                     const detail::Context& context);
void reduce_in_stages(const detail::KeyedLines& keyed, const detail::Outputs& outputs,
                      const detail::Context& context);
void select_in_groups(const detail::KeyedLines& keyed, const detail::QuantileOutputs& outputs,
                      detail::Faults& faults, const detail::Context& context);

// Puts `values` in the order of their `keys`, which stay as they are. Equal ones keep their order.
void sort_by_keys(const std::uint32_t* keys, std::uint32_t* values, std::int64_t count, Stream stream);

}  // namespace onefold::cuda
