// What a state of a StateArray holds. It is words that start at zero, numbered as if its digits had to cover
// every exponent. So states of any data, from any device, merge word by word.
#pragma once

#include "reduce/moments.hpp"
#include "reduce/term_digits.hpp"

namespace onefold::detail {

// Words [first, first + count) of a state. A state that holds only some words has an overload.
template <class State>
ONEFOLD_INLINE State run_of(State state, int first, int /*count*/) {
  return state + first;
}

// The words of a Totals. docs/formats.md has their numbers too, since they are stored.
struct TotalsLayout {
  static constexpr int kOperands = 1;

  static constexpr int kCount = 0;
  static constexpr int kBests = 1;  // for each Search, its score and 1 + its place; they merge by choosing
  static constexpr int kNans = kBests + (2 * kSearchCount);
  static constexpr int kInfinities = kNans + 1;
  static constexpr int kValues = kInfinities + 2;
  static constexpr int kSquares = kValues + ValueSum::kDigitCount;
  static constexpr int kWords = kSquares + SquareSum::kDigitCount;

  // As TermLayout::origin_of().
  static constexpr int kValueOrigin = kValues - (ValueSum::kLowestExponent / 32);
  static constexpr int kSquareOrigin = kSquares - (SquareSum::kLowestExponent / 32);

  bool has_squares;

  ONEFOLD_INLINE static constexpr int words() { return kWords; }

  // All but the extremes. As TermLayout::add().
  template <class State, class Update>
  ONEFOLD_INLINE void add(State state, DType type, uint64_t bits, uint64_t /*second*/, Update update) const {
    update.add(state[kCount], 1);
    const Scaled x(type, bits);
    if (!x.finite) return update.add(state[is_nan_bits(type, bits) ? kNans : kInfinities + x.negative], 1);
    if (x.magnitude == 0) return;
    const auto add = [&](auto& digit, int64_t part) { update.add(digit, part); };
    const auto position = static_cast<unsigned>(x.exponent - ValueSum::kLowestExponent);
    DigitParts(x.magnitude, position % 32, x.negative)
        .add_to(run_of(state, kValues + (position / 32), 3), add);
    if (!has_squares) return;
    const uint128 square = uint128{x.magnitude} * x.magnitude;
    const auto high = static_cast<uint64_t>(square >> 64);
    const auto digits = run_of(state, kSquares + (position / 16), high == 0 ? 3 : 5);
    DigitParts(static_cast<uint64_t>(square), 2 * position % 32).add_to(digits, add);
    if (high != 0) DigitParts(high, 2 * position % 32).add_to(digits + 2, add);
  }
};

struct StateKind {
  DType type = DType::float64;
  Query query = {.wanted = kOfSum | kOfSquares | kOfExtremes | kOfPositions};  // what it can answer
  DType second_type = DType::boolean;                                          // of the weights

  // A formula's state has the query's `skip_nan` built in. Any other is of Totals, and serves both choices.
  ONEFOLD_INLINE bool is_formula() const { return query.pass() == Pass::terms; }
  ONEFOLD_INLINE bool has_squares() const { return query.wants_any(kOfSquares); }
  ONEFOLD_INLINE bool has_extremes() const {
    return query.wants_any(kOfExtremes | kOfPositions) || query.pass() == Pass::extremes;
  }

  // Totals are exact in any type, so they may differ in that.
  bool merges_with(const StateKind& other) const {
    if (query.wanted != other.query.wanted) return false;
    return !is_formula() || (query.formula == other.query.formula && query.skip_nan == other.query.skip_nan &&
                             type == other.type && second_type == other.second_type);
  }

  template <class Terms>
  TermLayout<Terms> term_layout() const {
    return TermLayout<Terms>::widest(type, second_type, query.skip_nan);
  }

  // Calls `use(layout)` with a TotalsLayout or a TermLayout.
  template <class Use>
  void visit_layout(Use use) const {
    if (!is_formula()) return use(TotalsLayout{has_squares()});
    visit_terms(query, [&]<class Terms>() { use(term_layout<Terms>()); });
  }
};

}  // namespace onefold::detail
