// Exact sums for elements that come in any order, in one or two words for each cell, which is a group's
// column.
//
// The words are one fixed-point number, whose scale a sample of the data picks. An element that it cannot
// hold, and a word's overflow, go to a spill: digits for any exponent, which only a cell that needs them is
// given. So an outlier costs its own cell alone, and the data is read once.
#pragma once

#include "groups/sum_output.hpp"

namespace onefold::detail {

// An element is a part of at most 2^kBits for each word, so a word takes 2^16 of any before it can overflow.
struct TableScale {
  static constexpr int kBits = 46;
  static constexpr int kSampled = 4096;
  static constexpr int kFields = 2047;  // the exponent fields of finite doubles

  int words = 0;
  int lowest = 0;  // the exponent of the last word

  ONEFOLD_INLINE static int words_for(DType type) { return size_of(type) == 8 ? 2 : 1; }

  ONEFOLD_INLINE int exponent_of(int word) const { return lowest + (kBits * (words - 1 - word)); }

  // Adding it rounds a smaller number to a whole part of that word, which the sum's last bits then hold.
  ONEFOLD_INLINE double shifter(int word) const { return 1.5 * power_of_two<double>(exponent_of(word) + 52); }
  ONEFOLD_INLINE double limit() const { return power_of_two<double>(lowest + (kBits * words)); }

  // Takes a word's part out of `rest`. V is double or a vector, and Parts integers like it.
  template <class Parts, class V>
  ONEFOLD_INLINE static Parts take_part(V& rest, V shifter) {
    const V shifted = rest + shifter;
    rest -= shifted - shifter;
    // Unsigned, since the difference may wrap for a value past the limit.
    using Bits = typename LanesOf<V>::Bits;
    return bit_cast<Parts>(bit_cast<Bits>(shifted) - bit_cast<Bits>(shifter));
  }

  // The exponent field of sample `k` as a double; or -1 for 0, for what is not finite, and past the end.
  ONEFOLD_INLINE static int sampled_field(const KeyedLines& keyed, int k) {
    const Lines& lines = keyed.lines;
    const int64_t elements = keyed.rows() * keyed.columns();
    if (k >= elements) return -1;
    // Scattered, or they could fall in step with a period of the data.
    const uint64_t scattered = (k + 1) * uint64_t{0x9e3779b97f4a7c15};
    const int64_t place =
        elements <= kSampled ? k : static_cast<int64_t>((uint128{scattered} * elements) >> 64);
    const Offsets at = lines.reduced.at(place / keyed.columns(), keyed.column(place % keyed.columns()));
    const double value = value_of(lines.type, load_bits(lines.type, lines.data, at.input)).high;
    if (value == 0 || !is_finite(value) || !lines.admits(at)) return -1;
    return static_cast<int>(bit_cast<uint64_t>(absolute(value)) >> 52);
  }

  // The best top field has the greatest score: it holds most of the sample, and is the least that does.
  // `counts` has the sample's for each field.
  ONEFOLD_INLINE static unsigned score(DType type, const unsigned* counts, int top) {
    const int fields = (kBits * words_for(type)) - format_of(type).fraction_bits - 1;
    unsigned held = 0;
    for (int field = greater(top - fields + 1, 0); field <= top; ++field) held += counts[field];
    return (held << 11) | (kFields - top);
  }

  // Where it is not, most cells would need a spill.
  ONEFOLD_INLINE static bool holds_enough(unsigned score, unsigned sampled) {
    return score >> 11 >= sampled - (sampled / 16);
  }

  // With a binade to spare above the top. A sample of zeros says nothing, so 1 is taken to be typical.
  ONEFOLD_INLINE static TableScale of_score(DType type, unsigned score) {
    const int top = score >> 11 == 0 ? 8 : kFields - static_cast<int>(score & 2047) - 1021;
    const int words = words_for(type);
    return {words, greater(lesser(top, 1016) - (kBits * words), exponents_of(type).lowest)};
  }
};

// A cell's mark is these bits, and above them one more than the number of its spill.
enum SumMark : uint8_t { kHasNan = 1, kHasPositiveInfinity = 2, kHasNegativeInfinity = 4, kClaimsSpill = 8 };

struct SumTable {
  static constexpr int kMarkBits = 4;
  static constexpr int64_t kMostCells = (int64_t{1} << (32 - kMarkBits)) - 1;
  static constexpr int64_t kMostRows = int64_t{1} << 30;  // since a spill's digits are never carried

  DType type = DType::float64;
  TableScale scale;
  bool counts = false;        // in one more word
  int64_t* words = nullptr;   // [group][column][word]
  uint32_t* marks = nullptr;  // [group][column]
  int64_t* spills = nullptr;  // [spill][digit]

  // Its scale is that of integers. A count alone needs no sum.
  static SumTable for_query(DType type, const Query& query) {
    return {type, {query.wants(kCount) ? 0 : TableScale::words_for(type)}, !query.wants(kSum)};
  }

  ONEFOLD_INLINE bool needs_sample() const { return is_float(type) && scale.words > 0; }
  ONEFOLD_INLINE int pitch() const { return scale.words + (counts ? 1 : 0); }

  // An overflow lies up to 110 bits above an element's exponent.
  ONEFOLD_INLINE int spill_digits() const {
    return ((exponents_of(type).highest - exponents_of(type).lowest + 128) / 32) + 3;
  }

  ONEFOLD_INLINE int64_t* spill_of(uint32_t mark) const {
    return spills + (int64_t{(mark >> kMarkBits) - 1} * spill_digits());
  }

  // For its spill: a finite element, or the overflow of a word to which `part` was added.
  ONEFOLD_INLINE DigitParts spilled(const Scaled& value) const {
    return {value.magnitude, static_cast<unsigned>(value.exponent - exponents_of(type).lowest),
            value.negative};
  }
  ONEFOLD_INLINE DigitParts overflow(int word, int64_t part) const {
    return {1, static_cast<unsigned>(scale.exponent_of(word) + 64 - exponents_of(type).lowest), part < 0};
  }

  // Of an element that is not finite.
  ONEFOLD_INLINE uint32_t mark_of(uint64_t bits) const {
    if (is_nan_bits(type, bits)) return kHasNan;
    return Scaled(type, bits).negative ? kHasNegativeInfinity : kHasPositiveInfinity;
  }

  // A NaN that is skipped never reaches the table.
  ONEFOLD_INLINE void add_cell_to(int64_t cell, SumState& sum) const {
    const int64_t* own = words + (cell * pitch());
    const uint32_t mark = marks[cell];
    if (counts) sum.tally.count += own[scale.words];
    sum.tally.nans |= mark & kHasNan;
    sum.tally.infinities |= (mark / kHasPositiveInfinity) & 3;
    for (int word = 0; word < scale.words; ++word) {
      const int exponent = scale.exponent_of(word);
      const auto value = static_cast<double>(own[word]);
      if (absolute(value) < 0x1p53 && exponent > -1000 && exponent < 900) {
        sum.values.add(value * power_of_two<double>(exponent));
      } else {
        sum.values.merge(estimate_of_digits(own + word, 1, exponent));
      }
    }
    if (mark >> kMarkBits != 0)
      sum.values.merge(estimate_of_digits(spill_of(mark), spill_digits(), exponents_of(type).lowest));
  }

  ONEFOLD_COLD void add_cell_to(int64_t cell, SumRoom& room) const {
    const int64_t* own = words + (cell * pitch());
    ValueSum& sum = room.totals.sums.values;
    if (counts) room.totals.count += own[scale.words];
    for (int word = 0; word < scale.words; ++word) sum.add(own[word], scale.exponent_of(word));
    for (int k = 0; marks[cell] >> kMarkBits != 0 && k < spill_digits(); ++k)
      sum.add(spill_of(marks[cell])[k], exponents_of(type).lowest + (32 * k));
  }
};

}  // namespace onefold::detail
