// What Accumulators ask of CUDA, with their GPU current. A build without it gets no_cuda/ instead.
#pragma once

#include <memory>

#include "onefold/device.hpp"
#include "reduce/cells.hpp"

namespace onefold::cuda {

// Zeroed by the time it returns.
std::shared_ptr<void> allocate_cells(std::size_t bytes);

// Between the two sides, of which one has a stride of 1. Waits.
void copy_words(std::int64_t* to, int to_stride, const std::int64_t* from, int from_stride, std::size_t count,
                Stream stream);

// Both are queued, and like their namesakes in cpu/.
void clear_cells(const detail::CellTable& table, Stream stream);
void round_cells(const detail::CellTable& table, DType type, const detail::Outputs& outputs, Stream stream);

}  // namespace onefold::cuda
