// Passes over the sort keys of a run.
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

struct KeyRange {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
};

// Beside a KeyRange. Here too NaNs count as the last key of all.
struct KeyCounts {
  std::int64_t elements = 0;
  std::int64_t nans = 0;
  std::int64_t below = 0;
  std::int64_t up_to_low = 0;
  std::int64_t up_to_high = 0;
};

inline constexpr int kMostSifted = 4096;
inline constexpr int kSiftSlack = 4;  // keys that may be written past the list's end

// Adds at most kMostSifted elements to the counts. Lists the keys strictly inside the range, and returns
// their number.
template <Isa kIsa>
int sift(const detail::Elements& run, KeyRange range, KeyCounts& counts, std::uint64_t* inside);

struct Split {
  std::int64_t less = 0;
  std::int64_t greater = 0;
};

// Lists the keys on either side of the pivot. Each list has room for all, and one of them may be `keys`.
template <Isa kIsa>
Split split_keys(const std::uint64_t* keys, std::int64_t count, std::uint64_t pivot, std::uint64_t* less,
                 std::uint64_t* greater);

}  // namespace onefold::cpu
