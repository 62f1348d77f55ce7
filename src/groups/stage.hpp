// The general way: some groups of some columns are copied, column after column, into segments of one array.
// The kernels for segments then serve every reduction and type, and their results are put in their places.
#pragma once

#include "groups/keyed_lines.hpp"
#include "reduce/outputs.hpp"

namespace onefold::detail {

struct Stage {
  int64_t first_group = 0;
  int64_t groups = 0;
  int64_t first_column = 0;
  int64_t columns = 0;

  // The copies, and a bound more than there are segments.
  void* values = nullptr;
  void* weights = nullptr;
  uint8_t* mask = nullptr;
  int64_t* bounds = nullptr;

  static int bytes_per_element(const Lines& lines) {
    return size_of(lines.type) + (lines.second != nullptr ? size_of(lines.second_type) : 0) +
           (lines.mask != nullptr ? 1 : 0);
  }

  ONEFOLD_INLINE int64_t segments() const { return groups * columns; }

  ONEFOLD_INLINE GroupRows places(const KeyedLines& keyed) const {
    return {first_group, keyed.lines.bound(first_group), keyed.lines.bound(first_group + groups)};
  }

  // The start of a group's segment in a column. Both count from the stage's first.
  ONEFOLD_INLINE int64_t bound(const KeyedLines& keyed, const GroupRows& places, int64_t column,
                               int64_t group) const {
    return (column * places.length()) + keyed.lines.bound(first_group + group) - places.first;
  }

  // The copies, of at most `elements`.
  Lines as_lines(const Lines& from, int64_t elements) const {
    Lines lines;
    lines.data = values;
    lines.second = weights;
    lines.mask = mask;
    lines.type = from.type;
    lines.second_type = from.second_type;
    lines.count = segments();
    lines.length = elements;
    lines.bounds = bounds;
    lines.reduced.loops[0] = {greater<int64_t>(elements, 1), {1, 1, 1, 0}};
    return lines;
  }

  ONEFOLD_INLINE int64_t result_of(const KeyedLines& keyed, int64_t column, int64_t group) const {
    return keyed.result(keyed.column(first_column + column), first_group + group).result;
  }

  // Moves a segment's results from `staged` to `out`. An index becomes the number of its row.
  ONEFOLD_INLINE void put(const KeyedLines& keyed, const GroupRows& places, int64_t column, int64_t group,
                          const Targets& staged, const Outputs& out) const {
    const int64_t from = (column * groups) + group;
    const int64_t to = result_of(keyed, column, group);
    ONEFOLD_ROLLED
    for (unsigned left = out.query.wanted; left != 0; left &= left - 1) {
      const auto statistic = static_cast<Statistic>(63 - leading_zeros(left & -left));
      const void* found = staged.of[statistic];
      if (out.query.is_wide(statistic)) {
        static_cast<Int128*>(out.targets.of[statistic])[to] = static_cast<const Int128*>(found)[from];
        continue;
      }
      uint64_t bits = load_bits(out.query.type_of(statistic, out.type), found, from);
      const auto index = static_cast<int64_t>(bits);
      if (((kOfPositions >> statistic) & 1) != 0 && index >= 0)
        bits = keyed.row_in(places.first + index - (column * places.length()));
      out.put(statistic, to, bits);
    }
  }

  ONEFOLD_INLINE void report(const KeyedLines& keyed, const Faults& staged, Faults& faults) const {
    const auto pass_on = [&](const Fault& from, Fault& to) {
      const auto segment = static_cast<int64_t>(~from.inverted);
      if (from.found()) to.report(result_of(keyed, segment / groups, segment % groups));
    };
    pass_on(staged.overflow, faults.overflow);
    pass_on(staged.weight, faults.weight);
  }
};

// For `count` results of a statistic, or none if it is not wanted; rounded up, so that any type may follow.
inline int64_t staged_bytes(const Outputs& out, int statistic, int64_t count) {
  const auto which = static_cast<Statistic>(statistic);
  return out.query.wants(which) ? divide_up<int64_t>(count * out.size(which), 16) * 16 : 0;
}

inline int64_t staged_bytes(const Outputs& out, int64_t count) {
  int64_t bytes = 0;
  for (int k = 0; k < kStatisticCount; ++k) bytes += staged_bytes(out, k, count);
  return bytes;
}

// Like `out`, with the arrays one after another in `memory`.
inline Outputs staged_outputs(Outputs out, int64_t count, void* memory, Faults* faults) {
  auto* next = static_cast<char*>(memory);
  for (int k = 0; k < kStatisticCount; next += staged_bytes(out, k++, count)) out.targets.of[k] = next;
  out.faults = faults;
  return out;
}

}  // namespace onefold::detail
