// Accumulators in host memory, where planes are never interleaved.
#pragma once

#include <memory>

#include "reduce/cells.hpp"

namespace onefold::cpu {

// Zeroed. A plane that is never used takes no real memory.
std::shared_ptr<void> allocate_cells(double bytes);

void clear_cells(const detail::CellTable& table, int threads);

// `type` is that of the terms.
void round_cells(const detail::CellTable& table, DType type, const detail::Outputs& outputs, int threads);

}  // namespace onefold::cpu
