// A reduction by segment or by group, as a table: its rows run along the axis that has the keys, and its
// columns are all the other axes. There is a result for each group and column. Plain data, which a kernel
// takes whole.
#pragma once

#include <optional>

#include "onefold/view.hpp"
#include "reduce/lines.hpp"

namespace onefold::detail {

ONEFOLD_INLINE bool is_no_group(DType type, int64_t label) { return label == -1 && is_signed_integer(type); }

// Places [first, end) among the sorted rows, all of one group.
struct GroupRows {
  int64_t group = 0;
  int64_t first = 0;
  int64_t end = 0;

  ONEFOLD_INLINE int64_t length() const { return end - first; }
};

struct KeyedLines {
  // Sorted rows are numbered in 32 bits, and so are their groups.
  static constexpr int64_t kMostSorted = UINT32_MAX - 1;

  // A line for each column, with a step for each row. Its bounds are the offsets of segments, or come from
  // sorting.
  Lines lines;
  int64_t groups = 0;
  Offsets group_stride;         // in the results, and in the target of index_add, which is the second operand
  bool skips_minus_one = true;  // that label is no group, and no fault
  const uint32_t* order = nullptr;  // the row in each place, once they are sorted; segments need none

  ONEFOLD_INLINE int64_t rows() const { return lines.length; }
  ONEFOLD_INLINE int64_t columns() const { return lines.count; }
  ONEFOLD_INLINE int64_t results() const { return groups * lines.count; }

  ONEFOLD_INLINE bool can_sort() const { return rows() <= kMostSorted && groups <= kMostSorted; }

  // States may take as much as sorting would, and a size that matters to nobody.
  ONEFOLD_INLINE int64_t most_state_bytes(int sort_bytes_per_row) const {
    return can_sort() ? greater<int64_t>(rows() * sort_bytes_per_row, 32 << 20) : INT64_MAX;
  }

  // Row 0 of a column, and its result for group 0.
  ONEFOLD_INLINE Offsets column(int64_t number) const { return lines.kept.at(number, {}); }
  ONEFOLD_INLINE Offsets result(const Offsets& column, int64_t group) const {
    return column.moved(group, group_stride);
  }

  ONEFOLD_INLINE bool is_group(int64_t label) const {
    return static_cast<uint64_t>(label) < static_cast<uint64_t>(groups);
  }

  // Of a label that is no group.
  ONEFOLD_INLINE bool is_fault(int64_t label) const {
    return !skips_minus_one || !is_no_group(lines.key_type, label);
  }

  // Or -1. In a single column, the mask hides an element's label too.
  ONEFOLD_INLINE int64_t group_of(int64_t row, bool& is_bad) const {
    const Offsets at = lines.reduced.at(row, {});
    const int64_t label = integer_of(lines.key_type, load_bits(lines.key_type, lines.keys, at.result));
    const bool is_hidden = columns() == 1 && !lines.admits(at);
    is_bad = !is_hidden && !is_group(label) && is_fault(label);
    return is_group(label) && !is_hidden ? label : -1;
  }

  ONEFOLD_INLINE bool has_bad_bound(int64_t k) const {
    return lines.bound(k) < (k == 0 ? 0 : greater<int64_t>(lines.bound(k - 1), 0)) || lines.bound(k) > rows();
  }

  // All the rest need bounds that are sound.
  ONEFOLD_INLINE int64_t row_in(int64_t place) const { return order == nullptr ? place : order[place]; }
  ONEFOLD_INLINE Offsets element(const Offsets& column, int64_t place) const {
    return lines.reduced.at(row_in(place), column);
  }
  ONEFOLD_INLINE GroupRows whole(int64_t group) const {
    return {group, lines.bound(group), lines.bound(group + 1)};
  }

  // The first group that starts at or after `work`, in which a row and a group each count as one.
  ONEFOLD_INLINE int64_t first_group_from(int64_t work) const {
    return first_group_that([&](int64_t group) { return lines.bound(group) + group >= work; });
  }

  // A group of more than `size` rows is cut into pieces at the multiples of `size`, of which the first also
  // takes the rows before it. So piece k needs no list: it is found from place k * size. It is empty if that
  // is in no such group.
  ONEFOLD_INLINE GroupRows piece(int64_t k, int64_t size) const {
    const int64_t place = k * size;
    const int64_t group = first_group_that([&](int64_t each) { return lines.bound(each + 1) > place; });
    if (group == groups) return {};
    const GroupRows all = whole(group);
    if (all.first > place || all.length() <= size) return {};
    return {group, place - size < all.first ? all.first : place, lesser(place + size, all.end)};
  }

  // The group, if that piece is its first; else empty.
  ONEFOLD_INLINE GroupRows whole_from(const GroupRows& piece) const {
    return piece.length() > 0 && piece.first == lines.bound(piece.group) ? whole(piece.group) : GroupRows{};
  }

  ONEFOLD_INLINE int64_t most_pieces(int64_t size) const {
    return rows() > size ? divide_up(rows(), size) : 0;
  }

 private:
  template <class Holds>
  ONEFOLD_INLINE int64_t first_group_that(Holds holds) const {
    int64_t low = 0;
    ONEFOLD_ROLLED
    for (int64_t high = groups; low < high;) {
      const int64_t middle = low + ((high - low) / 2);
      holds(middle) ? high = middle : low = middle + 1;
    }
    return low;
  }
};

struct KeyedRequest {
  const char* operation;
  const ArrayView& input;
  const ArrayView& keys;
  bool are_labels;
  int64_t groups;
  std::optional<size_t> axis;  // without one, every element is a row

  // Each is null, or has the input's shape.
  const ArrayView* weights = nullptr;
  const ArrayView* mask = nullptr;

  const ArrayView* target = nullptr;  // of index_add, in place of weights. It has the result's shape
};

KeyedLines plan_keyed_lines(const KeyedRequest& request);

}  // namespace onefold::detail
