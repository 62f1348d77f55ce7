// Exact sums of floats, block by block. A block is added in the window that suited the one before, and its
// few values outside that singly. If they are many, it is redone from the cache in another way.
#pragma once

#include "cpu/simd/reduce/wide_sums.hpp"
#include "cpu/simd/reduce/window_lanes.hpp"

namespace onefold::cpu {
namespace {

// T is float or double.
template <class T, bool kSquares>
class FloatSums {
  // Independent sums, to hide the latency of an addition. With squares there are enough already.
  static constexpr int kChains = kSquares ? 8 / sizeof(T) : 4;
  static constexpr int kStep = kChains * kLanes<double>;
  static constexpr int kGroup = 4 * kLanes<T>;  // values that share one test against the window
  using FloatWindow = Window<T, kSquares>;

 public:
  static constexpr int kBlock = kStep * kWindowTerms;

  // With kSquares, the extremes of a block as float comparisons see them: blind to the sign of a zero.
  struct Bounds {
    T least = 0;
    T greatest = 0;
  };

  explicit FloatSums(Sums& sums) : sums_(sums) {}

  // Returns zeros for a block whose bounds are not known.
  Bounds add_block(const T* block, int count) {
    Bounds bounds;
    if (count < 8) {
      add_each(block, count);
      return bounds;
    }
    if (clean_blocks_ >= kCleanRun && add_in_window<false>(block, count, window_, bounds) == 0) return bounds;
    const int outliers = add_in_window<true>(block, count, window_, bounds);
    clean_blocks_ = outliers == 0 ? clean_blocks_ + 1 : 0;
    if (outliers == kTooMany) {
      add_elsewhere(block, count, bounds);
    } else if (outliers > count / 256) {
      move_window_to(range_of(block, count));
    }
    return bounds;
  }

  void finish() { wide_.drain(sums_); }

 private:
  static constexpr int kOutlierShare = 32;  // past one in so many, the tables are faster
  static constexpr int kTooMany = -1;
  // After so many blocks with no outlier, a block is tested once at its end. Testing each group costs a
  // fifth.
  static constexpr int kCleanRun = 4;

  ONEFOLD_INLINE static MagnitudeRange range_of(const T* values, int count) {
    MagnitudeRange range;
    for (int k = 0; k < count; ++k) range.include(values[k]);
    return range;
  }

  bool move_window_to(MagnitudeRange range) {
    const auto moved = FloatWindow::around(range, 1);
    if (moved.holds(range)) window_ = moved;
    return moved.holds(range);
  }

  // Copies a group with zeros in place of its outliers, which it lists. Returns the end of the list.
  ONEFOLD_INLINE static T* set_aside(const T* group, const LaneRanges& limits, T* kept, T* outliers) {
    for (int k = 0; k < kGroup; k += kLanes<T>) {
      const auto bits = load<Vector<BitsOf<T>>>(group + k);
      LaneRanges own;
      own.include_bits(bits);
      const auto outside = bit_cast<Vector<BitsOf<T>>>(own.passes(limits)) != 0;
      each_bit(lane_bits(outside), [&](int lane) { *outliers++ = group[k + lane]; });
      const Vector<BitsOf<T>> inside = outside ? 0 : bits;
      __builtin_memcpy(kept + k, &inside, sizeof inside);
    }
    return outliers;
  }

  // Returns the number of outliers. If they are kTooMany, as is any without kSetAside, nothing has been
  // added.
  template <bool kSetAside>
  __attribute__((noinline)) int add_in_window(const T* block, int count, FloatWindow window, Bounds& bounds) {
    const int whole = count / kGroup * kGroup;
    alignas(64) T last[kGroup];
    if (whole < count) {
      __builtin_memset(last, 0, sizeof last);
      __builtin_memcpy(last, block + whole, (count - whole) * sizeof(T));
    }
    alignas(64) T kept[kGroup];
    T outliers[(kBlock / kOutlierShare) + kGroup];
    T* outliers_end = outliers;
    const auto limits = in_every_lane<T>(window.limits());
    WindowSums<T, kSquares, VectorLanes> chains[kChains];
    // Unrolled, or GCC keeps the chains in memory.
#pragma GCC unroll 4
    for (auto& chain : chains) chain.start(window.top());
    auto least = Vector<T>{} + block[0];
    auto greatest = least;
    LaneRanges ranges;
    for (int first = 0; first < count; first += kGroup) {
      const T* group = first < whole ? block + first : last;
      prefetch_ahead<kGroup * sizeof(T)>(group, 2 * kPrefetchBytes);  // 5% faster than once on an EPYC
      if constexpr (kSetAside) ranges = {};
      for (int k = 0; k < kGroup; k += kLanes<T>) {
        const auto values = load<Vector<T>>(group + k);
        ranges.include_bits(bit_cast<Vector<BitsOf<T>>>(values));
        if constexpr (kSquares) {
          least = lane_min(least, values);
          greatest = lane_max(greatest, values);
        }
      }
      if (kSetAside && any_lane(ranges.passes(limits))) [[unlikely]] {
        outliers_end = set_aside(group, limits, kept, outliers_end);
        if (outliers_end - outliers > count / kOutlierShare) return kTooMany;
        group = kept;
      }
#pragma GCC unroll 8
      for (int k = 0; k < kGroup / kLanes<double>; ++k)
        chains[k % kChains].add(load_doubles(group + (k * kLanes<double>)));
    }
    if (!kSetAside && any_lane(ranges.passes(limits))) return kTooMany;
    ChainParts values;
    ChainParts squares;
#pragma GCC unroll 4
    for (const auto& chain : chains) chain.drain(window.top(), values.next_chain(), squares.next_chain());
    values.add_to(sums_.values);
    squares.add_to(sums_.squares);
    if (kSquares && whole == count) bounds = {least_lane<T>(least), greatest_lane<T>(greatest)};
    const int64_t nans = sums_.nans;
    add_each(outliers, static_cast<int>(outliers_end - outliers));
    if (sums_.nans != nans) bounds = {};
    return static_cast<int>(outliers_end - outliers);
  }

  void add_elsewhere(const T* block, int count, Bounds& bounds) {
    const MagnitudeRange range = range_of(block, count);
    if (!range.is_finite<T>()) return add_without_non_finite(block, count);
    if (move_window_to(range)) {
      add_in_window<false>(block, count, window_, bounds);
      return;
    }
    // A few values seldom include an outlier. Wide data tends to go on, so only some of its blocks try this.
    const auto guess = FloatWindow::around(range_of(block, lesser(count, 16)), 2);
    if (wide_blocks_++ % 16 == 0 && add_in_window<true>(block, count, guess, bounds) != kTooMany) {
      window_ = guess;
      wide_blocks_ = 0;
      return;
    }
    static_assert(kBlock <= kMostWideValues);
    wide_.add(block, count / 8 * 8, sums_);
    add_each(block + (count / 8 * 8), count % 8);
  }

  // Data with missing values stays on the fast path, by way of a cleaned copy.
  void add_without_non_finite(const T* block, int count) {
    using Bits = BitsOf<T>;
    T cleaned[kBlock];
    Bits non_finite = 0;
    Bits positive = 0;
    Bits negative = 0;
    for (int k = 0; k < count; ++k) {
      const auto bits = bit_cast<Bits>(block[k]);
      const Bits drop = is_finite(block[k]) ? 0 : 1;
      non_finite += drop;
      positive += bits == FloatLayout<T>::kInfinity ? 1 : 0;
      negative += bits == (FloatLayout<T>::kInfinity | FloatLayout<T>::kSign) ? 1 : 0;
      cleaned[k] = bit_cast<T>(bits & (drop - 1));
    }
    sums_.nans += non_finite - positive - negative;
    sums_.infinities[0] += positive;
    sums_.infinities[1] += negative;
    add_block(cleaned, count);
  }

  void add_each(const T* values, int count) {
    for (int k = 0; k < count; ++k) {
      if (!is_finite(values[k])) {
        ++sums_.counter_of(values[k]);
        continue;
      }
      const Decoded<T> decoded(values[k]);
      sums_.values.add(decoded.significand(), decoded.exponent);
      if constexpr (kSquares) {
        decoded.square([&](int64_t part, int exponent) { sums_.squares.add(part, exponent); });
      }
    }
  }

  Sums& sums_;
  FloatWindow window_;
  WideSums<T, kSquares> wide_;
  int wide_blocks_ = 0;
  int clean_blocks_ = kCleanRun;
};

}  // namespace
}  // namespace onefold::cpu
