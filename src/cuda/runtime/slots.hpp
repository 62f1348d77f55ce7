// Small pieces of memory that a call needs for itself, handed out without waiting for the GPU.
// All are for the current device. Releasing a slot makes no CUDA call, so it is safe at any time.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

namespace onefold::cuda {

// kResultBytes for a DeviceScalar. Once released it serves only later calls on the same stream, which
// orders them after every reader. Under capture it also lives as long as the graph.
std::shared_ptr<void> result_slot(cudaStream_t stream);

// Pinned host memory that a kernel can write a result, or a whole Totals, to. Wait before releasing it.
std::shared_ptr<void> host_slot();

// Memory for the blocks of one kernel to meet in. Its first kZeroedBytes start as zero, and what a
// kernel needs zero it leaves so: a call is then a single launch.
class Workspace {
 public:
  static constexpr std::size_t kBytes = 44 << 10;
  static constexpr std::size_t kZeroedBytes = 6 << 10;

  explicit Workspace(cudaStream_t stream);

  void* data() const { return data_; }

 private:
  void* data_ = nullptr;
  std::shared_ptr<void> borrowed_;
};

}  // namespace onefold::cuda
