// The exact sums of groups before they are rounded, for a result that depends on more than its own group.
#pragma once

#include <functional>

#include "onefold/exact/portable.hpp"

namespace onefold::detail {

// A group's words are counters of what is not finite, if it has any, and then digits of radix 2^32, which are
// carried. All groups have one scale.
struct GroupSums {
  static constexpr int kCounters = 3;  // NaNs, and the two infinities

  const int64_t* words;
  int64_t groups;
  int64_t group_stride;
  int64_t word_stride;
  int counters;  // kCounters or 0
  int digits;

  ONEFOLD_INLINE int64_t word(int64_t group, int k) const {
    return words[(group * group_stride) + (k * word_stride)];
  }
};

// Takes the place of the rounding. The words are where the work runs, and last as long as the call.
using FinishSums = std::function<void(const GroupSums&)>;

}  // namespace onefold::detail
