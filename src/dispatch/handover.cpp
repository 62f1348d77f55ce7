#include "dispatch/handover.hpp"

#include "base/stop.hpp"
#include "cuda/backend.hpp"
#include "cuda/runtime/handover.hpp"
#include "dispatch/views.hpp"

namespace onefold::detail {

ArrayView copy_to_gpu(const char* operation, const ArrayView& array, std::shared_ptr<void>& memory) {
  constexpr int64_t kCopyStepBytes = 64 << 20;  // between two looks for Ctrl-C
  const cuda::Extent extent = extent_of(operation, array, "an input");
  const auto bytes = static_cast<int64_t>(extent.bytes);
  const auto* from = static_cast<const char*>(extent.first);
  memory = {allocate_on_device(bytes, 1), FreeOnDevice{}};
  auto* to = static_cast<char*>(memory.get());
  for (int64_t done = 0; done < bytes; done += kCopyStepBytes) {
    cpu::poll_stop();
    copy_to_device(to + done, from + done, lesser(kCopyStepBytes, bytes - done), nullptr);
  }
  const char* data = bytes == 0 ? to : to + (static_cast<const char*>(array.data) - from);
  return {data, array.type, array.shape, array.strides, true};
}

GpuCopies cross_bus(const char* operation, ArrayView& input, std::initializer_list<ArrayView*> others,
                    const Context& context) {
  GpuCopies copies;
  if (!crosses_bus(input, context)) return copies;
  input = copy_to_gpu(operation, input, copies.emplace_back());
  for (ArrayView* other : others) {
    if (other != nullptr) *other = copy_to_gpu(operation, *other, copies.emplace_back());
  }
  return copies;
}

void queue_upload(const char* operation, void* to, const void* from, size_t bytes, const Context& context) {
  run_in(context, [&] { cuda::queue_upload(operation, to, from, bytes, context.stream); });
}

void wait_for_default_stream(const char* operation, Device gpu) {
  cuda::with_device(gpu, [&] { cuda::wait_for(operation, nullptr); });
}

void order_after_default_stream(Device gpu, Stream consumer) {
  cuda::with_device(gpu, [&] { cuda::order_streams(nullptr, consumer); });
}

}  // namespace onefold::detail
