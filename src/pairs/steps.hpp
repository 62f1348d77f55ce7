// Cuts a long run into steps of about a tenth of a second, between which it reports and can be stopped.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>

namespace onefold::detail {

// Told what share of a run is done; may throw to stop it.
using Share = std::function<void(double)>;

struct TaskRange {
  std::int64_t first;
  std::int64_t end;
};

// In tasks.
struct StepSizes {
  std::int64_t first;
  std::int64_t least;
  std::int64_t most = INT64_MAX / 16;
};

// The time of a task is not known beforehand where tiles are skipped, so each step is sized by the last.
template <class Run>
void in_steps(std::int64_t tasks, StepSizes sizes, const Share& report, Run run) {
  std::int64_t step = sizes.first;
  for (std::int64_t first = 0; first < tasks;) {
    step = std::min({std::max(step, sizes.least), sizes.most, tasks - first});
    const auto start = std::chrono::steady_clock::now();
    run(TaskRange{first, first + step});
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    first += step;
    report(static_cast<double>(first) / static_cast<double>(tasks));
    step = static_cast<std::int64_t>(static_cast<double>(step) * 0.1 / std::max(took.count(), 0.1 / 8));
  }
}

}  // namespace onefold::detail
