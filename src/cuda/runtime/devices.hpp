// Which GPUs can be used, and entering one.
#pragma once

#include <cuda_runtime_api.h>

#include <exception>
#include <memory>

struct CUctx_st;

namespace onefold::cuda {

// Throws DeviceError, with the reason, where there is no usable GPU.
void require_gpu();

// Neither makes a context.
int current_device();
bool is_capturing(cudaStream_t stream);

// Of the current device.
int attribute_of(cudaDeviceAttr attribute);

// All work on a GPU happens inside one. It makes the device current, and lets this thread allocate, free and
// wait while another captures a graph, which would otherwise invalidate that capture.
//
// Outside one, nearly any CUDA call from a new thread makes a context on GPU 0, which takes hundreds of
// megabytes there. So would going back with cudaSetDevice, so it puts back the thread's context, or its lack
// of one.
class DeviceScope {
 public:
  // Throws DeviceError unless the device is there, and this build has code for it.
  explicit DeviceScope(int device = current_device());
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  CUctx_st* previous_ = nullptr;
  bool switched_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// For destructors, which cannot report a failure, and may run after CUDA has shut down.
template <class Release>
void release_on(int device, Release release) noexcept {
  try {
    const DeviceScope scope(device);
    release();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

// Owns a handle of the current device, which any thread may let go of.
template <class T, class Release>
std::shared_ptr<T> owned(T* handle, Release release) {
  return {handle,
          [device = current_device(), release](T* used) { release_on(device, [&] { release(used); }); }};
}

}  // namespace onefold::cuda
