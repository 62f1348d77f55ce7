// A counting sort of the rows by label. Each thread counts a part of them, and then places the same part.
#include <algorithm>
#include <utility>

#include "base/host_memory.hpp"
#include "base/stop.hpp"
#include "base/threads.hpp"
#include "cpu/groups/groups.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskRows = 1 << 17;

void check_bounds(const KeyedLines& keyed, Fault& fault, int threads) {
  parallel_for(divide_up(keyed.groups + 1, kTaskRows), threads, [&](int /*worker*/, int64_t task) {
    const Line part = Line{{}, 0, keyed.groups + 1}.piece(task, kTaskRows);
    const int64_t rows = keyed.rows();
    int64_t before = part.first == 0 ? 0 : keyed.lines.bound(part.first - 1);
    for (int64_t k = part.first; k < part.end; ++k) {
      const int64_t bound = keyed.lines.bound(k);
      if (bound < before || bound > rows) return fault.report(k);
      before = bound;
    }
  });
}

// Calls `use(row, group)` for each row that has one.
template <class Use>
void for_each_member(const KeyedLines& keyed, const Line& part, Fault& fault, Use use) {
  for (int64_t row = part.first; row < part.end; ++row) {
    if (row % kTaskRows == 0) poll_stop();
    bool is_bad = false;
    const int64_t group = keyed.group_of(row, is_bad);
    if (is_bad) return fault.report(row);
    if (group >= 0) use(row, group);
  }
}

}  // namespace

std::shared_ptr<void> sort_rows(KeyedLines& keyed, Fault& fault, const Context& context) {
  const int threads = thread_count(context.threads);
  if (keyed.lines.bounds != nullptr) {
    check_bounds(keyed, fault, threads);
    return nullptr;
  }
  const int64_t groups = keyed.groups;
  const int64_t parts = std::clamp<int64_t>(keyed.rows() / std::max(groups, kTaskRows), 1, threads);
  const auto part = [&](int64_t k) {
    return Line{{}, 0, keyed.rows()}.piece(k, divide_up(keyed.rows(), parts));
  };
  auto memory = allocate_on_host(4.0 * static_cast<double>(keyed.rows() + 1 + (parts * groups)),
                                 "sorting the rows by label");
  auto* order = static_cast<uint32_t*>(memory.get());
  uint32_t* bounds = order + keyed.rows();
  std::fill_n(bounds, 1 + (parts * groups), 0);

  // The last part's counters end at the ends of the groups, and so become the bounds.
  const auto counters = [&](int64_t k) { return bounds + 1 + ((parts - 1 - k) * groups); };
  parallel_for(parts, threads, [&](int /*worker*/, int64_t k) {
    for_each_member(keyed, part(k), fault,
                    [counts = counters(k)](int64_t /*row*/, int64_t group) { ++counts[group]; });
  });
  if (fault.found()) return nullptr;
  uint32_t placed = 0;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t k = 0; k < parts; ++k) {
      const uint32_t count = std::exchange(counters(k)[group], placed);
      placed += count;
    }
  }
  parallel_for(parts, threads, [&](int /*worker*/, int64_t k) {
    for_each_member(keyed, part(k), fault, [&, next = counters(k)](int64_t row, int64_t group) {
      order[next[group]++] = static_cast<uint32_t>(row);
    });
  });
  keyed.order = order;
  keyed.lines.bounds = bounds;
  keyed.lines.bound_type = DType::uint32;
  return memory;
}

}  // namespace onefold::cpu
