#pragma once

#include "base/threads.hpp"
#include "onefold/exact/portable.hpp"

namespace onefold::cpu {

inline constexpr std::int64_t kBatchSteps = 1 << 13;

// Calls `work(k)` for each k in [0, count), where each is `steps` steps of some nanoseconds.
template <class Work>
void in_batches(std::int64_t count, std::int64_t steps, int threads, Work work) {
  const std::int64_t batch = detail::divide_up(kBatchSteps, steps);
  parallel_for(detail::divide_up(count, batch), threads, [&](int /*worker*/, std::int64_t task) {
    for (std::int64_t k = task * batch; k < detail::lesser((task + 1) * batch, count); ++k) work(k);
  });
}

}  // namespace onefold::cpu
