#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <variant>

#include "onefold/detail/needs_cxx20.hpp"
#include "onefold/dtype.hpp"

namespace onefold {

/// A value of any element type, held exactly.
struct Number {
  std::variant<std::int64_t, std::uint64_t, double> value;

  template <Element T>
  constexpr Number(T number) {
    if constexpr (std::signed_integral<T>) {
      value = std::int64_t{number};
    } else if constexpr (std::integral<T>) {
      value = std::uint64_t{number};
    } else if constexpr (std::same_as<T, double>) {
      value = number;
    } else {
      value = double{static_cast<float>(number)};
    }
  }
};

/// Write only the fields that you need: `onefold::var(x, {.skip_nan = true, .ddof = 1})`.
struct Options {
  bool skip_nan = false;  ///< NaNs count as absent
  std::int64_t ddof = 0;  ///< var and std divide by n - ddof

  /// One more candidate for min and max, and so their value when nothing else is left.
  std::optional<Number> initial = std::nullopt;

  /// For host data. 0 means ONEFOLD_THREADS, or else every CPU that the process may use.
  int threads = 0;
};

}  // namespace onefold
