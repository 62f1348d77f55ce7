// The exact states of many groups, which elements reach in any order. A state is a few words that start at
// zero: its digits cover only the exponents that the data has. Nothing is ever redone.
#pragma once

#include "reduce/line_state.hpp"

namespace onefold::detail {

// A finite element as +-magnitude * 2^exponent.
struct Scaled {
  uint64_t magnitude = 0;
  int exponent = 0;
  bool negative = false;
  bool finite = true;

  ONEFOLD_INLINE Scaled(DType type, uint64_t bits) {
    if (is_float(type)) {
      const FloatFormat format = format_of(type);
      const uint64_t size = bits & (format.sign() - 1);
      const int field = greater(static_cast<int>(size >> format.fraction_bits), 1);
      magnitude = size - (static_cast<uint64_t>(field - 1) << format.fraction_bits);
      exponent = field - format.bias() - format.fraction_bits;
      negative = size != bits;
      finite = size < format.infinity();
    } else {
      const int64_t value = integer_of(type, bits);
      negative = is_signed_integer(type) && value < 0;
      magnitude = negative ? -static_cast<uint64_t>(value) : value;
    }
  }
};

// Of the finite elements other than 0. Both fields only grow, from 0.
struct ExponentRange {
  static constexpr int kOffset = 2048;

  int above = 0;
  int below = 0;

  ONEFOLD_INLINE void include(DType type, uint64_t bits) {
    const Scaled value(type, bits);
    if (value.finite && value.magnitude != 0) merge({kOffset + value.exponent, kOffset - value.exponent});
  }

  ONEFOLD_INLINE void merge(ExponentRange other) {
    above = greater(above, other.above);
    below = greater(below, other.below);
  }
};

// What +-magnitude * 2^position adds to the digits from `digit` on. Below 2^32, the last part is 0.
struct DigitParts {
  unsigned digit;
  int64_t parts[3];

  ONEFOLD_INLINE DigitParts(uint64_t magnitude, unsigned position, bool negative) : digit(position / 32) {
    const uint64_t shift = position % 32;
    const int64_t flip = -int64_t{negative};
    parts[0] = (static_cast<int64_t>((magnitude << shift) & 0xffffffff) ^ flip) - flip;
    parts[1] = (static_cast<int64_t>((magnitude << shift) >> 32) ^ flip) - flip;
    parts[2] = (static_cast<int64_t>((magnitude >> 32) >> (32 - shift)) ^ flip) - flip;
  }
};

class GroupLayout {
 public:
  // A digit takes less than 2^32 twice from an element, so carry() is due after this many elements.
  static constexpr int64_t kCapacity = int64_t{1} << 29;

  static constexpr int kElements = 0;

  GroupLayout() = default;

  GroupLayout(DType type, const Query& query, ExponentRange range)
      : lowest_(range.above == 0 ? 0 : ExponentRange::kOffset - range.below) {
    const Pass pass = pass_for(query);
    const int span = range.above == 0 ? 0 : range.above + range.below - (2 * ExponentRange::kOffset);
    const bool narrow = size_of(type) < 8;
    // The last digit takes only carries.
    if (pass == Pass::sum || pass == Pass::everything) values_ = (span / 32) + (narrow ? 3 : 4);
    if (pass == Pass::everything) squares_ = (span / 16) + (narrow ? 4 : 6);
    has_places_ = query.wants(kArgmin) || query.wants(kArgmax);
    has_scores_ = has_places_ || query.wants(kMin) || query.wants(kMax);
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
  ONEFOLD_INLINE void add(State state, DType type, uint64_t bits, Update update) const {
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
    for (int k = kDigits; k < added_words() - 1; ++k) {
      if (k == kDigits + values_ - 1) continue;
      state[k + 1] += state[k] >> 32;
      state[k] &= 0xffffffff;
    }
  }

  // False where put_exactly() must follow.
  template <class State>
  ONEFOLD_INLINE bool put(State state, const Outputs& out, int64_t at) const {
    if (has_scores_) out.put_extremes(at, extremes_of(state));
    if (values_ == 0) return true;
    const Tally tally{state[kElements], state[kNans],
                      (state[kInfinities] != 0 ? 1 : 0) | (state[kInfinities + 1] != 0 ? 2 : 0)};
    const Estimate values = estimate_of(state + kDigits, values_, lowest_);
    const Estimate squares = estimate_of(state + kDigits + values_, squares_, 2 * lowest_);
    return put_moments<true>(out, at, tally, values, squares, {values, squares});
  }

  // The sums of `totals` are zero.
  template <class State>
  ONEFOLD_HD void put_exactly(State state, const Outputs& out, int64_t at, Totals& totals) const {
    totals.count = state[kElements];
    totals.sums.nans = state[kNans];
    const State digits = state + kDigits;
    for (int k = 0; k < values_; ++k) totals.sums.values.add(digits[k], lowest_ + (32 * k));
    for (int k = 0; k < squares_; ++k) totals.sums.squares.add(digits[values_ + k], (2 * lowest_) + (32 * k));
    put_exact_moments(out, at, totals);
  }

 private:
  static constexpr int kNans = 1;
  static constexpr int kInfinities = 2;
  static constexpr int kDigits = 4;
  static constexpr uint64_t kTopBit = uint64_t{1} << 63;

  template <class State, class Update>
  ONEFOLD_INLINE static void add_parts(State digits, const DigitParts& split, bool wide, Update update) {
    update.add(digits[split.digit], split.parts[0]);
    update.add(digits[split.digit + 1], split.parts[1]);
    if (wide) update.add(digits[split.digit + 2], split.parts[2]);
  }

  template <class State>
  ONEFOLD_INLINE static Estimate estimate_of(State digits, int count, int lowest) {
    Estimate sum;
    for (int k = count - 1; k >= 0; --k) {
      if (digits[k] == 0) continue;
      const int exponent = lowest + (32 * k);
      if (exponent < -1000 || exponent > 900) return {0, 0, 0x1p1023};
      const auto unit = bit_cast<double>(int64_t{1023 + exponent} << 52);
      const Halves digit = halves_of(digits[k]);
      sum.add(digit.high * unit);
      sum.add(digit.low * unit);
    }
    return sum;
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

}  // namespace onefold::detail
