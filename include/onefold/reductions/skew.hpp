#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

struct Skew : Reduction {
  static constexpr std::string_view kName = "skew";
  using Terms = TermList<Power<1>, Power<2>, Power<3>>;

  // m2 and m3 are the central moments, times n^2 and n^3.
  ONEFOLD_INLINE static constexpr auto finish(const auto& given, auto s1, auto s2, auto s3) {
    const auto n = given.count;
    const auto square = s1 * s1;
    const auto m2 = (n * s2) - square;
    const auto m3 = (n * n * s3) - (s1 * ((3 * m2) + square));
    return with_sign_of(m3, root(ratio(m3 * m3, m2 * m2 * m2)));
  }
};

}  // namespace detail

/// The third central moment over the cube of the deviation, both biased. NaN for a constant.
ONEFOLD_REDUCTION(skew, detail::Skew)

}  // namespace onefold
