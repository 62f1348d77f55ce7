#include "files/resources.hpp"

#include <algorithm>

#include "base/threads.hpp"
#include "cuda/backend.hpp"

namespace onefold::io {

Resources Resources::settled(std::int64_t thread_bytes) const {
  if (device.is_gpu()) cuda::with_device(device, [] {});
  Resources result = *this;
  const std::int64_t mine = std::clamp<std::int64_t>(memory / thread_bytes, 1, cpu::thread_count(threads));
  result.threads = static_cast<int>(-ranks->highest(-mine));
  return result;
}

void Resources::run(const std::function<void()>& work) const {
  device.is_gpu() ? cuda::with_device(device, work) : work();
}

void* BlockBuffer::room(Device device, std::int64_t bytes) {
  if (device.is_gpu()) return staging_.pinned(bytes);
  if (bytes > bytes_) {
    words_ = std::make_unique_for_overwrite<std::uint64_t[]>((bytes + 7) / 8);
    bytes_ = bytes;
  }
  return words_.get();
}

detail::Elements BlockBuffer::placed(Device device, detail::Elements elements) {
  elements.on_device = device.is_gpu();
  if (elements.on_device && elements.count > 0)
    elements.data = staging_.upload(elements.data, elements.count * size_of(elements.type));
  return elements;
}

}  // namespace onefold::io
