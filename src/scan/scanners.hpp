// Picks a job's scanner. Each has
//
//   kSingle                whether its elements and results are float32 or narrower
//   kWords, kSummedWords   of a piece's total; the first of them, which are summed between the passes
//   Rest                   its Remainder, or void
//   Scanner<Team>          with total() for the first pass, and scan() for the second
#pragma once

#include "scan/running_extremes.hpp"
#include "scan/running_integers.hpp"
#include "scan/running_sums.hpp"

namespace onefold::detail {

// Calls `use.operator()<Scan>()`. For a job whose is_single() is kSingle.
template <bool kSingle, class Use>
ONEFOLD_HOST_INLINE void visit_scan(ScanKind kind, Use use) {
  switch (kind) {
    case ScanKind::sums: return use.template operator()<RunningSums<kSingle, false, false>>();
    case ScanKind::rolling_sums: return use.template operator()<RunningSums<kSingle, true, false>>();
    case ScanKind::rolling_spreads: return use.template operator()<RunningSums<kSingle, true, true>>();
    case ScanKind::rolling_extremes: return use.template operator()<RunningExtremes<kSingle>>();
    default:
      if constexpr (!kSingle) use.template operator()<RunningIntegers>();
  }
}

template <class Use>
ONEFOLD_HOST_INLINE void visit_scan(const ScanJob& job, Use use) {
  job.is_single() ? visit_scan<true>(job.kind, use) : visit_scan<false>(job.kind, use);
}

// The words of all the pieces' totals, of `count` each, and one more for the sum of them all.
ONEFOLD_INLINE int64_t word_count(const ScanJob& job, int count) {
  return job.pieces == 0 ? 0 : (count * job.lines.count * job.pieces) + 1;
}

}  // namespace onefold::detail
