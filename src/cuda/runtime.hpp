// Checked use of the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string_view>

namespace onefold::cuda {

// Throws OutOfMemory or DeviceError, naming `what`, unless `status` is cudaSuccess.
void check(cudaError_t status, std::string_view what);

// Throws DeviceError, with the reason, where there is no GPU.
void require_gpu();

int current_device();
bool is_capturing(cudaStream_t stream);

// The graph that the stream is capturing into.
cudaGraph_t captured_graph(cudaStream_t stream);

// Throws ArgumentError during graph capture. For calls that wait.
void refuse_capture(std::string_view operation, cudaStream_t stream);

// The GPU that can reach `bytes` at `pointer`, for work on `stream`. Throws ArgumentError for plain host
// memory.
int device_of(const void* pointer, std::size_t bytes, cudaStream_t stream, std::string_view operation,
              std::string_view role);

using Event = std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)>;
Event make_event(unsigned flags);

// Makes a device current while it lives.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int previous_;
  int device_;
};

// Allows set-up calls such as cudaMalloc while this or another thread captures a graph.
class SetUpScope {
 public:
  SetUpScope() { check(cudaThreadExchangeStreamCaptureMode(&mode_), "changing the capture mode"); }
  ~SetUpScope() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  SetUpScope(const SetUpScope&) = delete;
  SetUpScope& operator=(const SetUpScope&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace onefold::cuda
