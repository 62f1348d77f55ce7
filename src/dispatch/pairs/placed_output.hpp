// A caller's array of results, which may lie on the other side of the bus from the work.
#pragma once

#include <span>

#include "dispatch/pairs/search.hpp"
#include "onefold/device_array.hpp"

namespace onefold::detail {

inline std::span<std::byte> bytes_of(const Elements& out) {
  return {static_cast<std::byte*>(const_cast<void*>(out.data)),
          static_cast<size_t>(out.count * size_of(out.type))};
}

// For a job with no pairs.
inline void clear(const Elements& out, Stream stream) {
  const std::span<std::byte> bytes = bytes_of(out);
  if (!out.on_device || bytes.empty()) return void(std::ranges::fill(bytes, std::byte{}));
  copy_to_device(bytes.data(), std::vector<std::byte>(bytes.size()).data(), bytes.size(), stream);
}

// Where the work cannot write to the array, it writes to one of its own.
class PlacedOutput {
 public:
  // `what` is for the message.
  PlacedOutput(const Elements& out, const PairSearch& search, std::string_view what)
      : bytes_(bytes_of(out)), search_(search) {
    if (out.on_device != search.on_gpu() && !bytes_.empty())
      staged_ = search.pair_backend().allocate(static_cast<double>(bytes_.size()), what);
  }

  std::byte* data() const { return staged_ ? static_cast<std::byte*>(staged_.get()) : bytes_.data(); }

  // For the rows that other ranks write. Ranks have no outputs on a GPU.
  void clear_for_ranks() const {
    if (!bytes_.empty() && (staged_ || !search_.on_gpu()))
      search_.pair_backend().fill(data(), 0, std::ssize(bytes_));
  }

  void deliver() const {
    const auto copy = search_.on_gpu() ? copy_to_host : copy_to_device;
    if (staged_) copy(bytes_.data(), staged_.get(), bytes_.size(), search_.stream());
  }

 private:
  std::span<std::byte> bytes_;
  const PairSearch& search_;
  std::shared_ptr<void> staged_;
};

}  // namespace onefold::detail
