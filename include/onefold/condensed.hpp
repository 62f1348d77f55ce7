// Between a pair i < j of n items and its place in the condensed order: (0, 1), (0, 2), ..., (1, 2), ...
// Exact for n up to 2^32, on the host and in a kernel.
#pragma once

#include "onefold/exact/portable.hpp"

namespace onefold {

struct Pair {
  std::int64_t i;
  std::int64_t j;

  ONEFOLD_HD friend constexpr bool operator==(Pair a, Pair b) { return a.i == b.i && a.j == b.j; }
};

/// n (n - 1) / 2.
ONEFOLD_INLINE constexpr std::int64_t pair_count(std::int64_t n) {
  return (n >> 1) * ((n - 1) | 1);  // halves whichever factor is even, so nothing overflows
}

/// For 0 <= i < j < n.
ONEFOLD_INLINE constexpr std::int64_t condensed_index(std::int64_t i, std::int64_t j, std::int64_t n) {
  return pair_count(n) - pair_count(n - i) + (j - i - 1);
}

/// For 0 <= index < pair_count(n).
ONEFOLD_INLINE Pair condensed_pair(std::int64_t index, std::int64_t n) {
  // Row i and those after it hold pair_count(n - i) pairs. The root is only a guess at n - i.
  const std::int64_t left = pair_count(n) - index;
  auto rows = detail::lesser(static_cast<std::int64_t>(__builtin_sqrt(2 * static_cast<double>(left))), n);
  while (rows < n && pair_count(rows) < left) ++rows;
  while (rows > 2 && pair_count(rows - 1) >= left) --rows;
  return {n - rows, n - rows + 1 + (pair_count(rows) - left)};
}

}  // namespace onefold
