// Sizing and launching a kernel on the current device.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace onefold::cuda {

// A block's dynamic shared memory is `block_bytes`, and `warp_bytes` for each of its warps.
struct BlockNeeds {
  int most_warps;
  int block_bytes = 0;
  int warp_bytes = 0;

  int shared_bytes(int warps) const { return block_bytes + (warps * warp_bytes); }
};

struct Residency {
  int warps;   // in the largest block that fits
  int blocks;  // of that size, running at once on the whole GPU
  int multiprocessors;
};

// Found once for each kernel and device. Also allows the kernel that much shared memory.
Residency residency_of(const void* kernel, const BlockNeeds& needs);

// For a kernel with one parameter.
void launch(const void* kernel, unsigned blocks, int warps, const BlockNeeds& needs, const void* argument,
            cudaStream_t stream);

}  // namespace onefold::cuda
