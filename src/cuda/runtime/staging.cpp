#include "cuda/runtime/staging.hpp"

#include <bit>

#include "cuda/runtime/handover.hpp"
#include "cuda/runtime/runtime.hpp"
#include "onefold/device_array.hpp"

namespace onefold::cuda {

void* Staging::pinned(std::int64_t bytes) {
  if (bytes > host_bytes_) {
    on_host_ = allocate_pinned(bytes);
    host_bytes_ = bytes;
  }
  return on_host_.get();
}

const void* Staging::upload(const void* from, std::int64_t bytes) {
  constexpr std::string_view kOperation = "copying to the GPU";
  if (!stream_) stream_ = make_stream(cudaStreamNonBlocking);
  if (bytes > device_bytes_) {
    // Freeing waits for the whole device, so it grows in few steps.
    const std::size_t size = std::bit_ceil<std::size_t>(bytes);
    on_device_.reset(detail::allocate_on_device(size, 1), detail::FreeOnDevice{});
    device_bytes_ = static_cast<std::int64_t>(size);
  }
  check(cudaMemcpyAsync(on_device_.get(), from, bytes, cudaMemcpyHostToDevice, stream_.get()), kOperation);
  check(cudaStreamSynchronize(stream_.get()), kOperation);
  return on_device_.get();
}

}  // namespace onefold::cuda
