// From a query's formula, which is a number, to its type in Reductions.
#pragma once

#include "onefold/reduce.hpp"

namespace onefold::detail {

template <class Op, class... Each>
constexpr int place_in(List<Each...> /*list*/) {
  int place = 0;
  (void)(... || (std::is_same_v<Op, Each> || (++place, false)));
  return place;
}

template <class Op>
inline constexpr int kFormulaOf = place_in<Op>(Reductions{});

template <class Op, class Terms>
inline constexpr bool kIsFormulaOf = Op::kStatistic == kFormula && std::is_same_v<typename Op::Terms, Terms>;

// Calls `function(Op{})` for the formula, which has these Terms. Only those that have them are compiled in.
template <class Terms, class Function, class... Each>
ONEFOLD_INLINE void visit_formula(int formula, Function function, List<Each...> /*list*/) {
  const auto attempt = [&]<class Op>(Op op) {
    if constexpr (kIsFormulaOf<Op, Terms>) {
      if (formula == kFormulaOf<Op>) function(op);
    }
  };
  (attempt(Each{}), ...);
}

template <class Terms, class Function>
ONEFOLD_INLINE void visit_formula(int formula, Function function) {
  visit_formula<Terms>(formula, function, Reductions{});
}

// Calls `function.operator()<Terms>()` with the TermList of a query whose pass is Pass::terms.
template <class Function, class... Each>
ONEFOLD_HOST_INLINE void visit_terms(const Query& query, Function function, List<Each...> /*list*/) {
  const auto attempt = [&]<class Op>(Op /*op*/) {
    if constexpr (Op::kStatistic == kFormula && !std::is_same_v<typename Op::Terms, Ends>) {
      if (query.formula == kFormulaOf<Op>) function.template operator()<typename Op::Terms>();
    }
  };
  (attempt(Each{}), ...);
}

template <class Function>
ONEFOLD_HOST_INLINE void visit_terms(const Query& query, Function function) {
  visit_terms(query, function, Reductions{});
}

// Whether any formula with these Terms refuses negative weights, so that they must be looked for.
template <class Terms, class... Each>
constexpr bool checks_weights(List<Each...> /*list*/) {
  return (... || (kIsFormulaOf<Each, Terms> && !Each::kTakesNegativeWeights));
}

template <class Terms>
inline constexpr bool kChecksWeights = checks_weights<Terms>(Reductions{});

}  // namespace onefold::detail
