// The memory behind DeviceArray, pinned memory, and copies between the two sides.
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "base/text.hpp"
#include "cuda/runtime/handover.hpp"
#include "cuda/runtime/runtime.hpp"
#include "onefold/device_array.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

void copy_and_wait(void* to, const void* from, size_t bytes, Stream stream, std::string_view operation) {
  cuda::refuse_capture(operation, stream);
  cuda::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), operation);
  cuda::check(cudaStreamSynchronize(stream), operation);
}

// Frees a few bytes while a stream is held up, and sees whether that took until the stream went on.
bool measure_whether_freeing_waits() {
  constexpr std::string_view kWhat = "preparing the GPU's memory";
  std::atomic<bool> went_on = false;
  const auto stream = cuda::make_stream(cudaStreamNonBlocking);
  void* memory = nullptr;
  cuda::check(cudaMalloc(&memory, 1), kWhat);
  const auto hold_up = [](void* flag) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    *static_cast<std::atomic<bool>*>(flag) = true;
  };
  cuda::check(cudaLaunchHostFunc(stream.get(), hold_up, &went_on), kWhat);
  cuda::check(cudaFree(memory), kWhat);
  return went_on;
}

// Memory may still be in use on any stream, and CUDA says only that freeing it "may" wait for them. Waiting
// for the whole device invalidates another thread's capture, which freeing does not, so it is done only where
// it is needed.
void wait_unless_freeing_does() {
  static auto* const known = new std::pair<std::mutex, std::map<int, bool>>;
  const int device = cuda::current_device();
  std::unique_lock lock(known->first);
  if (!known->second.contains(device)) known->second.emplace(device, measure_whether_freeing_waits());
  const bool freeing_waits = known->second[device];
  lock.unlock();
  if (!freeing_waits) cudaDeviceSynchronize();
}

}  // namespace

void* allocate_on_device(size_t count, size_t element_bytes) {
  const std::string what =
      "allocating " + size_text(static_cast<double>(count) * static_cast<double>(element_bytes));
  void* memory = nullptr;
  const bool countable = count <= PTRDIFF_MAX / element_bytes;
  const cuda::DeviceScope scope;
  cuda::check(countable ? cudaMalloc(&memory, count * element_bytes) : cudaErrorMemoryAllocation, what);
  return memory;
}

void FreeOnDevice::operator()(void* pointer) const noexcept {
  cudaPointerAttributes place{};
  if (pointer == nullptr || cudaPointerGetAttributes(&place, pointer) != cudaSuccess) return;
  cuda::release_on(place.device, [&] {
    wait_unless_freeing_does();
    cudaFree(pointer);
  });
}

void copy_to_device(void* to, const void* from, size_t bytes, Stream stream) {
  const cuda::DeviceScope scope(cuda::device_of(to, bytes, stream, "copying to the GPU", "the target"));
  copy_and_wait(to, from, bytes, stream, "copying to the GPU");
}

void copy_to_host(void* to, const void* from, size_t bytes, Stream stream) {
  const cuda::DeviceScope scope(cuda::device_of(from, bytes, stream, "to_host", "the array"));
  copy_and_wait(to, from, bytes, stream, "to_host");
}

}  // namespace onefold::detail

std::shared_ptr<void> onefold::cuda::allocate_pinned(std::size_t bytes) {
  const DeviceScope scope;
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "allocating a pinned buffer");
  return owned(memory, [](void* used) {
    detail::wait_unless_freeing_does();
    cudaFreeHost(used);
  });
}
