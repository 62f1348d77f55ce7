// Adds the elements of lines to states that outlive the call.
#pragma once

#include "bins/binning.hpp"
#include "reduce/plan_lines.hpp"
#include "states/state_array.hpp"

namespace onefold::cpu {

// Which group each step of the lines is in.
struct StepGroups {
  detail::Elements keys;
  detail::Grouping grouping;

  // -1 for none.
  ONEFOLD_HOST_INLINE std::int64_t operator[](std::int64_t step) const {
    const std::int64_t group = grouping.group_of(keys.type, detail::load_bits(keys.type, keys.data, step));
    return grouping.holds(group) ? group : -1;
  }
};

// A line goes to the state that has its result's number. With `groups`, which may be null, there are
// `lines.count` states for each group in turn. An element's place is its step.
void add_lines(const detail::Lines& lines, const StepGroups* groups, detail::StateArray& states, int threads);

}  // namespace onefold::cpu
