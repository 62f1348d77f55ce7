// The sum of 16-bit floats. They have so few bits that a block of them usually adds exactly in plain doubles.
#pragma once

#include "cpu/simd/vector.hpp"
#include "onefold/exact/digits.hpp"
#include "onefold/exact/plain_sum.hpp"

namespace onefold::cpu {
namespace {

// False, having added nothing, unless the `kCount` values are finite and their plain sum is exact.
template <int kCount, class T>
bool try_plain_sum(const T* block, ValueSum& sum) {
  // A float16 is a multiple of 2^-24 below 2^16.
  static_assert(kCount <= 1 << 13 && kCount % (2 * kLanes<T>) == 0);
  using Bits = Vector<uint16_t>;
  Vector<double> chains[8] = {};
  Bits largest = {};
  Bits smallest = ~Bits{};  // less one, as in Magnitudes
  for (const T* at = block; at != block + kCount; at += 2 * kLanes<T>) {
    prefetch_ahead<2 * kVectorBytes>(at);
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k)
      chains[k] += to_doubles(half_of<float>(load_floats(at + (k / 2 * kLanes<float>)), k % 2));
    for (int k = 0; k < 2 && std::is_same_v<T, BFloat16>; ++k) {
      const Bits magnitudes = load<Bits>(at + (k * kLanes<T>)) & 0x7fff;
      largest = lane_max(largest, magnitudes);
      smallest = lane_min(smallest, magnitudes - 1);
    }
  }
#pragma GCC unroll 8
  for (int k = 1; k < 8; ++k) chains[0] += chains[k];
  const auto total = sum_of_lanes<double>(chains[0]);
  const MagnitudeRange range{uint32_t{greatest_lane<uint16_t>(largest)} << 17,
                             (uint32_t{least_lane<uint16_t>(smallest)} << 17) | 0x1ffff};
  if (!is_finite(total) || !range.is_exact(log_ceiling(kCount) - 16)) return false;
  const Decoded<double> decoded(total);
  sum.add(decoded.significand(), decoded.exponent);
  return true;
}

}  // namespace
}  // namespace onefold::cpu
