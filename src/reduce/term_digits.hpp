// The exact state of one group, or of one line in doubt, for any formula. It is words that start at zero and
// merge by adding, so elements may reach it in any order. Each term has the digits that the operands'
// exponents call for.
#pragma once

#include "reduce/term_state.hpp"

namespace onefold::detail {

// How a word of a state is changed by a thread that has it to itself.
struct UnsharedUpdate {
  ONEFOLD_INLINE static void add(int64_t& word, int64_t part) { word += part; }
  ONEFOLD_INLINE static void raise(int64_t& word, uint64_t value) {
    word = static_cast<int64_t>(greater<uint64_t>(word, value));
  }
};

template <class Terms>
class TermLayout {
 public:
  // A digit takes less than 2^32 twice from an element, so carry() is due after this many elements.
  static constexpr int64_t kCapacity = int64_t{1} << 29;

  static constexpr int kOperands = Terms::kOperands;

  TermLayout() = default;

  ONEFOLD_INLINE constexpr TermLayout(DType type, ExponentSpan span, DType second_type,
                                      ExponentSpan second_span, bool skip_nan)
      : second_type_(second_type), skip_nan_(skip_nan) {
    Terms::evaluate(TermBound::of(type, span), TermBound::of(second_type, second_span),
                    [&](int k, TermBound term) {
                      lowest_[k] = term.first_digit();
                      starts_[k + 1] = starts_[k] + term.digit_count();
                    });
  }

  // For any elements of these types.
  ONEFOLD_INLINE static constexpr TermLayout widest(DType type, DType second_type, bool skip_nan) {
    return {type, exponents_of(type), second_type, exponents_of(second_type), skip_nan};
  }

  ONEFOLD_INLINE constexpr int words() const { return starts_[Terms::kCount]; }
  ONEFOLD_INLINE constexpr int added_words() const { return words(); }

  // The term's digit of the weight 2^(32 k) is this word plus k. Word 0 counts the elements.
  ONEFOLD_INLINE constexpr int origin_of(int term) const { return starts_[term] - lowest_[term]; }

  // A State is a pointer to the words, or acts like one. `update` has add(word, part).
  template <class State, class Update>
  ONEFOLD_INLINE void add(State state, DType type, uint64_t bits, uint64_t second, Update update) const {
    const Scaled x(type, bits);
    const Scaled y = Terms::kOperands == 2 ? Scaled(second_type_, second) : Scaled(DType::boolean, 1);
    const bool is_number =
        !is_nan_bits(type, bits) && (Terms::kOperands == 1 || !is_nan_bits(second_type_, second));
    unsigned non_finite = 0;  // a bit for each such term
    if (!x.finite || !y.finite) {
      const double x_sign = is_nan_bits(type, bits) ? quiet_nan<double>() : stand_in(x);
      const double y_sign =
          !y.finite && is_nan_bits(second_type_, second) ? quiet_nan<double>() : stand_in(y);
      // A plain sum of products also skips 0 * infinity. A mean must not, or it would lose a weight.
      if (skip_nan_ && (Terms::kCount == 1 ? is_nan(x_sign * y_sign) : !is_number)) return;
      Terms::evaluate(x_sign, y_sign, [&](int k, double term) {
        if (is_finite(term)) return;
        non_finite |= 1U << k;
        if (!(term < 0)) update.add(state[kInfinities + (2 * k)], 1);
        if (!(term > 0)) update.add(state[kInfinities + (2 * k) + 1], 1);
      });
    }
    if (kChecksWeights<Terms> && y.negative && y.magnitude != 0 && !is_nan_bits(second_type_, second))
      update.add(state[kNegativeWeights], 1);
    update.add(state[kElements], 1);
    Terms::evaluate(Factor<1>{{x.magnitude}, x.exponent, x.negative},
                    Factor<1>{{y.magnitude}, y.exponent, y.negative}, [&](int k, const auto& term) {
                      if (((non_finite >> k) & 1) == 0)
                        term.add_to(state + starts_[k], 32 * lowest_[k],
                                    [&](auto& digit, int64_t part) { update.add(digit, part); });
                    });
  }

  template <class State>
  ONEFOLD_INLINE void carry(State state) const {
    for (int k = 0; k < Terms::kCount; ++k) carry_digits(state + starts_[k], digits_of(k));
  }

  // False where put_exactly() must follow.
  template <class State>
  ONEFOLD_INLINE bool put(State state, const Outputs& out, int64_t at) const {
    if (has_non_finite(state)) return false;
    TermState<Terms> estimates;
    estimates.count = static_cast<double>(state[kElements]);
    estimates.least_weight = -static_cast<double>(state[kNegativeWeights]);
    ONEFOLD_UNROLL
    for (int k = 0; k < Terms::kCount; ++k)
      estimates.sums[k] = estimate_of_digits(state + starts_[k], digits_of(k), 32 * lowest_[k]);
    return estimates.put(out, at);
  }

  struct Room;

  // `state` may be the room's own words, which are used up.
  template <class State>
  ONEFOLD_COLD void put_exactly(State state, const Outputs& out, int64_t at, Room& room) const {
    int64_t* copy = room.words;
    ONEFOLD_ROLLED
    for (int k = 0; k < words(); ++k) copy[k] = state[k];
    DigitArena arena{room.arena};
    Exact sums[Terms::kCount];
    double signs[Terms::kCount];
    for (int k = 0; k < Terms::kCount; ++k) {
      sums[k] = Exact::of_digits(copy + starts_[k], digits_of(k), lowest_[k], &arena);
      signs[k] = sum_of_non_finite(copy[kInfinities + (2 * k)] != 0, copy[kInfinities + (2 * k) + 1] != 0);
      if (signs[k] == 0 && sums[k].count > 0) signs[k] = sums[k].negative ? -1 : 1;
    }
    visit_formula<Terms>(out.query.formula, [&]<class Op>(Op /*op*/) {
      const Slot<Op> slot{out, at};
      if (!Op::kTakesNegativeWeights && copy[kNegativeWeights] != 0) return out.faults->weight.report(at);
      if (has_non_finite(copy)) return put_non_finite(slot, copy[kElements], signs);
      put_exact(slot, finish_of<Op>(given_exactly(copy[kElements], out.query.ddof, &arena), +sums));
    });
  }

 private:
  static constexpr int kElements = 0;
  static constexpr int kNegativeWeights = 1;
  static constexpr int kInfinities = 2;  // positive and negative, for each term; a NaN counts as both
  static constexpr int kDigits = kInfinities + (2 * Terms::kCount);

  // Of an element that is no NaN: its infinity, or else its sign, whose products cannot overflow.
  ONEFOLD_INLINE static double stand_in(const Scaled& value) {
    const double size = value.finite ? (value.magnitude == 0 ? 0 : 1) : infinity<double>();
    return value.negative ? -size : size;
  }

  ONEFOLD_INLINE int digits_of(int term) const { return starts_[term + 1] - starts_[term]; }

  template <class State>
  ONEFOLD_INLINE static bool has_non_finite(State state) {
    int64_t any = 0;
    for (int k = kInfinities; k < kDigits; ++k) any |= state[k];
    return any != 0;
  }

  int starts_[Terms::kCount + 1] = {kDigits};
  int lowest_[Terms::kCount] = {};  // in digits
  DType second_type_ = DType::boolean;
  bool skip_nan_ = false;
};

template <class Terms, class... Each>
ONEFOLD_HD constexpr int most_arena_digits(List<Each...> /*list*/) {
  int most = 0;
  const auto include = [&]<class Op>(Op /*op*/) {
    if constexpr (kIsFormulaOf<Op, Terms>) most = greater(most, arena_digits<Op>());
  };
  (include(Each{}), ...);
  return most;
}

// For the widest state, and for finishing it.
template <class Terms>
struct TermLayout<Terms>::Room {
  static constexpr int kZeroedWords = 0;
  static constexpr int kWords = widest(DType::float64, DType::float64, false).words();

  int64_t words[kWords];
  int64_t arena[most_arena_digits<Terms>(Reductions{})];
};

}  // namespace onefold::detail
