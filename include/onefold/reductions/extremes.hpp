#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

// These are searches, not sums, and have a state of their own.
template <Statistic kWhich>
struct Extreme : Reduction {
  static constexpr std::string_view kName =
      kWhich == kMin ? "min" : (kWhich == kMax ? "max" : (kWhich == kArgmin ? "argmin" : "argmax"));
  static constexpr Yields kYields = kWhich == kMin || kWhich == kMax ? Yields::element : Yields::count;
  static constexpr Statistic kStatistic = kWhich;
  using Terms = Ends;
};

struct PeakToPeak : Reduction {
  static constexpr std::string_view kName = "ptp";
  static constexpr Yields kYields = Yields::total;
  using Terms = Ends;

  // The ends of no integers are the wrong way round.
  ONEFOLD_INLINE static Estimate finish(Estimate least, Estimate greatest) {
    return positive(greatest - least);
  }
};

}  // namespace detail

/// NaN wins unless skipped, and -0 is below +0. An empty input throws ArgumentError, unless `initial` is set,
/// and so do integers that are all masked over all_axes(). Where a line, a segment or a group has nothing:
/// `initial` if given, else NaN or the far end of the type.
ONEFOLD_REDUCTION(min, detail::Extreme<detail::kMin>)
ONEFOLD_REDUCTION(max, detail::Extreme<detail::kMax>)

/// The index of the first such element, or -1 where nothing counts. Along axes it counts the reduced axes in
/// C order. For segments and groups it is the index in the whole input. An empty input throws ArgumentError.
ONEFOLD_REDUCTION(argmin, detail::Extreme<detail::kArgmin>)
ONEFOLD_REDUCTION(argmax, detail::Extreme<detail::kArgmax>)

/// max - min, in the type of a sum.
ONEFOLD_REDUCTION(ptp, detail::PeakToPeak)

}  // namespace onefold
