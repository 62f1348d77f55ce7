#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

struct Kurtosis : Reduction {
  static constexpr std::string_view kName = "kurtosis";
  using Terms = TermList<Power<1>, Power<2>, Power<3>, Power<4>>;

  // m2 and m4 are the central moments, times n^2 and n^4.
  ONEFOLD_INLINE static constexpr auto finish(const auto& given, auto s1, auto s2, auto s3, auto s4) {
    const auto n = given.count;
    const auto square = s1 * s1;
    const auto m2 = (n * s2) - square;
    const auto m4 = (n * n * ((n * s4) - (4 * s1 * s3))) + (3 * square * ((2 * m2) + square));
    const auto divisor = m2 * m2;
    return ratio(m4 - (3 * divisor), divisor);
  }
};

}  // namespace detail

/// The fourth central moment over the square of the variance, both biased, less 3. NaN for a constant.
ONEFOLD_REDUCTION(kurtosis, detail::Kurtosis)

}  // namespace onefold
