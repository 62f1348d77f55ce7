// Counting one digit of the sort keys of a run.
#pragma once

#include "cpu/isa.hpp"
#include "onefold/core/query.hpp"
#include "select/quantile.hpp"

namespace onefold::cpu {

// NaNs are not counted.
template <Isa kIsa>
void count_first_digits(const detail::Elements& run, detail::Digit digit, std::int64_t* counts);

// `counts` has `digit.values()` counters for each of the sorted `prefixes`. NaNs count as the last key of
// all, where they change no number's rank.
template <Isa kIsa>
void count_later_digits(const detail::Elements& run, detail::Digit digit, const std::uint64_t* prefixes,
                        std::int64_t prefix_count, std::int64_t* counts);

}  // namespace onefold::cpu
