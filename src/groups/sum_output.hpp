// Writes the sum, the mean or the count of a group, or for index_add its sum and the target's element.
#pragma once

#include "groups/keyed_lines.hpp"
#include "reduce/line_state.hpp"
#include "reduce/plain_output.hpp"

namespace onefold::detail {

// What rounds one sum exactly. A kernel keeps it in shared memory.
struct SumRoom {
  static constexpr int kZeroedWords = sizeof(Totals) / 8;

  Totals totals;
  MomentRoom<false> finishing;

  // Of a finite element.
  template <class Add = UnsharedAdd>
  ONEFOLD_INLINE void add(const Scaled& value, Add add_digit = {}) {
    DigitParts(value.magnitude, static_cast<unsigned>(value.exponent - ValueSum::kLowestExponent),
               value.negative)
        .add_to(+totals.sums.values.digits, add_digit);
  }
};

// In each `at`, `result` is the result's place and `second` that of the target's element. The two may be one
// in memory, so with a target nothing is written until it is certain. A NaN in the target keeps its bits, and
// so does an element whose rows add up to exactly 0.
struct SumOutput {
  Outputs outputs;  // with a target, the query's rounded type is the target's, whichever that is
  const void* target = nullptr;
  bool has_target = false;

  ONEFOLD_INLINE static bool serves(const Query& query) {
    return query.wanted == 1U << kSum || query.wanted == 1U << kMean || query.wanted == 1U << kCount;
  }

  ONEFOLD_INLINE DType type() const { return outputs.query.rounded_type; }
  ONEFOLD_INLINE bool is_mean() const { return outputs.query.wants(kMean); }
  ONEFOLD_INLINE void* results() const { return outputs.targets.of[is_mean() ? kMean : kSum]; }

  // Whether round_quickly() serves.
  ONEFOLD_INLINE bool gives_floats() const {
    return is_mean() || (outputs.query.wants(kSum) && !outputs.query.integer_sum && is_float(type()));
  }

  // Or 0 if there is no target.
  ONEFOLD_INLINE double target_at(const Offsets& at) const {
    return has_target ? value_of(type(), load_bits(type(), target, at.second)).high : 0;
  }

  // For a sum that has lost nothing. V is double or a vector. Where it returns true, store(value) is right.
  template <class V>
  ONEFOLD_INLINE auto round_quickly(Estimated<V> sum, V count, V before, V& value) const {
    if (is_mean()) {
      // See PlainOutput for why rounding twice does no harm.
      value = sum.high / count;
      return sum.lost + absolute(sum.low) == 0 && count < double{PlainOutput::kMostCount} && count > 0;
    }
    const auto is_zero = sum.high == -sum.low;
    if (has_target) sum.add(before);
    const DType way = type() == DType::float64 ? DType::float64 : DType::float32;
    value = is_zero ? before : rounding_alike(way, sum.high, sum.low);
    return sum.lost == 0 && absolute(sum.high) < 0x1p1020;
  }

  // The same in fewer steps, for a float32 and a sum of few elements that is one double. `value` comes as the
  // target's element, or 0.
  ONEFOLD_INLINE bool round_plain(double sum, int count, float& value) const {
    if (is_mean()) {
      value = static_cast<float>(sum / count);
      return count > 0;
    }
    if (sum == 0) return true;
    const bool is_exact = !has_target || add_with_error<double>(sum, value) == 0;
    value = static_cast<float>(sum);
    return is_exact;
  }

  ONEFOLD_INLINE void store(int64_t at, double value) const {
    store_bits(size_of(type()), results(), at, bits_of(value));
  }

  // False where put_exactly() must follow.
  ONEFOLD_INLINE bool put(const Offsets& at, SumState sum) const {
    const bool is_plain = gives_floats() && sum.tally.is_finite(outputs.query);
    if (double value = 0;
        is_plain &&
        round_quickly(sum.values, static_cast<double>(sum.tally.used(outputs.query)), target_at(at), value)) {
      store(at.result, value);
      return true;
    }
    return has_target ? add_to_target(at, sum) : sum.put(outputs, at.result);
  }

  // Uses up the room, which has the finite elements and their count.
  ONEFOLD_COLD void put_exactly(const Offsets& at, SumRoom& room) const {
    note(outputs.paths, Path::exact);
    ValueSum& sum = room.totals.sums.values;
    if (!has_target) return put_exact_moments(outputs, at.result, room.totals, sum.used(), room.finishing);
    const uint64_t before = load_bits(type(), target, at.second);
    sum.carry();
    if (sum.used().end == 0) return store_sum_bits(at, before);
    room.add(Scaled(type(), before));
    const Exact total = Exact::of(sum, sum.used());
    if (is_float(type())) return store_sum_bits(at, round_to(format_of(type()), unrounded(total)));
    int128 whole = 0;
    total.to_integer(whole) ? store_integer(at, whole) : outputs.faults->overflow.report(at.result);
  }

 private:
  // Of a double that rounds as the exact result does.
  ONEFOLD_INLINE uint64_t bits_of(double value) const {
    if (type() == DType::float32) return bit_cast<uint32_t>(static_cast<float>(value));
    if (type() == DType::float64) return bit_cast<uint64_t>(value);
    const Decoded<double> parts(value);
    return round_to(format_of(type()), unrounded(parts.magnitude, parts.exponent, parts.negative));
  }

  ONEFOLD_INLINE void store_sum_bits(const Offsets& at, uint64_t bits) const {
    store_bits(size_of(type()), results(), at.result, bits);
  }

  ONEFOLD_INLINE void store_integer(const Offsets& at, int128 value) const {
    const int128 values = int128{1} << (8 * size_of(type()));
    const int128 least = is_signed_integer(type()) ? -values / 2 : 0;
    if (value < least || value >= least + values) return outputs.faults->overflow.report(at.result);
    store_sum_bits(at, static_cast<uint64_t>(value));
  }

  ONEFOLD_COLD bool add_to_target(const Offsets& at, SumState sum) const {
    const uint64_t before = load_bits(type(), target, at.second);
    sum.add(type(), before, 0);
    if (const double beyond = sum.tally.non_finite_sum(outputs.query); beyond != 0) {
      const FloatFormat format = format_of(type());
      const uint64_t infinite = format.infinity() | (beyond < 0 ? format.sign() : 0);
      store_sum_bits(at, is_nan_bits(type(), before) ? before : (is_nan(beyond) ? format.nan() : infinite));
      return true;
    }
    const auto [high, low, lost] = sum.values;
    if (!is_float(type())) {
      if (lost == 0) store_integer(at, whole_of(high) + whole_of(low));
      return lost == 0;
    }
    if (!is_in_range(sum.values)) return false;
    const DType way = type() == DType::float64 ? DType::float64 : DType::float32;
    const double margin = margin_of(sum.values);
    const uint64_t bits = bits_of(rounding_alike(way, high, low + margin));
    const bool certain = bits == bits_of(rounding_alike(way, high, low - margin));
    if (certain) store_sum_bits(at, bits);
    return certain;
  }
};

// The sum of a stretch of one column, whatever its type and its elements.
ONEFOLD_INLINE SumState sum_of_each(const KeyedLines& keyed, const Offsets& column,
                                    const GroupRows& stretch) {
  const Lines& lines = keyed.lines;
  SumState sum;
  for (int64_t place = stretch.first; place < stretch.end; ++place) {
    const Offsets at = keyed.element(column, place);
    if (lines.admits(at)) sum.add(lines.type, load_bits(lines.type, lines.data, at.input), 0);
  }
  return sum;
}

}  // namespace onefold::detail
