// The fast path for floats: values whose exponents lie in a known window add exactly in a few doubles.
#pragma once

#include "onefold/exact/magnitudes.hpp"

namespace onefold::detail {

// Terms that one lane of a BiasedSum takes between drains.
inline constexpr int kLogWindowTerms = 7;
inline constexpr int kWindowTerms = 1 << kLogWindowTerms;

// Lanes says what a sum is held in: here one double, on the CPU a vector of them.
struct OneLane {
  using Doubles = double;

  ONEFOLD_INLINE static double product_error(double a, double b, double product) {
    return __builtin_fma(a, b, -product);
  }
  ONEFOLD_INLINE static int64_t bits_above(double sum, int64_t bias) { return bit_cast<int64_t>(sum) - bias; }
};

// A sum of terms of at most 2^top that starts from 1.5 * 2^(top + 8). It never leaves that binade, so it
// counts in a fixed unit, 2^(top - kSpan), and its bits less the bias's bits are the count.
template <class Lanes>
class BiasedSum {
 public:
  using Doubles = typename Lanes::Doubles;
  static constexpr int kSpan = 51 - kLogWindowTerms;

  ONEFOLD_INLINE void start(int top) { sum_ = Doubles{} + bit_cast<double>(bias_bits(top)); }

  // Returns the part of the term below the unit, exactly: at most half a unit.
  ONEFOLD_INLINE Doubles add(Doubles term) {
    const Doubles before = sum_;
    sum_ += term;
    return term - (sum_ - before);
  }

  template <class Sink>
  ONEFOLD_INLINE void drain(int top, Sink sink) const {
    sink(Lanes::bits_above(sum_, bias_bits(top)), top - kSpan);
  }

 private:
  ONEFOLD_INLINE static int64_t bias_bits(int top) {
    return (int64_t{top + kLogWindowTerms + 1 + 1023} << 52) | (int64_t{1} << 51);
  }

  Doubles sum_;
};

// Two BiasedSums, the second taking what the first leaves.
template <class Lanes>
class SplitSum {
 public:
  static constexpr int kStep = BiasedSum<Lanes>::kSpan + 1;
  static constexpr int kSpan = kStep + BiasedSum<Lanes>::kSpan;

  ONEFOLD_INLINE void start(int top) {
    coarse_.start(top);
    fine_.start(top - kStep);
  }

  ONEFOLD_INLINE void add(typename Lanes::Doubles term) { fine_.add(coarse_.add(term)); }

  template <class Sink>
  ONEFOLD_INLINE void drain(int top, Sink sink) const {
    coarse_.drain(top, sink);
    fine_.drain(top - kStep, sink);
  }

 private:
  BiasedSum<Lanes> coarse_;
  BiasedSum<Lanes> fine_;
};

// The magnitudes in (2^(top - kWidth), 2^top), and 0. T is float or double.
template <class T, bool kSquares>
class Window {
  static constexpr bool kDouble = sizeof(T) == 8;
  static constexpr int kFractionBits = FloatLayout<T>::kFractionBits;
  static constexpr int kSplitSpan = SplitSum<OneLane>::kSpan;

  // The last bit of the smallest value, or of its square, must reach the sum's unit. A double's square
  // is a rounded product and its error, each 53 bits long.
  static constexpr int kValueWidth = (kDouble ? kSplitSpan : BiasedSum<OneLane>::kSpan) - kFractionBits;
  static constexpr int kSquareWidth = (kSplitSpan - (kDouble ? 1 : 2) * kFractionBits) / 2;

 public:
  static constexpr int kWidth = kSquares ? lesser(kValueWidth, kSquareWidth) : kValueWidth;

  // Around the largest magnitude, with `headroom` binades to spare above it.
  ONEFOLD_INLINE static Window around(MagnitudeRange range, int headroom) {
    // Between these limits the floor is a normal T, and every bias a normal double.
    constexpr int kLeastTop = kDouble ? (kSquares ? -460 : -980) : -126 + kWidth;
    constexpr int kGreatestTop = kDouble ? (kSquares ? 500 : 1010) : 128;
    const int top = static_cast<int>(range.largest >> kFieldShift) - FloatLayout<T>::kBias + 1 + headroom;
    Window window;
    window.top_ = lesser(greater(top, kLeastTop), kGreatestTop);
    return window;
  }

  ONEFOLD_INLINE int top() const { return top_; }

  // False for any range with an infinity or a NaN.
  ONEFOLD_INLINE bool holds(MagnitudeRange range) const {
    return range.largest < power_of_two(top_) && range.smallest >= power_of_two(top_ - kWidth);
  }

  // The widest range that it holds.
  MagnitudeRange limits() const { return {power_of_two(top_) - 1, power_of_two(top_ - kWidth)}; }

 private:
  static constexpr int kFieldShift = kDouble ? 21 : 24;

  ONEFOLD_INLINE static uint32_t power_of_two(int exponent) {
    return static_cast<uint32_t>(exponent + FloatLayout<T>::kBias) << kFieldShift;
  }

  int top_ = 3;
};

// The exact sum, and sum of squares, of up to kWindowTerms values a lane that a Window holds.
template <class T, bool kSquares, class Lanes = OneLane>
class WindowSums {
 public:
  ONEFOLD_INLINE void start(int top) {
    values_.start(top);
    if constexpr (kSquares) squares_.start(2 * top);
    if constexpr (kSquareErrors) square_errors_.start(error_top(top));
  }

  ONEFOLD_INLINE void add(typename Lanes::Doubles value) {
    values_.add(value);
    if constexpr (kSquares) {
      const auto square = value * value;
      squares_.add(square);
      if constexpr (kSquareErrors) square_errors_.add(Lanes::product_error(value, value, square));
    }
  }

  // Hands over each part as (value, exponent).
  template <class ValueSink, class SquareSink>
  ONEFOLD_INLINE void drain(int top, ValueSink add_value, SquareSink add_square) const {
    values_.drain(top, add_value);
    if constexpr (kSquares) squares_.drain(2 * top, add_square);
    if constexpr (kSquareErrors) square_errors_.drain(error_top(top), add_square);
  }

 private:
  static constexpr bool kSquareErrors = kSquares && sizeof(T) == 8;

  ONEFOLD_INLINE static int error_top(int top) { return (2 * top) - 54; }

  std::conditional_t<sizeof(T) == 8, SplitSum<Lanes>, BiasedSum<Lanes>> values_;
  SplitSum<Lanes> squares_;
  SplitSum<Lanes> square_errors_;
};

}  // namespace onefold::detail
