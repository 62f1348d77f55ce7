// Scratch memory on the current GPU that comes and goes in stream order, with no wait. A graph can capture
// it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

namespace onefold::cuda {

// So much stays with the library between calls: getting it again takes longer than a small job.
inline constexpr std::size_t kKeptScratchBytes = 256 << 20;

// Not initialised. The last owner must let go while the stream exists.
std::shared_ptr<void> allocate_in_stream(std::size_t bytes, cudaStream_t stream);

}  // namespace onefold::cuda
