// The memory that a caller names with into().
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace onefold::cuda {

// Where a kernel on the current GPU finds it: the host's address of a __device__ variable is only a name.
// Throws ArgumentError if it is elsewhere, or misaligned or too small for `count` results of `bytes` each.
void* resolve_target(const char* operation, void* target, std::size_t bytes, cudaStream_t stream,
                     std::size_t count = 1);

}  // namespace onefold::cuda
