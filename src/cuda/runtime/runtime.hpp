// Checked use of the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string_view>

#include "cuda/runtime/devices.hpp"

namespace onefold::cuda {

// Throws OutOfMemory or DeviceError, naming `what`, unless `status` is cudaSuccess.
void check(cudaError_t status, std::string_view what);

// The graph that the stream is capturing into.
cudaGraph_t captured_graph(cudaStream_t stream);

// That graph holds a share of `memory` from now on. Whatever lets go of the last share may not call CUDA.
// Allocation nodes would do, but a graph that has them cannot be cloned, nested or, while a result outlives
// it, launched twice.
void share_with_graph(std::shared_ptr<void> memory, cudaStream_t stream);

// CUDA never gives a stream's number to another, as it does a handle.
using StreamId = unsigned long long;
StreamId id_of(cudaStream_t stream);

// Throws ArgumentError during graph capture. For calls that wait.
void refuse_capture(std::string_view operation, cudaStream_t stream);

// The GPU that can reach `bytes` at `pointer`, for work on `stream`. Throws ArgumentError for plain host
// memory.
int device_of(const void* pointer, std::size_t bytes, cudaStream_t stream, std::string_view operation,
              std::string_view role);

// The same, given the attributes of `pointer`.
int device_of(const cudaPointerAttributes& first, const void* pointer, std::size_t bytes, cudaStream_t stream,
              std::string_view operation, std::string_view role);

using Event = std::shared_ptr<CUevent_st>;
Event make_event(unsigned flags);

// Its work is waited for before it goes.
std::shared_ptr<CUstream_st> make_stream(unsigned flags);

}  // namespace onefold::cuda
