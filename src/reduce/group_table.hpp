// The exact states of many groups, for the statistics of the tuned kernels; TermLayout is its like for any
// formula. A state is a few words that start at zero: its digits cover only the exponents that the data has.
// Nothing is ever redone.
#pragma once

#include "reduce/group_sums.hpp"
#include "reduce/line_state.hpp"
#include "reduce/term_digits.hpp"

namespace onefold::detail {

class GroupLayout {
 public:
  // A digit takes less than 2^32 twice from an element, so carry() is due after this many elements.
  static constexpr int64_t kCapacity = int64_t{1} << 29;

  static constexpr int kOperands = 1;
  static constexpr int kElements = 0;

  GroupLayout() = default;

  GroupLayout(DType type, const Query& query, ExponentSpan exponents) : lowest_(exponents.lowest) {
    const Pass pass = query.pass();
    const int span = exponents.highest - exponents.lowest;
    const bool narrow = size_of(type) < 8;
    // The last digit takes only carries.
    if (pass == Pass::sum || pass == Pass::everything) values_ = (span / 32) + (narrow ? 3 : 4);
    if (pass == Pass::everything) squares_ = (span / 16) + (narrow ? 4 : 6);
    has_places_ = query.wants_any(kOfPositions);
    has_scores_ = has_places_ || query.wants_any(kOfExtremes) || query.wants(kFormula);
    counts_ = query.wanted != 1U << kSum;
  }

  // Words up to here merge by adding, and the rest by taking the greater.
  ONEFOLD_INLINE int added_words() const { return kDigits + values_ + squares_; }
  ONEFOLD_INLINE int words() const { return added_words() + (has_scores_ ? 2 + kSearchCount : 0); }
  ONEFOLD_INLINE bool has_places() const { return has_places_; }

  // Then a finite element adds only parts_of() to its state, and 1 to word kElements if counts().
  ONEFOLD_INLINE bool has_only_sums() const { return squares_ == 0 && !has_scores_; }
  ONEFOLD_INLINE bool counts() const { return counts_; }

  // The digit counts from the state's first word.
  ONEFOLD_INLINE DigitParts parts_of(const Scaled& value) const {
    return {value.magnitude, static_cast<unsigned>(greater(value.exponent - lowest_, 0) + (32 * kDigits)),
            value.negative};
  }

  // A State is a pointer to the words, or acts like one. `update` has add(word, part) and raise(word, value).
  template <class State, class Update>
  ONEFOLD_INLINE void add(State state, DType type, uint64_t bits, uint64_t /*second*/, Update update) const {
    if (counts_) update.add(state[kElements], 1);
    const Scaled value(type, bits);
    if (is_nan_bits(type, bits)) return update.add(state[kNans], 1);
    if (has_scores_) {
      const uint64_t score = static_cast<uint64_t>(rank_of_bits(type, bits)) ^ kTopBit;
      update.raise(state[added_words() + kLeast], ~score);
      update.raise(state[added_words() + kGreatest], score);
    }
    if (!value.finite) return update.add(state[kInfinities + (value.negative ? 1 : 0)], 1);
    if (values_ == 0 || value.magnitude == 0) return;
    const bool wide = size_of(type) == 8;
    add_parts(state, parts_of(value), wide, update);
    if (squares_ == 0) return;
    const uint128 square = uint128{value.magnitude} * value.magnitude;
    const State digits = state + kDigits + values_;
    const auto position = static_cast<unsigned>(2 * (value.exponent - lowest_));
    add_parts(digits, {static_cast<uint64_t>(square), position, false}, true, update);
    if (wide) add_parts(digits + 2, {static_cast<uint64_t>(square >> 64), position, false}, true, update);
  }

  // The same for a finite element, where has_only_sums().
  template <class State, class Update>
  ONEFOLD_INLINE void add_to_sums(State state, DType type, uint64_t bits, Update update) const {
    if (counts_) update.add(state[kElements], 1);
    add_parts(state, parts_of(Scaled(type, bits)), size_of(type) == 8, update);
  }

  // The second pass, once the scores are final.
  template <class State>
  ONEFOLD_INLINE void locate(State state, DType type, uint64_t bits, int64_t index) const {
    const auto word = [&](int k) -> uint64_t& {
      return reinterpret_cast<uint64_t&>(state[added_words() + k]);
    };
    const uint64_t score = static_cast<uint64_t>(rank_of_bits(type, bits)) ^ kTopBit;
    const uint64_t place = Best::kNowhere - index;
    if (is_nan_bits(type, bits)) return raise_to(word(2 + kFirstNan), place);
    if (word(kLeast) == ~score) raise_to(word(2 + kLeast), place);
    if (word(kGreatest) == score) raise_to(word(2 + kGreatest), place);
  }

  template <class State>
  ONEFOLD_INLINE void carry(State state) const {
    carry_digits(state + kDigits, values_);
    carry_digits(state + kDigits + values_, squares_);
  }

  // False where put_exactly() must follow.
  template <class State>
  ONEFOLD_INLINE bool put(State state, const Outputs& out, int64_t at) const {
    if (has_scores_) put_extremes(out, at, extremes_of(state));
    if (values_ == 0) return true;
    const Tally tally{state[kElements], state[kNans],
                      (state[kInfinities] != 0 ? 1 : 0) | (state[kInfinities + 1] != 0 ? 2 : 0)};
    const Estimate values = estimate_of_digits(state + kDigits, values_, lowest_);
    const Estimate squares = estimate_of_digits(state + kDigits + values_, squares_, 2 * lowest_);
    return put_moments<true>(out, at, tally, values, squares, {values, squares});
  }

  // The sums in a table of states.
  GroupSums sums_in(const int64_t* table, int64_t groups, int64_t group_stride, int64_t word_stride) const {
    static_assert(kDigits - kNans == GroupSums::kCounters);
    return {table + (kNans * word_stride), groups, group_stride, word_stride, GroupSums::kCounters, values_};
  }

  struct Room {
    static constexpr int kZeroedWords = sizeof(Totals) / 8;  // by the caller, which on a GPU is a whole warp

    Totals totals;
    MomentRoom<true> finishing;
  };

  template <class State>
  ONEFOLD_HD void put_exactly(State state, const Outputs& out, int64_t at, Room& room) const {
    Totals& totals = room.totals;
    totals.count = state[kElements];
    totals.sums.nans = state[kNans];
    const State digits = state + kDigits;
    for (int k = 0; k < values_; ++k) totals.sums.values.add(digits[k], lowest_ + (32 * k));
    for (int k = 0; k < squares_; ++k) totals.sums.squares.add(digits[values_ + k], (2 * lowest_) + (32 * k));
    put_exact_moments(out, at, totals, totals.sums.values.used(), room.finishing);
  }

 private:
  static constexpr int kNans = 1;
  static constexpr int kInfinities = 2;
  static constexpr int kDigits = 4;
  static constexpr uint64_t kTopBit = uint64_t{1} << 63;

  template <class State, class Update>
  ONEFOLD_INLINE static void add_parts(State digits, const DigitParts& split, bool wide, Update update) {
    const auto add = [&](auto& digit, int64_t part) { update.add(digit, part); };
    wide ? split.add_to<3>(digits, add) : split.add_to<2>(digits, add);
  }

  template <class State>
  ONEFOLD_INLINE Extremes extremes_of(State state) const {
    const State scores = state + added_words();
    Extremes extremes = Extremes::none();
    for (int search = 0; search < kSearchCount; ++search) {
      if (search == kFirstNan ? state[kNans] == 0 : state[kElements] == state[kNans]) continue;
      extremes.best[search] = {search == kFirstNan ? 0 : scores[search] ^ INT64_MIN,
                               has_places_ ? Best::kNowhere - scores[2 + search] : 0};
    }
    return extremes;
  }

  int lowest_ = 0;  // the exponent of the first digit
  int values_ = 0;  // digits
  int squares_ = 0;
  bool counts_ = false;
  bool has_scores_ = false;
  bool has_places_ = false;
};

// Calls `use(layout)` with the one for the query. `range_of(role)` is from include_finite(), and is asked
// only where it matters.
template <class RangeOf, class Use>
void visit_layout(const Lines& lines, const Query& query, RangeOf range_of, Use use) {
  const Pass pass = query.pass();
  const auto span_of = [&](Role role) {
    const bool has_digits =
        is_float(lines.type_of(role)) && pass != Pass::extremes && pass != Pass::positions;
    return has_digits ? exponents_of(lines.type_of(role), range_of(role)) : ExponentSpan{};
  };
  const ExponentSpan span = span_of(Role::input);
  if (pass != Pass::terms) return use(GroupLayout(lines.type, query, span));
  const ExponentSpan second_span = span_of(Role::second);
  visit_terms(query, [&]<class Terms>() {
    use(TermLayout<Terms>(lines.type, span, lines.second_type, second_span, query.skip_nan));
  });
}

}  // namespace onefold::detail
