// The kinds of data that the sweep runs on.
#pragma once

#include <cmath>
#include <onefold/onefold.hpp>
#include <random>

#include "base/threads.hpp"
#include "onefold/exact/float.hpp"

namespace onefold::bench {

enum class Kind : std::uint8_t { normal, wide, tail, sorted, constant, outliers };

inline constexpr const char* kKindNames[] = {"normal", "wide", "tail", "sorted", "constant", "outliers"};

// Long enough that no branch predictor learns it, and odd, so that no two rows are alike.
inline const std::vector<float>& normal_numbers() {
  static const std::vector<float> numbers = [] {
    std::vector<float> drawn((1 << 22) - 1);
    std::mt19937_64 random(1);
    std::normal_distribution<float> normal;
    for (float& number : drawn) number = normal(random);
    return drawn;
  }();
  return numbers;
}

// Element k of `count`, for a type that has `binades` on either side of 1.
inline double sample(Kind kind, std::int64_t k, std::int64_t count, int binades) {
  const std::vector<float>& numbers = normal_numbers();
  // The second term fills a float64's significand.
  const double normal = numbers[k % ((1 << 22) - 1)] + (numbers[k % ((1 << 22) - 3)] * 0x1p-27);
  const double share = static_cast<double>(k) / static_cast<double>(count);
  switch (kind) {
    case Kind::normal: return normal;
    case Kind::wide:
      return std::ldexp(normal,
                        static_cast<int>(std::bit_cast<std::uint64_t>(normal) / 8 % (2 * binades)) - binades);
    case Kind::tail: return std::exp2(-1.6 * binades * share);  // through the subnormals, and on to 0
    case Kind::sorted: return (8 * share) - 4;
    case Kind::constant: return 0.1;
    default: return k % 1021 == 0 ? std::ldexp(normal, binades) : normal;
  }
}

// Narrow floats are cut short, not rounded. Integers leave room for the sum of a column.
template <class T>
T element_of(double value) {
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if constexpr (std::is_same_v<T, Float16>) {
    const auto size = std::bit_cast<std::uint32_t>(static_cast<float>(std::abs(value) * 0x1p-112)) >> 13;
    return {static_cast<std::uint16_t>(size | ((bits >> 31) << 15))};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {static_cast<std::uint16_t>(bits >> 16)};
  } else if constexpr (std::is_same_v<T, bool>) {
    return value > 0;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::int64_t>(std::ldexp(value, std::min<int>(8 * sizeof(T), 40) - 4)));
  } else {
    return static_cast<T>(value);
  }
}

template <class T>
void fill(std::span<T> values, Kind kind) {
  constexpr int kBinades = std::is_same_v<T, Float16> ? 12 : (sizeof(T) == 8 ? 950 : 100);
  constexpr std::int64_t kTask = 1 << 16;
  const std::int64_t count = std::ssize(values);
  cpu::parallel_for(detail::divide_up(count, kTask), cpu_info().threads,
                    [&](int /*worker*/, std::int64_t task) {
                      for (std::int64_t k = task * kTask; k < std::min(count, (task + 1) * kTask); ++k)
                        values[k] = element_of<T>(sample(kind, k, count, kBinades));
                    });
}

}  // namespace onefold::bench
