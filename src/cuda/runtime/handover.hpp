// Moving data between the host, our kernels and another library's memory and streams. All are for the current
// GPU. A build without CUDA gets no_cuda/handover.cpp instead.
#pragma once

#include <memory>
#include <span>

#include "onefold/exact/totals.hpp"
#include "reduce/plan_lines.hpp"

namespace onefold::cuda {

// Throws ArgumentError during graph capture.
void wait_for(const char* operation, Stream stream);

// Later work on `consumer` comes after all that `producer` has now. Does not wait.
void order_streams(Stream producer, Stream consumer);

// From host memory, which is free again on return. Waits only above 64 KiB.
void queue_upload(const char* operation, void* to, const void* from, std::size_t bytes, Stream stream);

// Host memory that kernels can read.
std::shared_ptr<void> allocate_pinned(std::size_t bytes);

// Of one line with any strides and no mask, which is packed a piece at a time. Waits.
detail::Totals totals_of_line(const char* operation, const detail::Lines& lines, Stream stream);

}  // namespace onefold::cuda
