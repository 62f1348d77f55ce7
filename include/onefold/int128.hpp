#pragma once

#include <iosfwd>
#include <limits>
#include <string>

#include "onefold/dtype.hpp"
#include "onefold/error.hpp"

#if ONEFOLD_HAS_CXX20
#include <compare>
#endif

namespace onefold {

/// The exact total of integers. It prints and compares, and every narrowing is checked.
class Int128 {
  template <class T>
  using IfInteger = std::enable_if_t<std::is_integral_v<T>, int>;

  // Exact matches, so that the built-in operators, which narrowing makes viable, never compete.
  template <class A, class B>
  using IfCompared =
      std::enable_if_t<(std::is_same_v<A, Int128> && (std::is_same_v<B, Int128> || std::is_integral_v<B>)) ||
                           (std::is_integral_v<A> && std::is_same_v<B, Int128>),
                       bool>;

 public:
  Int128() = default;

  template <class T, IfInteger<T> = 0>
  ONEFOLD_HD constexpr Int128(T value) : Int128(from_native(value)) {}

  ONEFOLD_HD static constexpr Int128 from_native(detail::int128 value) {
    Int128 result{};
    result.low_ = static_cast<std::uint64_t>(value);
    result.high_ = static_cast<std::int64_t>(value >> 64);
    return result;
  }

  /// The compiler's `__int128`, for arithmetic on the host or in a kernel.
  ONEFOLD_HD constexpr detail::int128 native() const {
    return static_cast<detail::int128>((static_cast<detail::uint128>(high_) << 64) | low_);
  }

  template <class T, IfInteger<T> = 0>
  ONEFOLD_HD constexpr bool fits() const {
    return static_cast<detail::int128>(static_cast<T>(native())) == native() &&
           (std::is_signed_v<T> || high_ >= 0);
  }

  /// Unless the value fits, the host throws OverflowError and a kernel traps.
  template <class T, IfInteger<T> = 0>
  ONEFOLD_HD T to() const {
    if (fits<T>()) return static_cast<T>(native());
#ifdef __CUDA_ARCH__
    __trap();
    return 0;
#else
    throw OverflowError(to_string() + " does not fit in " + (std::is_signed_v<T> ? "int" : "uint") +
                        std::to_string(8 * sizeof(T)));
#endif
  }

  /// The same: `long long total = onefold::sum(integers);`
  template <class T, std::enable_if_t<detail::kIsInteger<T> && !detail::kIsOneOf<T, bool, char>, int> = 0>
  ONEFOLD_HD operator T() const {
    return to<T>();
  }

  std::string to_string() const {
    auto magnitude = static_cast<detail::uint128>(native());
    if (high_ < 0) magnitude = -magnitude;
    std::string reversed;
    do {
      reversed += static_cast<char>('0' + static_cast<int>(magnitude % 10));
      magnitude /= 10;
    } while (magnitude != 0);
    if (high_ < 0) reversed += '-';
    return {reversed.rbegin(), reversed.rend()};
  }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, Int128 value) {
    return out << value.to_string();
  }

#define ONEFOLD_COMPARISON(op)                                         \
  template <class A, class B>                                          \
  ONEFOLD_HD friend constexpr IfCompared<A, B> operator op(A a, B b) { \
    return Int128(a).native() op Int128(b).native();                   \
  }
  ONEFOLD_COMPARISON(==)
  ONEFOLD_COMPARISON(!=)
  ONEFOLD_COMPARISON(<)
  ONEFOLD_COMPARISON(<=)
  ONEFOLD_COMPARISON(>)
  ONEFOLD_COMPARISON(>=)
#undef ONEFOLD_COMPARISON

#if ONEFOLD_HAS_CXX20
  template <class T, IfCompared<Int128, T> = true>
  friend constexpr std::strong_ordering operator<=>(Int128 a, T b) {
    return a.native() <=> Int128(b).native();
  }
#endif

 private:
  std::uint64_t low_;
  std::int64_t high_;
};

}  // namespace onefold
