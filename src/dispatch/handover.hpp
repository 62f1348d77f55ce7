// Handing data from the host to a GPU, and from our work to another library's.
#pragma once

#include <memory>
#include <vector>

#include "onefold/core/context.hpp"
#include "onefold/view.hpp"

namespace onefold::detail {

// A copy on the current GPU of all the memory that a host view spans, held by `memory`.
ArrayView copy_to_gpu(const char* operation, const ArrayView& array, std::shared_ptr<void>& memory);

// Whether the input is on the host and the work is for a GPU.
inline bool crosses_bus(const ArrayView& input, const Context& context) {
  return !input.on_device && context.device && context.device->is_gpu();
}

using GpuCopies = std::vector<std::shared_ptr<void>>;

// If so, it turns the input, and the others that are not null, into views of the copies that it returns.
[[nodiscard]] GpuCopies cross_bus(const char* operation, ArrayView& input,
                                  std::initializer_list<ArrayView*> others, const Context& context);

// To the context's GPU, on its stream. The host's memory is free again on return.
void queue_upload(const char* operation, void* to, const void* from, size_t bytes, const Context& context);

// Both are for the work that the GPU's legacy default stream has now.
void wait_for_default_stream(const char* operation, Device gpu);
void order_after_default_stream(Device gpu, Stream consumer);

}  // namespace onefold::detail
