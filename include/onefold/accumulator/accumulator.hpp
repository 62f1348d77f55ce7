// One exact sum, as a value. Nothing here needs the compiled library.
#pragma once

#include <iterator>

#include "onefold/exact/held_sum.hpp"
#include "onefold/exact/lazy_words.hpp"
#include "onefold/int128.hpp"

namespace onefold {

template <class T>
class Accumulator;

namespace detail {

// The type whose words a sum of T has.
template <class T>
using SummedAs = std::conditional_t<std::is_integral_v<T>, int64_t, T>;

// A number on its way into a sum of T. For floats it is converted as atomicAdd would; no integer is narrowed.
template <class T, class Number>
ONEFOLD_INLINE auto term_for(const Number& number) {
  if constexpr (std::is_integral_v<T>) {
    static_assert(kIsInteger<Number>, "a sum of integers takes integers of up to 64 bits");
    return +number;
  } else if constexpr (std::is_same_v<T, double> && kIsElement<Number> && !kIsInteger<Number> &&
                       sizeof(Number) < 8) {
    return exact_double(static_cast<float>(number));
  } else {
    return static_cast<T>(number);
  }
}

template <class T, class Number>
using IfTermOf = std::enable_if_t<std::is_convertible_v<const Number&, SummedAs<T>>, int>;

// What IEEE makes of a product with a factor that is not finite.
template <class T>
ONEFOLD_INLINE unsigned mark_of_product(T a, T b) {
  if (is_nan(a) || is_nan(b) || Decoded<T>(a).magnitude == 0 || Decoded<T>(b).magnitude == 0) return kMetNan;
  return has_sign(a) != has_sign(b) ? kMetNegativeInfinity : kMetPositiveInfinity;
}

// For the functions beside the class.
struct AccumulatorInside {
  template <class Accumulator>
  ONEFOLD_INLINE static auto& words(Accumulator& sum) {
    return sum.words_;
  }

  template <class Accumulator>
  ONEFOLD_INLINE static auto& held(Accumulator& sum) {
    return sum.held_;
  }

  // `to` is a CarryingSum, with any words.
  template <class T, class Sum>
  ONEFOLD_INLINE static void add_to(const Accumulator<T>& from, const Sum& to) {
    if (!from.words_.is_untouched()) from.words_.read([&](const auto& words) { words.add_to(to); });
    if constexpr (std::is_integral_v<T>) {
      to.add_scaled(from.held_.sum, 0);
    } else {
      from.held_.drain([&](double part) { to.add_any(part); });
      from.held_.drain_windows(to);
    }
  }
};

// `term` is from term_for(), and `sum` is a CarryingSum with words for any.
template <class Sum, class Term>
ONEFOLD_INLINE void add_term(const Sum& sum, Term term) {
  if constexpr (std::is_integral_v<Term> && sizeof(Term) < 8) {
    int64_t parts[] = {term};
    sum.add_parts(0, parts);
  } else if constexpr (std::is_integral_v<Term>) {
    sum.add_scaled(std::conditional_t<std::is_signed_v<Term>, int64_t, int128>{term}, 0);
  } else if (__builtin_expect(is_finite(term), 1)) {
    sum.add_finite(term);
  } else {
    sum.mark(mark_of(term));
  }
}

// The same for a double from a HeldSum. A sum of float32 products may have zeros below the first word.
template <class Sum>
ONEFOLD_INLINE void add_spilled(Sum sum, double part) {
  if (!is_finite(part)) return sum.mark(mark_of(part));
  const Decoded<double> decoded(part);
  if (decoded.magnitude == 0) return;
  const int exponent = greater(decoded.exponent, sum.words.lowest());
  sum.add_significand(decoded.significand() >> (exponent - decoded.exponent), exponent);
}

// Hands over the product of two finite floats as (part, exponent): whole, or the low part and then the high.
template <class T, class Sink>
ONEFOLD_INLINE void for_parts_of_product(T a, T b, Sink sink) {
  if constexpr (std::is_same_v<T, float>) {
    const Decoded<float> first(a);
    const Decoded<float> second(b);
    sink(first.significand() * second.significand(), first.exponent + second.exponent);
  } else {
    split_product(a, b, sink);
  }
}

template <class Sum, class A, class B>
ONEFOLD_INLINE void add_product_to(Sum sum, A a, B b) {
  if constexpr (std::is_integral_v<A>) {
    sum.add_scaled(int128{a} * static_cast<uint32_t>(b), 0);
    sum.add_scaled(int128{a} * (int128{b} >> 32), 32);
  } else if (__builtin_expect(!is_finite(a) || !is_finite(b), 0)) {
    sum.mark(mark_of_product(a, b));
  } else {
    for_parts_of_product(a, b, [&](int64_t part, int exponent) { sum.add_significand(part, exponent); });
  }
}

}  // namespace detail

/// An exact sum of float, double or integers, for the host and for kernels. It starts at zero, takes 2^63
/// numbers and products in any order, and is trivially copyable. All bytes zero is zero too.
template <class T>
class Accumulator {
  static_assert(detail::kIsInteger<T> || detail::kIsOneOf<T, float, double>,
                "an Accumulator is of float, double or an integer; one of float takes 16-bit floats too");

 public:
  using Value = std::conditional_t<std::is_integral_v<T>, Int128, T>;

  Accumulator() = default;

  template <class Number, detail::IfTermOf<T, Number> = 0>
  ONEFOLD_INLINE Accumulator(const Number& first) {
    *this += first;
  }

  /// A constant, which a `__device__` variable needs as its initialiser.
  ONEFOLD_HD static constexpr Accumulator zero() { return Accumulator(typename Words::Cleared{}); }

  template <class Number, detail::IfTermOf<T, Number> = 0>
  ONEFOLD_INLINE Accumulator& operator+=(const Number& number) {
    const auto term = detail::term_for<T>(number);
    if constexpr (std::is_integral_v<T>) {
      held_.sum += term;
    } else {
#ifdef __CUDA_ARCH__
      held_.add(term, Spill{words_});
#else
      held_.terms.add_float(term, words_.own());
#endif
    }
    return *this;
  }

  template <class Number, detail::IfTermOf<T, Number> = 0>
  ONEFOLD_INLINE Accumulator& operator-=(const Number& number) {
    const auto term = detail::term_for<T>(number);
    if constexpr (std::is_integral_v<T>) {
      held_.sum -= term;
      return *this;
    } else {
      using Bits = detail::BitsOf<T>;
      return *this += detail::bit_cast<T>(Bits(detail::bit_cast<Bits>(term) ^ detail::FloatLayout<T>::kSign));
    }
  }

  ONEFOLD_INLINE Accumulator& operator+=(const Accumulator& other) {
    words_.change([&](const auto& sum) { detail::AccumulatorInside::add_to(other, sum); });
    return *this;
  }

  ONEFOLD_INLINE friend Accumulator operator+(Accumulator a, const Accumulator& b) { return a += b; }

  /// Adds a * b, which is not rounded and cannot overflow or underflow.
  template <class A, class B>
  ONEFOLD_INLINE Accumulator& add_product(const A& a, const B& b) {
    add_product_of(detail::term_for<T>(a), detail::term_for<T>(b));
    return *this;
  }

  /// Adds each element of a range in host memory.
  template <class Range>
  Accumulator& add(const Range& values) {
    for (const auto& value : values) *this += value;
    return *this;
  }

  /// Adds the dot product of two such ranges. Throws ArgumentError unless they have one length.
  template <class X, class Y>
  Accumulator& add_products(const X& x, const Y& y) {
    if (std::size(x) != std::size(y)) {
      throw ArgumentError("add_products: the lengths are " + std::to_string(std::size(x)) + " and " +
                          std::to_string(std::size(y)));
    }
    auto second = std::begin(y);
    for (const auto& first : x) add_product(first, *second++);
    return *this;
  }

  /// The sum so far, rounded once to float or double. That of integers is an Int128 by default; if products
  /// took it past that, the host throws OverflowError and a kernel traps.
  template <class Rounded = Value>
  ONEFOLD_INLINE Rounded value() const {
    static_assert(std::is_same_v<Rounded, Value> || detail::kIsOneOf<Rounded, float, double>,
                  "a sum is rounded to float or to double");
#ifdef __CUDA_ARCH__
    if constexpr (!std::is_integral_v<T>) {
      if (Rounded quick; words_.is_untouched() && held_.try_round(quick)) return quick;
    }
#endif
    Words all;
    detail::AccumulatorInside::add_to(*this, all.own());
    if ((all.marks() & detail::kMetOutlier) != 0) refuse("Accumulator: the sum has more than 2^63 terms");
    if constexpr (std::is_same_v<Rounded, Int128>) {
      detail::int128 whole = 0;
      if (!all.span().to_integer(whole)) refuse("Accumulator: the sum does not fit in 128 bits");
      return Int128::from_native(whole);
    } else {
      const auto bits = all.span().rounded(detail::format_of(dtype_of<Rounded>), all.marks());
      return detail::bit_cast<Rounded>(static_cast<detail::BitsOf<Rounded>>(bits));
    }
  }

 private:
  friend detail::AccumulatorInside;
  using Words = detail::LazyWords<detail::SummedAs<T>>;

  ONEFOLD_HD constexpr explicit Accumulator(typename Words::Cleared cleared) : words_(cleared) {}

  // Takes what held_ has no room for.
  struct Spill {
    Words& words;

    ONEFOLD_INLINE void operator()(double part, double next) const {
      words.change([&](const auto& sum) {
        ONEFOLD_ROLLED
        for (int k = 0; k < 2; ++k, part = next) detail::add_spilled(sum, part);
      });
    }
  };

  template <class A, class B>
  ONEFOLD_INLINE void add_product_of(A a, B b) {
    if constexpr (std::is_integral_v<T>) {
      if (sizeof(A) + sizeof(B) == 8 ||
          (detail::fits_bits<detail::int128>(a, 32) && detail::fits_bits<detail::int128>(b, 32))) {
        held_.sum += detail::int128{a} * b;
        return;
      }
    } else {
#ifdef __CUDA_ARCH__
      if (__builtin_expect(held_.try_add_product(a, b, Spill{words_}), 1)) return;
#else
      if (__builtin_expect(detail::is_finite(a) && detail::is_finite(b), 1)) {
        std::int64_t values[2];
        int exponents[2];
        int count = 0;
        detail::for_parts_of_product(a, b, [&](std::int64_t value, int exponent) {
          values[count] = value;
          exponents[count++] = exponent;
        });
        held_.parts[0].add_part(values[0], exponents[0], words_.own());
        if constexpr (sizeof(T) == 8) held_.parts[1].add_part(values[1], exponents[1], words_.own());
        return;
      }
#endif
    }
    words_.change([a, b](const auto& sum) { detail::add_product_to(sum, a, b); });
  }

  ONEFOLD_HD static void refuse([[maybe_unused]] const char* message) {
#ifdef __CUDA_ARCH__
    __trap();
#else
    throw OverflowError(message);
#endif
  }

  detail::HeldSum<detail::SummedAs<T>> held_;
  Words words_;
};

/// Adds a number or an Accumulator to `*total`, which any threads of one GPU, or of the host, may add to at
/// once. Nothing else may use it meanwhile.
template <class T, class Number, detail::IfTermOf<T, Number> = 0>
ONEFOLD_INLINE void atomic_add(Accumulator<T>* total, const Number& number) {
  auto& words = detail::AccumulatorInside::words(*total);
  words.share();
  detail::add_term(words.shared(), detail::term_for<T>(number));
}

template <class T>
ONEFOLD_INLINE void atomic_add(Accumulator<T>* total, const Accumulator<T>& part) {
  auto& words = detail::AccumulatorInside::words(*total);
  words.share();
  detail::AccumulatorInside::add_to(part, words.shared());
}

}  // namespace onefold
