// The memory behind DeviceArray, and copies to and from it.
#include "base/text.hpp"
#include "cuda/runtime.hpp"
#include "onefold/device_array.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

void copy_and_wait(void* to, const void* from, size_t bytes, Stream stream, std::string_view operation) {
  cuda::refuse_capture(operation, stream);
  cuda::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), operation);
  cuda::check(cudaStreamSynchronize(stream), operation);
}

}  // namespace

void* allocate_on_device(size_t count, size_t element_bytes) {
  const std::string what =
      "allocating " + size_text(static_cast<double>(count) * static_cast<double>(element_bytes));
  void* memory = nullptr;
  const bool countable = count <= PTRDIFF_MAX / element_bytes;
  const cuda::SetUpScope set_up;
  cuda::check(countable ? cudaMalloc(&memory, count * element_bytes) : cudaErrorMemoryAllocation, what);
  return memory;
}

// A destructor cannot report a failure, and CUDA may have shut down before a static array does.
void FreeOnDevice::operator()(void* pointer) const noexcept { cudaFree(pointer); }

void copy_to_device(void* to, const void* from, size_t bytes, Stream stream) {
  const cuda::DeviceScope scope(cuda::device_of(to, bytes, stream, "copying to the GPU", "the target"));
  copy_and_wait(to, from, bytes, stream, "copying to the GPU");
}

void copy_to_host(void* to, const void* from, size_t bytes, Stream stream) {
  const cuda::DeviceScope scope(cuda::device_of(from, bytes, stream, "to_host", "the array"));
  copy_and_wait(to, from, bytes, stream, "to_host");
}

}  // namespace onefold::detail
