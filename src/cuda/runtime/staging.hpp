// One thread's way to the GPU: a pinned buffer and a stream of its own, so that one thread's copy overlaps
// the others' reading and kernels.
#pragma once

#include <cstdint>
#include <memory>

#include "onefold/device.hpp"

namespace onefold::cuda {

// On the device that is current at its first use.
class Staging {
 public:
  // Copies from here go at the speed of the bus. Its contents are lost when it grows.
  void* pinned(std::int64_t bytes);

  // Waits. The copy holds until the next.
  const void* upload(const void* from, std::int64_t bytes);

 private:
  std::shared_ptr<void> on_host_;
  std::shared_ptr<void> on_device_;
  std::shared_ptr<CUstream_st> stream_;
  std::int64_t host_bytes_ = 0;
  std::int64_t device_bytes_ = 0;
};

}  // namespace onefold::cuda
