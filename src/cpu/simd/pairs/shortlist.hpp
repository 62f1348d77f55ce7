// The columns that may be among a row's k nearest, with the low and the high measure of each. Most of them
// are ruled out by later ones before they need a float64 distance.
#pragma once

#include "cpu/simd/vector.hpp"
#include "onefold/exact/order.hpp"

namespace onefold::cpu {
namespace {

class Shortlist {
 public:
  Shortlist() = default;

  // `room` has three words for each of `capacity`, which is a whole number of vectors.
  ONEFOLD_INLINE Shortlist(uint32_t* room, int capacity)
      : positions_(room), lows_(room + capacity), highs_(lows_ + capacity) {}

  ONEFOLD_INLINE int size() const { return size_; }
  ONEFOLD_INLINE uint32_t position(int n) const { return positions_[n]; }
  ONEFOLD_INLINE float low(int n) const { return bit_cast<float>(lows_[n]); }

  ONEFOLD_INLINE void add(uint32_t position, float low, float high) {
    positions_[size_] = position;
    lows_[size_] = bit_cast<uint32_t>(low);
    highs_[size_++] = static_cast<uint32_t>(key_of(high)) ^ kSign;
  }

  // The k-th least high measure, a bit at a time. It has at least k.
  ONEFOLD_INLINE float kth_high(int k) {
    for (int n = size_; n % kLanes<uint32_t> != 0; ++n) highs_[n] = UINT32_MAX;
    uint32_t key = 0;
    for (uint32_t bit = kSign; bit != 0; bit /= 2) {
      int below = 0;
      for (int n = 0; n < size_; n += kLanes<uint32_t>)
        below += __builtin_popcount(lane_bits(load<Vector<uint32_t>>(highs_ + n) < (key | bit)));
      key |= below < k ? bit : 0;
    }
    return bit_cast<float>(flip_negative<int32_t>(static_cast<int32_t>(key ^ kSign)));
  }

  ONEFOLD_INLINE void drop_above(float limit) {
    int kept = 0;
    for (int n = 0, size = size_; n < size; ++n) {
      positions_[kept] = positions_[n];
      highs_[kept] = highs_[n];
      lows_[kept] = lows_[n];
      kept += low(n) <= limit ? 1 : 0;
    }
    size_ = kept;
  }

  ONEFOLD_INLINE void clear() { size_ = 0; }

 private:
  static constexpr uint32_t kSign = 1U << 31;

  uint32_t* positions_ = nullptr;
  uint32_t* lows_ = nullptr;
  uint32_t* highs_ = nullptr;  // as keys, without a sign
  int size_ = 0;
};

}  // namespace
}  // namespace onefold::cpu
