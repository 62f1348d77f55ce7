#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

struct Norm : Reduction {
  static constexpr std::string_view kName = "norm";
  static constexpr Statistic kStatistic = kNorm;
  using Terms = TermList<Power<2>>;

  ONEFOLD_INLINE static constexpr auto finish(const auto& /*given*/, auto squares) { return root(squares); }
};

struct Magnitude {
  static constexpr int kOperands = 1;

  ONEFOLD_INLINE static constexpr auto of(auto x, auto /*y*/) { return absolute(x); }
};

struct Norm1 : Reduction {
  static constexpr std::string_view kName = "norm1";
  using Terms = TermList<Magnitude>;

  ONEFOLD_INLINE static constexpr auto finish(const auto& /*given*/, auto magnitudes) { return magnitudes; }
};

struct NormInf : Reduction {
  static constexpr std::string_view kName = "norm_inf";
  static constexpr bool kStartsFromZero = true;
  using Terms = Ends;

  ONEFOLD_INLINE static Estimate finish(Estimate least, Estimate greatest) {
    const bool is_least = least.high + greatest.high < -(least.low + greatest.low);
    return is_least ? -least : greatest;
  }
};

}  // namespace detail

/// The root of the sum of squares. No square overflows or underflows.
ONEFOLD_REDUCTION(norm, detail::Norm)

/// The sum of the magnitudes, and the greatest of them.
ONEFOLD_REDUCTION(norm1, detail::Norm1)
ONEFOLD_REDUCTION(norm_inf, detail::NormInf)

}  // namespace onefold
