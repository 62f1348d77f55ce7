#pragma once

#include <compare>
#include <concepts>
#include <iosfwd>
#include <limits>
#include <string>

#include "onefold/error.hpp"
#include "onefold/exact/portable.hpp"

namespace onefold {

/// The exact total of integers. It prints and compares; it narrows only through `to<T>()`.
class Int128 {
 public:
  Int128() = default;

  template <std::integral T>
  ONEFOLD_HD constexpr Int128(T value) : Int128(from_native(value)) {}

  ONEFOLD_HD static constexpr Int128 from_native(detail::int128 value) {
    Int128 result{};
    result.low_ = static_cast<std::uint64_t>(value);
    result.high_ = static_cast<std::int64_t>(value >> 64);
    return result;
  }

  /// The compiler's `__int128`, for arithmetic on the host or in a kernel.
  ONEFOLD_HD constexpr detail::int128 native() const { return (detail::int128{high_} << 64) | low_; }

  template <std::integral T>
  constexpr bool fits() const {
    return native() >= std::numeric_limits<T>::min() && native() <= std::numeric_limits<T>::max();
  }

  /// Throws OverflowError unless the value fits.
  template <std::integral T>
  T to() const {
    if (!fits<T>()) {
      throw OverflowError(to_string() + " does not fit in " + (std::is_signed_v<T> ? "int" : "uint") +
                          std::to_string(8 * sizeof(T)));
    }
    return static_cast<T>(low_);
  }

  std::string to_string() const;

  ONEFOLD_HD friend constexpr bool operator==(Int128 a, Int128 b) { return a.native() == b.native(); }
  friend constexpr std::strong_ordering operator<=>(Int128 a, Int128 b) { return a.native() <=> b.native(); }
  friend std::ostream& operator<<(std::ostream& out, Int128 value);

 private:
  std::uint64_t low_;
  std::int64_t high_;
};

}  // namespace onefold
