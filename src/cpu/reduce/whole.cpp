#include "cpu/reduce/whole.hpp"

#include <algorithm>
#include <vector>

#include "base/float_mode.hpp"
#include "base/threads.hpp"

namespace onefold::cpu {

using detail::Elements, detail::Pass, detail::Totals;

namespace {

// Waking a thread takes about as long as reading the least task; the greatest keeps the threads level.
constexpr std::int64_t kLeastTaskBytes = 512 << 10;
constexpr std::int64_t kGreatestTaskBytes = 4 << 20;

void accumulate(const Elements& run, std::int64_t position, Pass pass, Totals& totals) {
  dispatch([&]<Isa kIsa>() { accumulate_with<kIsa>(run, position, pass, totals); });
}

}  // namespace

Totals reduce(const Elements& input, Pass pass, int threads) {
  threads = thread_count(threads);
  const int size = size_of(input.type);
  Totals totals = Totals::none();
  if (input.count <= kLeastTaskBytes / size) {
    const detail::DefaultFloatMode mode;
    accumulate(input, 0, pass, totals);
    return totals;
  }
  const std::int64_t share =
      input.count * size / (8 * std::int64_t{threads}) / kLeastTaskBytes * kLeastTaskBytes;
  const std::int64_t step = std::clamp(share, kLeastTaskBytes, kGreatestTaskBytes) / size;
  const std::int64_t tasks = detail::divide_up(input.count, step);
  std::vector<Totals> parts(std::min<std::int64_t>(tasks, threads), totals);
  parallel_for(tasks, threads, [&](int worker, std::int64_t task) {
    const std::int64_t first = task * step;
    const Elements run{static_cast<const char*>(input.data) + (first * size),
                       std::min(step, input.count - first), input.type};
    accumulate(run, first, pass, parts[worker]);
    parts[worker].sums.values.carry();
    parts[worker].sums.squares.carry();
  });
  for (const Totals& part : parts) totals.merge(part);
  return totals;
}

}  // namespace onefold::cpu
