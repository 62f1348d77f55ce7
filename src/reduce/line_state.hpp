// The small states of one line, for the statistics of the tuned kernels. put() is false where it cannot prove
// a result; the line's sums are then redone exactly. Extremes are never in doubt.
#pragma once

#include "reduce/lines.hpp"
#include "reduce/moments.hpp"

namespace onefold::detail {

// Each State has add(type, bits, index), merge(other) and put(outputs, at), and starts as {}.
struct SumState {
  Tally tally;
  Estimate values;

  // True for a finite element.
  ONEFOLD_INLINE bool add_value(DType type, Halves value) {
    ++tally.count;
    if (is_float(type) && !is_finite(value.high)) {
      tally.add_non_finite(value.high);
      return false;
    }
    values.add(value.high);
    if (is_wide_integer(type)) values.add(value.low);
    return true;
  }

  ONEFOLD_INLINE void add(DType type, uint64_t bits, int64_t /*index*/) {
    add_value(type, value_of(type, bits));
  }

  ONEFOLD_INLINE void merge(const SumState& other) {
    tally.count += other.tally.count;
    tally.nans += other.tally.nans;
    tally.infinities |= other.tally.infinities;
    values.merge(other.values);
  }

  ONEFOLD_INLINE bool put(const Outputs& out, int64_t at) const {
    return put_moments<false>(out, at, tally, values, {}, {});
  }
};

struct ExtremeState {
  Extremes extremes = Extremes::none();

  // Indices come in increasing order, so a tie changes nothing.
  ONEFOLD_INLINE void add(DType type, uint64_t bits, int64_t index) {
    if (is_nan_bits(type, bits)) return extremes.best[kFirstNan].offer({0, index});
    const int64_t rank = rank_of_bits(type, bits);
    const bool first = !extremes.best[kGreatest].found();
    for (int search = kLeast; search <= kGreatest; ++search) {
      Best& best = extremes.best[search];
      const int64_t score = search == kLeast ? ~rank : rank;
      best.place = first || score > best.score ? index : best.place;
      best.score = greater(best.score, score);
    }
  }

  ONEFOLD_INLINE void merge(const ExtremeState& other) {
    for (int search = 0; search < kSearchCount; ++search)
      extremes.best[search].offer(other.extremes.best[search]);
  }

  ONEFOLD_INLINE bool put(const Outputs& out, int64_t at) const {
    put_extremes(out, at, extremes);
    return true;
  }
};

struct FullState {
  SumState sum;
  Estimate squares;
  ExtremeState ends;

  ONEFOLD_INLINE void add(DType type, uint64_t bits, int64_t index) {
    ends.add(type, bits, index);
    const Halves value = value_of(type, bits);
    if (!sum.add_value(type, value)) return;
    if (has_short_products(type)) return squares.add(value.high * value.high);
    for_each_product(type, value, value, [&](double a, double b) { add_product(squares, a, b); });
  }

  ONEFOLD_INLINE void merge(const FullState& other) {
    sum.merge(other.sum);
    squares.merge(other.squares);
    ends.merge(other.ends);
  }

  ONEFOLD_INLINE bool put(const Outputs& out, int64_t at) const {
    ends.put(out, at);
    return put_moments<true>(out, at, sum.tally, sum.values, squares, {sum.values, squares});
  }
};

// How a line whose spread cancelled, or whose squares left the range, is looked at again.
struct SecondLook {
  // Squares of float64 elements between these binades stay safe, with their errors and after the finish has
  // multiplied them by a count. Narrower types never leave them.
  static constexpr int kLeastBinade = -300;
  static constexpr int kGreatestBinade = 400;

  // So that 2^-exponent is a normal double.
  static constexpr int kGreatestExponent = 1000;

  int64_t least;  // the rank of the least element
  double low;     // its value
  int exponent;   // the elements are divided by 2^exponent
  bool centred;   // and are taken less the least of them
  bool constant;

  ONEFOLD_INLINE SecondLook(DType type, const Extremes& extremes, bool wants_norm)
      : least(~extremes.best[kLeast].score) {
    const int64_t greatest = extremes.best[kGreatest].score;
    low = value_of(type, bits_of_rank(type, least)).high;
    const double high = value_of(type, bits_of_rank(type, greatest)).high;
    const int binade = Decoded<double>(greater(absolute(low), absolute(high))).exponent + 52;
    const bool is_safe = type != DType::float64 || (binade > kLeastBinade && binade < kGreatestBinade);
    exponent = is_safe ? 0 : lesser(binade, kGreatestExponent);
    // Scaled squares also serve the norm, which must not be centred. Elements within a factor of two subtract
    // exactly.
    const bool are_close = high - low < lesser(absolute(low), absolute(high));
    centred = is_safe || (!wants_norm && are_close);
    constant = centred && least == greatest;
  }

  // False if the element's distance is no double.
  ONEFOLD_INLINE bool add(DType type, uint64_t bits, Deviations<Estimate>& deviations) const {
    double distance = 0;
    if (is_float(type)) {
      const auto scale = power_of_two<double>(-exponent);
      distance = value_of(type, bits).high * scale;
      const bool may_have_underflowed = exponent > 0 && absolute(distance) < kSafeLeast && bits << 1 != 0;
      if (may_have_underflowed) {
        deviations.values.lost += kSafeLeast;
        deviations.squares.lost += kSafeLeast;
      }
      const double error = centred ? add_with_error(distance, -low * scale) : 0;
      if (error != 0) return false;
    } else {
      const uint64_t steps = static_cast<uint64_t>(rank_of_bits(type, bits)) - static_cast<uint64_t>(least);
      if (steps >> 53 != 0) return false;
      distance = static_cast<double>(steps);
    }
    deviations.values.add(distance);
    add_product(deviations.squares, distance, distance);
    return true;
  }
};

// For a short or a constant line. False if a result is still in doubt.
ONEFOLD_COLD bool put_second_try(FullState state, const Lines& lines, const Line& line, const Outputs& out) {
  constexpr int64_t kMostLength = 512;                          // one thread reads it all
  if (!state.ends.extremes.best[kLeast].found()) return false;  // a kernel that was not asked for it
  const SecondLook look(lines.type, state.ends.extremes, out.query.wants(kNorm));
  if (!look.constant && line.length() > kMostLength) return false;
  Deviations<Estimate> deviations;
  ONEFOLD_ROLLED
  for (int64_t k = line.first; k < line.end && !look.constant; ++k) {
    const Offsets at = lines.reduced.at(k, line.start);
    const uint64_t bits = load_bits(lines.type, lines.data, at.input);
    if (lines.admits(at) && !is_nan_bits(lines.type, bits) && !look.add(lines.type, bits, deviations))
      return false;
  }
  const Estimate& squares = look.exponent == 0 ? state.squares : deviations.squares;
  return put_moments<true>(out, line.start.result, state.sum.tally, state.sum.values, squares, deviations,
                           look.exponent);
}

// False where the line must be redone exactly.
template <class State>
ONEFOLD_INLINE bool put_if_certain(const State& state, const Lines& lines, const Line& line,
                                   const Outputs& out) {
  if (state.put(out, line.start.result)) return true;
  if constexpr (std::is_same_v<State, FullState>) return put_second_try(state, lines, line, out);
  return false;
}

}  // namespace onefold::detail
