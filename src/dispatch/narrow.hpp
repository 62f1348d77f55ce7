// Results of 16 bits for PyTorch's operators, from the float32 results of the same reduction.
#pragma once

#include "onefold/core/reduce_plan.hpp"

namespace onefold::detail {

// `wide` has the shape of the input's first axes, and the others are reduced. The second operand and the mask
// are broadcast to the input. The query's types are those of `result`.
void narrow_results(const char* operation, const ArrayView& wide, Operands operands,
                    std::optional<ArrayView> mask, const Query& query, void* result, const Context& context);

}  // namespace onefold::detail
