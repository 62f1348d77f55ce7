// Counting one digit of the sort keys of a run.
#pragma once

#include "cpu/targets.hpp"
#include "fold/quantile.hpp"
#include "onefold/detail/query.hpp"

namespace onefold::cpu {

// NaNs are not counted.
template <Target kTarget>
void count_first_digits(const detail::Elements& run, detail::Digit digit, std::int64_t* counts);

// `counts` has `digit.values()` counters for each of the sorted `prefixes`. NaNs count as the last key of
// all, where they change no number's rank.
template <Target kTarget>
void count_later_digits(const detail::Elements& run, detail::Digit digit, const std::uint64_t* prefixes,
                        std::int64_t prefix_count, std::int64_t* counts);

}  // namespace onefold::cpu
