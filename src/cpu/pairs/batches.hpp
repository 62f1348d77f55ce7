// Hands the pair code's loops and tasks out to threads.
#pragma once

#include "base/threads.hpp"
#include "onefold/exact/portable.hpp"
#include "pairs/steps.hpp"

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

// Pruned tasks may be too short to hand out singly, and neighbours meet the same columns in the cache.
inline constexpr std::int64_t kShortTasksTogether = 64;

// Calls `work(worker, number)` for each task. Where they are many, a thread takes up to `together` at once.
template <class Work>
void each_task(detail::TaskRange range, int threads, std::int64_t together, Work work) {
  const std::int64_t count = range.end - range.first;
  const std::int64_t batch = std::clamp<std::int64_t>(count / (64 * threads), 1, together);
  parallel_for(detail::divide_up(count, batch), threads, [&](int worker, std::int64_t turn) {
    const std::int64_t first = range.first + (turn * batch);
    for (std::int64_t number = first; number < detail::lesser(first + batch, range.end); ++number)
      work(worker, number);
  });
}

// The same singly, for the tasks from 0, in steps that report.
template <class Work>
void each_task_in_steps(std::int64_t tasks, detail::StepSizes sizes, int threads, const detail::Share& report,
                        Work work) {
  detail::in_steps(tasks, sizes, report,
                   [&](detail::TaskRange range) { each_task(range, threads, 1, work); });
}

}  // namespace onefold::cpu
