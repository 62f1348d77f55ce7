#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

struct IsNonzero {
  static constexpr int kOperands = 1;

  ONEFOLD_INLINE static constexpr auto of(auto x, auto /*y*/) { return absolute(sign(x)); }
};

struct CountNonzero : Reduction {
  static constexpr std::string_view kName = "count_nonzero";
  static constexpr Yields kYields = Yields::count;
  using Terms = TermList<IsNonzero>;

  ONEFOLD_INLINE static constexpr auto finish(const auto& /*given*/, auto nonzero) { return nonzero; }
};

struct Any : CountNonzero {
  static constexpr std::string_view kName = "any";
  static constexpr Yields kYields = Yields::is_nonzero;
};

struct All : CountNonzero {
  static constexpr std::string_view kName = "all";
  static constexpr Yields kYields = Yields::is_zero;

  ONEFOLD_INLINE static constexpr auto finish(const auto& given, auto nonzero) {
    return given.count - nonzero;
  }
};

}  // namespace detail

/// NaN is not 0, so it counts unless skipped. Of nothing, `any` is false and `all` is true.
ONEFOLD_REDUCTION(count_nonzero, detail::CountNonzero)
ONEFOLD_REDUCTION(any, detail::Any)
ONEFOLD_REDUCTION(all, detail::All)

}  // namespace onefold
