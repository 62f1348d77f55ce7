// The sums of a block's terms in the lanes of a Step. They round as they go, and bound their error once, at
// the block's end.
//
// A State has `Lanes` for each of a step's two `halves`, and add(x, y). Then either part() makes each half
// whole, or join() leaves all in the first. Lanes have clear(), merge(other) and estimate(term, size).
#pragma once

#include "cpu/simd/multiply_add.hpp"
#include "cpu/simd/reduce/step.hpp"
#include "onefold/exact/plain_sum.hpp"

namespace onefold::cpu {
namespace {

// Lanes are a flat array, and are never copied whole. GCC would do that in memory, 16 bytes at a time.
template <int kCount>
struct Fields {
  Doubles of[kCount];

  // `make(k)` gives field k.
  template <class Make>
  ONEFOLD_INLINE void set(Make make) {
    [&]<int... kField>(std::integer_sequence<int, kField...>) {
      ((of[kField] = make(kField)), ...);
    }(std::make_integer_sequence<int, kCount>{});
  }

  ONEFOLD_INLINE void copy(const Fields& other) {
    set([&](int k) { return other.of[k]; });
  }

  ONEFOLD_INLINE void clear() {
    set([](int /*k*/) { return Doubles{}; });
  }
};

// At most 2^log_count terms, each of which passes through at most 2^log_depth additions, which is 8 or more.
struct SumSize {
  int log_count;
  int log_depth;

  ONEFOLD_INLINE SumSize(int count, int depth)
      : log_count(log_ceiling(count - 1)), log_depth(log_ceiling(greater(depth, 7))) {}
};

// For the one term x or |x|. Such sums are often ties, so it finds out when it has lost nothing: the elements
// are multiples of the last place of the least. With kTwo, a second double adds the errors of the first.
//
// Until the end, narrow floats have their range and count in the first half alone, a word for each.
template <class T, class Terms, bool kTwo, bool kGaps>
struct ElementSums {
  using Element = T;
  using Real = Widened<T>;
  using Words = Vector<uint32_t>;
  using Wide = Vector<uint64_t>;
  static constexpr int kTerms = 1;
  static constexpr int kOperands = 1;
  static constexpr bool kCounts = kGaps;
  static constexpr int kVectors = Step<T>::kVectors;

  // The range is in each lane's upper word.
  static constexpr int kLargest = 0;
  static constexpr int kSmallest = 1;
  static constexpr int kHigh = 2;
  static constexpr int kLow = 3;
  static constexpr int kCounted = kTwo ? 4 : 3;

  struct Lanes : Fields<kCounted + (kGaps ? 1 : 0)> {
    using Lanes::Fields::of;

    ONEFOLD_INLINE void clear() {
      this->set([](int k) { return bit_cast<Doubles>(k == kSmallest ? ~Words{} : Words{}); });
    }

    ONEFOLD_INLINE Magnitudes<Words> range() const {
      return {bit_cast<Words>(of[kLargest]), bit_cast<Words>(of[kSmallest])};
    }

    ONEFOLD_INLINE void set_range(const Magnitudes<Words>& range) {
      of[kLargest] = bit_cast<Doubles>(range.largest);
      of[kSmallest] = bit_cast<Doubles>(range.smallest);
    }

    ONEFOLD_INLINE void add(Doubles term) {
      if constexpr (kTwo) {
        of[kLow] += add_with_error(of[kHigh], term);
      } else {
        of[kHigh] += term;
      }
    }

    ONEFOLD_INLINE void merge(const Lanes& other) {
      if constexpr (kTwo) of[kLow] += other.of[kLow];
      if constexpr (kGaps)
        of[kCounted] = bit_cast<Doubles>(bit_cast<Wide>(of[kCounted]) + bit_cast<Wide>(other.of[kCounted]));
      add(other.of[kHigh]);
      Magnitudes<Words> both = range();
      both.merge(other.range());
      set_range(both);
    }

    ONEFOLD_INLINE Doubles count() const {
      return bit_cast<Doubles>(bit_cast<Wide>(of[kCounted]) | bit_cast<uint64_t>(0x1p52)) - 0x1p52;
    }

    // The last double's partial sums are at most 2^growth of the bound on an element: the errors of each
    // level of additions are together at most 2^-53 of the sum of all magnitudes.
    ONEFOLD_INLINE Estimated<Doubles> estimate(int /*term*/, SumSize size) const {
      constexpr int kShift = 64 - format_of(dtype_of<Real>).exponent_bits;
      const Wide top = bit_cast<Wide>(of[kLargest]) >> kShift;
      const auto spread = bit_cast<Vector<int64_t>>(top - (bit_cast<Wide>(of[kSmallest]) >> kShift));
      const int growth = size.log_count + (kTwo ? size.log_depth - 53 : 0);
      const auto bound = bit_cast<Doubles>((top + (1024 - FloatLayout<Real>::kBias)) << 52);
      const Doubles lost = bound * power_of_two<double>(growth + size.log_depth - (kTwo ? 52 : 53));
      return {of[kHigh], kTwo ? of[kCounted - 1] : Doubles{},
              spread < 53 - FloatLayout<T>::kFractionBits - growth ? Doubles{} : lost};
    }
  };

  Lanes halves[2];

  ONEFOLD_INLINE void add(const Step<T>& x, const Step<T>& /*y*/) {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const Exactly<Doubles> value{x.halves[half]};
      Terms::evaluate(value, value, [&](int /*k*/, Exactly<Doubles> term) { halves[half].add(term.value); });
      if (half == kVectors) break;
      Magnitudes<Words> range = halves[half].range();
      range.include_bits(bit_cast<Vector<BitsOf<Real>>>(x.vectors[half]));
      halves[half].set_range(range);
    }
  }

  ONEFOLD_INLINE void count(int vector, typename Step<T>::Mask counts) {
    Doubles& counted = halves[vector].of[kCounted];
    counted = bit_cast<Doubles>(bit_cast<decltype(counts)>(counted) - counts);
  }

  ONEFOLD_INLINE void part() {
    share_words([](Words words, auto half) {
      return shuffled<kStep>(words, words,
                             [](int word) { return (word + (decltype(half)::value * kStep)) / 2; });
    });
  }

  ONEFOLD_INLINE void join() {
    share_words([](Words words, auto half) {
      return half == 0 ? words : bit_cast<Words>(bit_cast<Wide>(words) << 32);
    });
    halves[0].merge(halves[1]);
  }

 private:
  // `pick(words, half)` puts those of a half into the lanes' upper words.
  template <class Pick>
  ONEFOLD_INLINE void share_words(Pick pick) {
    const auto share = [&](int field, int shift) {
      const auto words = bit_cast<Words>(halves[0].of[field]);
      halves[0].of[field] =
          bit_cast<Doubles>(bit_cast<Wide>(pick(words, std::integral_constant<int, 0>{})) >> shift);
      halves[1].of[field] =
          bit_cast<Doubles>(bit_cast<Wide>(pick(words, std::integral_constant<int, 1>{})) >> shift);
    };
    if constexpr (kVectors == 1) {
      share(kLargest, 0);
      share(kSmallest, 0);
      if constexpr (kGaps) share(kCounted, 32);
    }
  }
};

// For the sum of integers, which loses nothing. Those of 64 bits have a field for each of their two words, so
// a block leaves every field far below 2^51.
template <class T>
struct WholeSums {
  using Element = T;
  using Wide = Vector<int64_t>;
  static constexpr int kTerms = 1;
  static constexpr int kOperands = 1;
  static constexpr bool kCounts = false;
  static constexpr bool kHasUpper = sizeof(T) == 8;

  struct Lanes : Fields<kHasUpper ? 2 : 1> {
    using Lanes::Fields::of;

    ONEFOLD_INLINE void add(int field, Wide term) {
      of[field] = bit_cast<Doubles>(bit_cast<Wide>(of[field]) + term);
    }

    ONEFOLD_INLINE Estimated<Doubles> estimate(int /*term*/, SumSize /*size*/) const {
      // AVX2 has no conversion.
      const auto value = [&](int field) {
        return bit_cast<Doubles>(bit_cast<Wide>(of[field]) + bit_cast<int64_t>(0x1.8p52)) - 0x1.8p52;
      };
      Estimated<Doubles> sum{value(0)};
      if constexpr (kHasUpper) sum.low = add_with_error(sum.high, value(1) * 0x1p32);
      return sum;
    }
  };

  Lanes halves[2];

  ONEFOLD_INLINE void add(const Step<T>& x, const Step<T>& /*y*/) {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      halves[half].add(0, kHasUpper ? x.halves[half] & 0xffffffff : x.halves[half]);
      if constexpr (kHasUpper) halves[half].add(1, bit_cast<Wide>(bit_cast<Vector<T>>(x.halves[half]) >> 32));
    }
  }

  ONEFOLD_INLINE void part() {}
};

// For narrow floats and results, whose terms neither overflow nor underflow in a double: each term's plain
// sum, and that of its magnitudes.
template <int kTerms>
struct PlainLanes : Fields<2 * kTerms> {
  using PlainLanes::Fields::of;

  ONEFOLD_INLINE void add(int k, Unit<Doubles> term) { of[2 * k] += term.value; }
  ONEFOLD_INLINE void add(int k, const Estimated<Doubles>& term) { add(k, Exactly<Doubles>{term.high}); }
  ONEFOLD_INLINE void add(int k, Exactly<Doubles> term) {
    of[2 * k] += term.value;
    of[(2 * k) + 1] += absolute(term.value);
  }

  ONEFOLD_INLINE void add_product(Doubles a, Doubles b) {
    of[0] = multiply_add(a, b, of[0]);
    of[1] = multiply_add(absolute(a), absolute(b), of[1]);
  }

  ONEFOLD_INLINE void add_doubt(Doubles doubt) { of[1] += doubt; }

  ONEFOLD_INLINE void merge(const PlainLanes& other) {
    this->set([&](int k) { return of[k] + other.of[k]; });
  }

  // An Estimate allows twice this, which covers the roundings of a term's own products.
  ONEFOLD_INLINE Estimated<Doubles> estimate(int k, SumSize size) const {
    return {of[2 * k], Doubles{}, of[(2 * k) + 1] * power_of_two<double>(size.log_depth - 53)};
  }
};

// For float64: each term's Estimate, whose low part is added to plainly. Those two additions are together off
// by at most 2^-53 of the old low part and of twice the new.
template <int kTerms>
struct CompensatedLanes : Fields<3 * kTerms> {
  using CompensatedLanes::Fields::of;

  ONEFOLD_INLINE void add(int k, Unit<Doubles> term) { of[3 * k] += term.value; }
  ONEFOLD_INLINE void add(int k, Exactly<Doubles> term) {
    of[(3 * k) + 1] += add_with_error(of[3 * k], term.value);
    of[(3 * k) + 2] += absolute(of[(3 * k) + 1]) * 0x1p-52;
  }
  ONEFOLD_INLINE void add(int k, const Estimated<Doubles>& term) {
    of[(3 * k) + 1] += add_with_error(of[3 * k], term.high) + term.low;
    of[(3 * k) + 2] += lane_fma(absolute(of[(3 * k) + 1]), SimdLanes<double>::all(0x1p-52), term.lost);
  }

  ONEFOLD_INLINE void add_product(Doubles a, Doubles b) { add(0, Exactly<Doubles>{a} * Exactly<Doubles>{b}); }

  ONEFOLD_INLINE void add_doubt(Doubles doubt) { of[2] += doubt; }

  ONEFOLD_INLINE void merge(const CompensatedLanes& other) {
#pragma GCC unroll 4
    for (int k = 0; k < kTerms; ++k)
      add(k, Estimated<Doubles>{other.of[3 * k], other.of[(3 * k) + 1], other.of[(3 * k) + 2]});
  }

  ONEFOLD_INLINE Estimated<Doubles> estimate(int k, SumSize /*size*/) const {
    return {of[3 * k], of[(3 * k) + 1], of[(3 * k) + 2]};
  }
};

// For any terms.
template <class T, class Terms>
struct TermSums {
  using Element = T;
  static constexpr int kTerms = Terms::kCount;
  static constexpr int kOperands = Terms::kOperands;
  static constexpr bool kCounts = false;
  using Lanes = std::conditional_t<sizeof(T) == 8, CompensatedLanes<kTerms>, PlainLanes<kTerms>>;

  Lanes halves[2];

  ONEFOLD_INLINE void add(const Step<T>& x, const Step<T>& y) {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      Terms::evaluate(Exactly<Doubles>{x.halves[half]}, Exactly<Doubles>{y.halves[half]},
                      [&](int k, const auto& term) { halves[half].add(k, term); });
      // The general kernel reports it.
      if constexpr (kChecksWeights<Terms>)
        halves[half].add_doubt(y.halves[half] < 0 ? SimdLanes<double>::all(infinity<double>()) : Doubles{});
    }
  }

  ONEFOLD_INLINE void part() {}
  ONEFOLD_INLINE void join() { halves[0].merge(halves[1]); }
};

// Adds a lane to each of the tile's lines from `line` on.
template <class State>
ONEFOLD_INLINE void add_to_tile(const typename State::Lanes& lanes, SumSize size, bool is_first,
                                TileSums sums, int line) {
  const auto at = [&](int field) { return sums.field(field) + line; };
#pragma GCC unroll 4
  for (int k = 0; k < State::kTerms; ++k) {
    Estimated<Doubles> sum = lanes.estimate(k, size);
    if (!is_first)
      sum.merge({load_doubles(at(3 * k)), load_doubles(at((3 * k) + 1)), load_doubles(at((3 * k) + 2))});
    store(at(3 * k), sum.high);
    store(at((3 * k) + 1), sum.low);
    store(at((3 * k) + 2), sum.lost);
  }
  if constexpr (State::kCounts) store(at(3), lanes.count() + (is_first ? Doubles{} : load_doubles(at(3))));
}

template <class Terms>
constexpr bool kIsElementwise = false;
template <class Term>
constexpr bool kIsElementwise<TermList<Term>> =
    Term::kOperands == 1 &&
    std::is_same_v<decltype(Term::of(Exactly<double>{}, Exactly<double>{})), Exactly<double>>;

// Returns `pick.operator()<State>()`, or null. Each State is a kernel to compile, so the rarer jobs have
// none.
template <class Pick>
AddBlock kernel_for(const LineJob& job, Pick pick) {
  AddBlock kernel = nullptr;
  const auto choose = [&]<class Op, class T>() {
    using Terms = typename Op::Terms;
    constexpr bool kIsSum = std::is_same_v<Terms, Sum::Terms>;
    constexpr bool kDouble = sizeof(T) == 8;
    if (!kDouble && kRounds<Op> && job.outputs.query.rounded_type == DType::float64) {
      if constexpr (kIsSum && sizeof(T) == 4) {
        if (!has_gaps(job)) kernel = pick.template operator()<ElementSums<T, Terms, true, false>>();
      }
    } else if (has_gaps(job)) {
      if constexpr (kIsSum && sizeof(T) >= 4)
        kernel = pick.template operator()<ElementSums<T, Terms, kDouble, true>>();
    } else if constexpr (kIsElementwise<Terms>) {
      kernel = pick.template operator()<ElementSums<T, Terms, kDouble, false>>();
    } else {
      kernel = pick.template operator()<TermSums<T, Terms>>();
    }
  };
  visit_wanted(
      job.outputs.query,
      [&]<class Op>(Op /*op*/) {
        visit(job.lines.type, [&]<class T>() {
          if constexpr (Floating<T> && (sizeof(T) > 2 || Op::kStatistic != kFormula))
            choose.template operator()<Op, T>();
        });
      },
      Reductions{});
  return kernel;
}

}  // namespace
}  // namespace onefold::cpu
