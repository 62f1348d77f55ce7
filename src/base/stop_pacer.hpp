// Polls for a stop from within a loop whose turns are too short to poll in each.
#pragma once

#include <cstdint>

#include "base/stop.hpp"
#include "onefold/exact/portable.hpp"

namespace onefold::cpu {

class StopPacer {
 public:
  // `work` counts steps of a few nanoseconds or less, such as elements read or coordinates compared.
  ONEFOLD_INLINE void after(std::int64_t work = 1) {
    work_ += work;
    if (work_ < kBetweenPolls) [[likely]]
      return;
    work_ = 0;
    poll_stop();
  }

 private:
  static constexpr std::int64_t kBetweenPolls = 1 << 18;

  std::int64_t work_ = 0;
};

// Calls `sort(key)` for `count` items, with a key that polls if they are many.
template <class Key, class Sort>
void sort_with_polls(std::int64_t count, Key key, Sort sort) {
  if (count < 1 << 19) return void(sort(key));
  StopPacer pacer;
  sort([&](const auto& item) {
    pacer.after();
    return key(item);
  });
}

}  // namespace onefold::cpu
