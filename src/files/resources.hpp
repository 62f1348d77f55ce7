// What a job on files may use.
#pragma once

#include <functional>
#include <vector>

#include "base/ranks.hpp"
#include "cuda/runtime/staging.hpp"
#include "onefold/core/query.hpp"

namespace onefold::io {

struct Resources {
  Device device;
  int threads = 0;
  std::int64_t memory = std::int64_t{128} << 20;  // for buffers
  const detail::Ranks* ranks = &detail::Ranks::alone();

  // With as many threads as are of use and have `thread_bytes` each; the same number on every rank, since
  // it decides how the work is cut.
  Resources settled(std::int64_t thread_bytes) const;

  // With the device current.
  void run(const std::function<void()>& work) const;
};

// One thread's room for a block of a file, on its way to the device.
class BlockBuffer {
 public:
  // Not initialised. Its contents are lost when it grows.
  void* room(Device device, std::int64_t bytes);

  // Where the device can read it, until the next call.
  detail::Elements placed(Device device, detail::Elements elements);

 private:
  std::unique_ptr<std::uint64_t[]> words_;
  std::int64_t bytes_ = 0;
  cuda::Staging staging_;
};

}  // namespace onefold::io
