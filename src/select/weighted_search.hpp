// A weighted quantile: the least element, of those with any weight, up to which the weights' share of their
// total is at least q. A share is a quotient of exact sums rounded once to float64, so 1 of 5 reaches 0.2.
//
// The search only reads its line. The first pass surveys it. Each later one cuts the range of keys that is
// left into buckets, sums their weights, and keeps one bucket, until that has a single key. A back end does
//
//   for (search.start(); !search.is_done(); search.narrow(lines, q, table))
//     zero the table, and search.buckets().add() each element to it
#pragma once

#include "onefold/exact/terms.hpp"
#include "reduce/exact_of.hpp"
#include "reduce/lines.hpp"
#include "reduce/outputs.hpp"
#include "select/quantile.hpp"

namespace onefold::detail {

// What one pass gathers. Its table is words that start at zero and merge by adding or by taking the greater,
// so the elements may come in any order. A bucket has its least and its greatest key, and then the digits of
// its weight. The survey is one bucket, with other words in place of the digits.
struct Buckets {
  enum Word : uint8_t { kLeastInverted, kGreatest, kDigits };
  enum SurveyWord : uint8_t {
    kLargestWeight = kDigits,
    kSmallestInverted,
    kUndefined,
    kNegative,
    kSurveyWords
  };

  // A digit takes less than 2^32 from an element, so carry() is due after about this many.
  static constexpr int64_t kCapacity = int64_t{1} << 30;

  uint64_t least;
  uint64_t greatest;
  int shift;   // a bucket spans 2^shift keys
  int digits;  // 0 in the survey
  int lowest;  // the exponent of the first

  ONEFOLD_INLINE bool is_survey() const { return digits == 0; }
  ONEFOLD_INLINE int count() const { return static_cast<int>((greatest - least) >> shift) + 1; }
  ONEFOLD_INLINE int pitch() const { return is_survey() ? int{kSurveyWords} : kDigits + digits; }
  ONEFOLD_INLINE int words() const { return count() * pitch(); }

  // After the survey no NaN is held, since their keys lie beyond the infinities'.
  ONEFOLD_INLINE bool holds(uint64_t key) const { return is_survey() || key - least <= greatest - least; }

  // For a key that it holds. `update` has add(word, part) and raise(word, value).
  template <class Update>
  ONEFOLD_INLINE void add(int64_t* table, const Lines& lines, bool skip_nan, uint64_t key,
                          uint64_t weight_bits, Update update) const {
    const Scaled weight(lines.second_type, weight_bits);
    if (is_survey()) {
      if (is_nan_bits(lines.second_type, weight_bits))
        return update.raise(table[kUndefined], skip_nan ? 0 : 1);
      if (is_nan_bits(lines.type, bits_of_sort_key(lines.type, key)))
        return update.raise(table[weight.negative && weight.magnitude != 0 ? kNegative : kUndefined],
                            skip_nan ? 0 : 1);
      if (weight.magnitude == 0) return;
      if (weight.negative || !weight.finite)
        return update.raise(table[weight.negative ? kNegative : kUndefined], 1);
      MagnitudeRange range;
      include_finite(range, lines.second_type, weight_bits);
      update.raise(table[kLargestWeight], range.largest);
      update.raise(table[kSmallestInverted], ~range.smallest);
    } else {
      if (weight.magnitude == 0 || !weight.finite) return;
      table += ((key - least) >> shift) * pitch();
      Factor<1>{{weight.magnitude}, weight.exponent, false}.add_to(
          table + kDigits, lowest, [&](int64_t& digit, int64_t part) { update.add(digit, part); });
    }
    update.raise(table[kLeastInverted], ~key);
    update.raise(table[kGreatest], key);
  }

  ONEFOLD_INLINE void carry(int64_t* table, int bucket) const {
    carry_digits(table + (bucket * pitch()) + kDigits, digits);
  }

  // Word k of one table into that of another.
  template <class Update>
  ONEFOLD_INLINE void merge(int64_t* into, const int64_t* from, int k, Update update) const {
    is_survey() || k % pitch() < kDigits ? update.raise(into[k], from[k]) : update.add(into[k], from[k]);
  }
};

// It has no constructor, so that it can lie in shared memory. All bits zero are as good as start().
class WeightedSearch {
 public:
  static constexpr int kMostDigits =
      TermBound::of(DType::float64, exponents_of(DType::float64)).digit_count();

  // The most that a table takes: 8 buckets of any weights, and up to 512 of ordinary ones.
  ONEFOLD_INLINE static int table_words(const Lines& lines) {
    return static_cast<int>(greater<int64_t>(8 * kWidestPitch, lesser<int64_t>(8 * lines.length, 4096)));
  }

  // The survey included.
  ONEFOLD_INLINE static int most_passes(const Lines& lines) {
    return 1 + divide_up(8 * size_of(lines.type), bucket_bits(lines, kWidestPitch));
  }

  ONEFOLD_INLINE void start() {
    buckets_ = {};
    stage_ = Stage::survey;
  }

  ONEFOLD_INLINE bool is_done() const { return stage_ >= Stage::found; }
  ONEFOLD_INLINE const Buckets& buckets() const { return buckets_; }

  // Ends a pass.
  ONEFOLD_COLD void narrow(const Lines& lines, double q, const int64_t* table) {
    if (stage_ == Stage::survey) return read_survey(lines, table);
    if (stage_ == Stage::total) aim_at(q, table);
    const int64_t* bucket = table;
    for (int left = buckets_.count(); left > 1 && try_to_pass(bucket); --left) bucket += buckets_.pitch();
    keep(lines, bucket, Stage::narrowing);
  }

  // As quantile k of the line.
  ONEFOLD_INLINE void put(const Lines& lines, const Line& line, const QuantileOutputs& out, int64_t k,
                          Fault& negative_weight) const {
    if (stage_ == Stage::negative_weight) negative_weight.report(line.start.result);
    uint64_t bits = 0;
    // One element is never in doubt.
    Bracket{buckets_.least, buckets_.least, 0, stage_ == Stage::found}.round(lines.type, out.rounded_type,
                                                                             bits);
    store_bits(size_of(out.rounded_type), out.result, (k * lines.count) + line.start.result, bits);
  }

 private:
  enum class Stage : uint8_t { survey, total, narrowing, found, undefined, negative_weight };

  static constexpr int kWidestPitch = Buckets::kDigits + kMostDigits;

  ONEFOLD_INLINE static int bit_width(uint64_t positive) { return 64 - leading_zeros(positive); }

  // As many buckets as fit, but not many more than there are elements.
  ONEFOLD_INLINE static int bucket_bits(const Lines& lines, int pitch) {
    return lesser(bit_width(table_words(lines) / pitch) - 1, bit_width(lines.length | 1));
  }

  ONEFOLD_INLINE static uint64_t least_of(const int64_t* bucket) { return ~bucket[Buckets::kLeastInverted]; }
  ONEFOLD_INLINE static uint64_t greatest_of(const int64_t* bucket) { return bucket[Buckets::kGreatest]; }
  ONEFOLD_INLINE static bool is_empty(const int64_t* bucket) {
    return least_of(bucket) > greatest_of(bucket);
  }

  ONEFOLD_INLINE void read_survey(const Lines& lines, const int64_t* survey) {
    if (survey[Buckets::kNegative] != 0 || survey[Buckets::kUndefined] != 0 || is_empty(survey)) {
      stage_ = survey[Buckets::kNegative] != 0 ? Stage::negative_weight : Stage::undefined;
      return;
    }
    const MagnitudeRange range{static_cast<uint32_t>(survey[Buckets::kLargestWeight]),
                               ~static_cast<uint32_t>(survey[Buckets::kSmallestInverted])};
    const TermBound bound = TermBound::of(lines.second_type, exponents_of(lines.second_type, range));
    buckets_.digits = bound.digit_count();
    buckets_.lowest = 32 * bound.first_digit();
    keep(lines, survey, Stage::total);
  }

  ONEFOLD_INLINE void keep(const Lines& lines, const int64_t* bucket, Stage next) {
    buckets_.least = least_of(bucket);
    buckets_.greatest = greatest_of(bucket);
    stage_ = buckets_.least < buckets_.greatest ? next : Stage::found;
    if (is_done()) return;
    buckets_.shift =
        greater(bit_width(buckets_.greatest - buckets_.least) - bucket_bits(lines, buckets_.pitch()), 0);
  }

  ONEFOLD_INLINE void add_to_spare(int times, const int64_t* bucket) {
    for (int k = 0; k < buckets_.digits; ++k) spare_[k] += times * bucket[Buckets::kDigits + k];
    carry_digits(spare_, buckets_.digits);
  }

  // False, with nothing changed, if the quantile is in the bucket.
  ONEFOLD_INLINE bool try_to_pass(const int64_t* bucket) {
    if (is_empty(bucket)) return true;
    add_to_spare(-1, bucket);
    if (spare_[buckets_.digits - 1] >= 0) return true;
    add_to_spare(1, bucket);
    return false;
  }

  // Finds the greatest weight whose share falls short of q, from a table that has the whole line. A share
  // rounds to q or more once it is past the midpoint of q and the float64 before; or on it, if q is even.
  ONEFOLD_INLINE void aim_at(double q, const int64_t* table) {
    for (int k = 0; k < buckets_.digits; ++k) spare_[k] = 0;
    if (q == 0) return;
    for (int k = 0; k < buckets_.count(); ++k) add_to_spare(1, table + (k * buckets_.pitch()));
    const Scaled before(DType::float64, bit_cast<uint64_t>(q) - 1);
    DigitArena arena{room_};
    const Exact limit = exact_of((2 * before.magnitude) + 1, before.exponent - 1, false, &arena) *
                        Exact{spare_, &arena, buckets_.digits}.trimmed();
    for (int k = 0; k < buckets_.digits; ++k) spare_[k] = limit.digit(k);
    if (!limit.has_digits_below(0) && before.magnitude % 2 != 0) --spare_[0];
  }

  Buckets buckets_;
  Stage stage_;
  int64_t spare_[kMostDigits];  // how much weight from buckets_.least on still falls short of q
  int64_t room_[kMostDigits + (2 * kScaledDigits)];
};

}  // namespace onefold::detail
