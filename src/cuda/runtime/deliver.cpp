// The memory of a call on strided arrays: which GPU has it, and how results reach the caller.
#include <optional>

#include "base/text.hpp"
#include "cuda/arrays.hpp"
#include "cuda/runtime/into.hpp"
#include "cuda/runtime/scratch.hpp"
#include "cuda/runtime/slots.hpp"

namespace onefold::cuda {
namespace {

int common_device(const char* operation, std::span<const Extent> inputs, Stream stream) {
  require_gpu();
  std::optional<int> common;
  for (const Extent& input : inputs) {
    if (input.bytes == 0) continue;
    const int device = device_of(input.first, input.bytes, stream, operation, input.role);
    if (device != common.value_or(device)) {
      throw ArgumentError(detail::join(operation, ": the input is on cuda:", *common, " and ", input.role,
                                       " on cuda:", device));
    }
    common = device;
  }
  return common ? *common : current_device();
}

}  // namespace

void deliver(const char* operation, std::span<const Extent> inputs, std::span<Output> outputs,
             const detail::Context& context, const std::function<void()>& work) {
  const Stream stream = context.stream;
  const DeviceScope scope(common_device(operation, inputs, stream));
  if (context.waits) refuse_capture(operation, stream);
  struct Copy {
    void* to;
    Scratch<char> from;
    std::size_t bytes;
  };
  std::vector<Copy> copies;
  for (Output& output : outputs) {
    const std::size_t bytes = output.count * output.element_bytes;
    if (bytes == 0) continue;
    if (context.to_host) {
      copies.push_back({output.data, Scratch<char>(bytes, stream), bytes});
      output.data = copies.back().from.data();
    } else {
      output.data = resolve_target(operation, output.data, output.element_bytes, stream, output.count);
    }
  }
  work();
  for (const Copy& copy : copies) {
    check(cudaMemcpyAsync(copy.to, copy.from.data(), copy.bytes, cudaMemcpyDeviceToHost, stream), operation);
  }
  if (context.waits) check(cudaStreamSynchronize(stream), operation);
}

void copy_into(const char* operation, const Extent& beside, void* target, const void* value,
               std::size_t bytes, Stream stream) {
  const DeviceScope scope(common_device(operation, {&beside, 1}, stream));
  detail::copy_to_device(resolve_target(operation, target, bytes, stream), value, bytes, stream);
}

std::shared_ptr<void> allocate_array(const char* operation, const Extent& beside, std::size_t bytes,
                                     Stream stream) {
  const DeviceScope scope(common_device(operation, {&beside, 1}, stream));
  if (is_capturing(stream)) {
    throw ArgumentError(
        detail::join(operation, ": a graph cannot own the result; give your own memory with into()"));
  }
  return {detail::allocate_on_device(bytes, 1), detail::FreeOnDevice{}};
}

std::shared_ptr<void> allocate_scalar(Stream stream) { return result_slot(stream); }

}  // namespace onefold::cuda
