// Exact sums of floats, block by block. A block is added in the window that suited the one before while
// its magnitudes are measured; if they did not fit, it is redone from the cache.
#pragma once

#include "cpu/simd/wide_sums.hpp"
#include "onefold/detail/window.hpp"

namespace onefold::cpu {
namespace {

struct VectorLanes {
  using Doubles = Vector<double>;

  ONEFOLD_INLINE static Doubles product_error(Doubles a, Doubles b, Doubles product) {
    return lane_fma(a, b, -product);
  }

  ONEFOLD_INLINE static Vector<int64_t> bits_above(Doubles sum, int64_t bias) {
    return bit_cast<Vector<int64_t>>(sum) - bias;
  }
};

// Adds the same part of each chain together, so that the lanes are summed only once.
struct ChainParts {
  Vector<int64_t> units[4] = {};
  int exponents[4] = {};
  int count = 0;

  ONEFOLD_INLINE auto next_chain() {
    count = 0;
    return [this](Vector<int64_t> part, int exponent) {
      units[count] += part;
      exponents[count++] = exponent;
    };
  }

  template <class Sum>
  ONEFOLD_INLINE void add_to(Sum& sum) const {
    for (int k = 0; k < count; ++k) {
      int64_t total = 0;
      for (int lane = 0; lane < kLanes<double>; ++lane) total += units[k][lane];
      sum.add(total, exponents[k]);
    }
  }
};

// T is float or double.
template <class T, bool kSquares>
class FloatSums {
  // Independent sums, to hide the latency of an addition. With squares there are enough already.
  static constexpr int kChains = kSquares ? 8 / sizeof(T) : 4;
  static constexpr int kStep = kChains * kLanes<double>;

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
    const int whole = count / kStep * kStep;
    add_each(block + whole, count - whole);
    if (whole == 0) return {};
    Attempt attempt = add_in_window(block, whole);
    if (!window_.holds(attempt.range)) {
      const auto moved = Window<T, kSquares>::around(attempt.range, 1);
      if (!moved.holds(attempt.range)) {
        add_wide(block, whole, attempt.range);
        return {};
      }
      window_ = moved;
      attempt = add_in_window(block, whole);
    }
    return whole == count ? attempt.bounds : Bounds{};
  }

  void finish() { wide_.drain(sums_); }

 private:
  static constexpr int kOutlierShare = 32;  // past one in so many, the tables are faster

  struct Attempt {
    MagnitudeRange range;
    Bounds bounds;
  };

  // Adds the block only if the window turns out to hold it.
  Attempt add_in_window(const T* block, int count) {
    using Words = Vector<uint32_t>;
    WindowSums<T, kSquares, VectorLanes> chains[kChains];
    for (auto& chain : chains) chain.start(window_.top());
    Words largest = {};
    Words smallest = ~Words{};
    auto least = load<Vector<T>>(block);
    auto greatest = least;
    for (const T* at = block; at != block + count; at += kStep) {
      prefetch_ahead<kStep * sizeof(T)>(at);
      for (int k = 0; k < kStep; k += kLanes<T>) {
        // MagnitudeRange::include in 32-bit lanes; of a double's two, only the upper is read below.
        const auto bits = load<Vector<BitsOf<T>>>(at + k);
        largest = lane_max(largest, bit_cast<Words>(bits + bits));
        smallest = lane_min(smallest, bit_cast<Words>(bits + bits - 1));
        if constexpr (kSquares) {
          least = lane_min(least, bit_cast<Vector<T>>(bits));
          greatest = lane_max(greatest, bit_cast<Vector<T>>(bits));
        }
      }
      for (int c = 0; c < kChains; ++c) chains[c].add(load_doubles(at + (c * kLanes<double>)));
    }
    Attempt attempt;
    constexpr int kLowBits = (8 * sizeof(T)) - 32;
    const auto tops = bit_cast<Vector<BitsOf<T>>>(largest) >> kLowBits;
    const auto bottoms = bit_cast<Vector<BitsOf<T>>>(smallest) >> kLowBits;
    if constexpr (kSquares) attempt.bounds = {least[0], greatest[0]};
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      attempt.range.largest = greater<uint32_t>(attempt.range.largest, tops[lane]);
      attempt.range.smallest = lesser<uint32_t>(attempt.range.smallest, bottoms[lane]);
      if constexpr (kSquares) {
        attempt.bounds.least = lesser<T>(attempt.bounds.least, least[lane]);
        attempt.bounds.greatest = greater<T>(attempt.bounds.greatest, greatest[lane]);
      }
    }
    if (window_.holds(attempt.range)) {
      ChainParts values;
      ChainParts squares;
      for (const auto& chain : chains) chain.drain(window_.top(), values.next_chain(), squares.next_chain());
      values.add_to(sums_.values);
      squares.add_to(sums_.squares);
    }
    return attempt;
  }

  // Adds the few values outside the window singly, and the rest by way of a copy. False if they are many.
  bool add_with_outliers(const T* block, int count, Window<T, kSquares> window) {
    using Bits = BitsOf<T>;
    T kept[kBlock];
    kept[0] = 0;  // GCC cannot see that the block is never empty
    Bits outliers = 0;
    for (int k = 0; k < count; ++k) {
      MagnitudeRange own;
      own.include(block[k]);
      const Bits outside = window.holds(own) ? 0 : 1;
      outliers += outside;
      kept[k] = bit_cast<T>(bit_cast<Bits>(block[k]) & (outside - 1));
    }
    if (outliers > static_cast<Bits>(count / kOutlierShare)) return false;
    window_ = window;
    add_in_window(kept, count);
    for (int k = 0; k < count; k += kLanes<T>) {
      prefetch_ahead<kVectorBytes>(block + k, count * sizeof(T));  // the next block, while memory is idle
      each_bit(lane_bits(load<Vector<Bits>>(block + k) != load<Vector<Bits>>(kept + k)),
               [&](int lane) { add_each(block + k + lane, 1); });
    }
    return true;
  }

  // `count` is a multiple of kStep.
  void add_wide(const T* block, int count, MagnitudeRange range) {
    if (!range.is_finite<T>()) return add_without_non_finite(block, count);
    // Wide data tends to go on, so only some of its blocks look for a window again.
    if (wide_blocks_++ % 16 == 0 &&
        (add_with_outliers(block, count, window_) ||
         add_with_outliers(block, count, Window<T, kSquares>::around(range, 1)))) {
      wide_blocks_ = 0;
    } else {
      static_assert(kStep % 8 == 0 || kSquares);
      static_assert(kBlock <= kMostWideValues);
      wide_.add(block, count, sums_);
    }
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
  Window<T, kSquares> window_;
  WideSums<T, kSquares> wide_;
  int wide_blocks_ = 0;
};

}  // namespace
}  // namespace onefold::cpu
