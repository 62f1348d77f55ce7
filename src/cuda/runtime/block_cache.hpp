// Memory in stream order on a GPU that has no memory pools: plain allocations, kept for later calls.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

namespace onefold::cuda {

// As allocate_in_stream(). Waits only to give back what exceeds kKeptScratchBytes.
std::shared_ptr<void> allocate_from_cache(std::size_t bytes, cudaStream_t stream);

}  // namespace onefold::cuda
