// The last resort for an entry: its sums in integer digits, and its formula on those.
#pragma once

#include "matmul/covariance.hpp"

namespace onefold::detail {

// The sums of an entry. A matrix product has the first, and only a correlation the last two.
enum EntrySum : uint8_t { kSumXY, kSumW, kSumWA, kSumX, kSumY, kSumXX, kSumYY, kEntrySums };

template <class N>
ONEFOLD_INLINE auto finish_sums(Finish finish, const N* sums, const N& ddof) {
  const N xy = scatter_of(sums[kSumW], sums[kSumXY], sums[kSumX], sums[kSumY]);
  if (finish == Finish::covariance) return ratio(xy, divisor_of(sums[kSumW], sums[kSumWA], ddof));
  return correlation_of(xy, scatter_of(sums[kSumW], sums[kSumXX], sums[kSumX], sums[kSumX]),
                        scatter_of(sums[kSumW], sums[kSumYY], sums[kSumY], sums[kSumY]));
}

// The layout of an entry's state: words() that start at zero, and then room for finishing them.
class ExactEntry {
 public:
  // A digit takes less than 2^32 twice from an element, so carry() is due after this many elements.
  static constexpr int64_t kCapacity = int64_t{1} << 29;

  ONEFOLD_HD explicit ExactEntry(const ProductJob& job) {
    const auto widest = [](const Side& side) { return TermBound::of(side.type, exponents_of(side.type)); };
    int digits[kEntrySums] = {};
    for_each_term(job.finish, widest(job.rows), widest(job.columns), widest(job.frequencies),
                  widest(job.reliabilities), [&](int k, TermBound term) {
                    lowest_[k] = term.first_digit();
                    digits[k] = term.digit_count();
                  });
    ExactBound sums[kEntrySums] = {};
    for (int k = 0; k < kEntrySums; ++k) {
      starts_[k + 1] = starts_[k] + digits[k];
      sums[k] = {lowest_[k], lowest_[k] + digits[k], &room_};
    }
    if (job.is_centred()) finish_sums(job.finish, +sums, ExactBound{0, 2, &room_});
  }

  ONEFOLD_INLINE int words() const { return starts_[kEntrySums]; }
  ONEFOLD_INLINE int words_with_room() const { return words() + room_; }

  // Step k of the entry at `place`. `add(word, part)` adds plainly or atomically.
  template <class Add>
  ONEFOLD_INLINE void add_step(int64_t* state, const ProductJob& job, const Offsets& place, int64_t k,
                               Add add) const {
    const uint64_t x_bits = job.rows.bits(place.input + (k * job.rows.step));
    const uint64_t y_bits = job.columns.bits(place.second + (k * job.columns.step));
    const Scaled x(job.rows.type, x_bits);
    const Scaled y(job.columns.type, y_bits);
    // The survey has settled every covariance with such an element.
    if (!x.finite || !y.finite) {
      const double product = as_sign(job.rows.type, x_bits) * as_sign(job.columns.type, y_bits);
      if (!(product < 0)) add(state[kPositiveInfinities], 1);
      if (!(product > 0)) add(state[kNegativeInfinities], 1);
      return;
    }
    const auto factor = [](const Scaled& s) { return Factor<1>{{s.magnitude}, s.exponent, s.negative}; };
    const auto weight = [&](const Side& side) { return factor(Scaled(side.type, side.weight_bits(k))); };
    for_each_term(
        job.finish, factor(x), factor(y), weight(job.frequencies), weight(job.reliabilities),
        [&](int sum, const auto& term) { term.add_to(state + starts_[sum], 32 * lowest_[sum], add); });
  }

  ONEFOLD_INLINE void carry(int64_t* state) const {
    for (int k = 0; k < kEntrySums; ++k) carry_digits(state + starts_[k], starts_[k + 1] - starts_[k]);
  }

  // Uses up the state.
  ONEFOLD_COLD void put(int64_t* state, const ProductJob& job, const Entry& entry) const {
    const int64_t at = job.place(entry).result;
    DigitArena arena{state + words()};
    Exact sums[kEntrySums];
    ONEFOLD_ROLLED
    for (int k = 0; k < kEntrySums; ++k)
      sums[k] = Exact::of_digits(state + starts_[k], starts_[k + 1] - starts_[k], lowest_[k], &arena);
    if (job.is_centred()) {
      put_exact(Slot<Reduction>{job.out, at}, finish_sums(job.finish, +sums, Exact::of(job.ddof, &arena)));
      return job.mirror(entry, at);
    }
    const double special =
        sum_of_non_finite(state[kPositiveInfinities] != 0, state[kNegativeInfinities] != 0);
    if (special != 0) return put_non_finite(Slot<Dot>{job.out, at}, job.depth, &special);
    put_exact(Slot<Dot>{job.out, at}, sums[kSumXY]);
  }

 private:
  // A NaN counts as both.
  static constexpr int kPositiveInfinities = 0;
  static constexpr int kNegativeInfinities = 1;

  // Something with the element's sign, which is 0 or finite only if the element is.
  ONEFOLD_INLINE static double as_sign(DType type, uint64_t bits) {
    const Halves value = value_of(type, bits);
    return value.high + value.low;
  }

  template <class N, class Use>
  ONEFOLD_INLINE static void for_each_term(Finish finish, N x, N y, N f, N a, Use use) {
    if (finish == Finish::dot) return use(kSumXY, x * y);
    const auto w = f * a;
    const auto wx = w * x;
    const auto wy = w * y;
    use(kSumXY, wx * y);
    use(kSumW, w);
    use(kSumWA, w * a);
    use(kSumX, wx);
    use(kSumY, wy);
    if (finish == Finish::covariance) return;
    use(kSumXX, wx * x);
    use(kSumYY, wy * y);
  }

  int starts_[kEntrySums + 1] = {2};
  int lowest_[kEntrySums] = {};  // in digits
  int room_ = 2;                 // ddof's digits
};

}  // namespace onefold::detail
