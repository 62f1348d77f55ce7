// A long accumulator that a whole block adds to at once, for values of any magnitude.
#pragma once

#include "onefold/exact/warp.cuh"

namespace onefold::detail {

// 16-bit digits in 32-bit cells, since only those have native shared-memory atomics, laid out
// [digit][lane], so that a warp never meets a bank twice. Holds parts with exponents in [kLowest, kHighest].
template <int kLowest, int kHighest>
class LaneDigits {
 public:
  static constexpr int kDigits = ((kHighest - kLowest) / 16) + 5;
  static constexpr int kBytes = kDigits * kWarp * sizeof(int);

  // An addition puts less than 2^16 into a cell.
  static constexpr int kCapacity = 1 << 15;

  // `cells` are kBytes of shared memory.
  __device__ explicit LaneDigits(uint4* cells) : cells_(reinterpret_cast<int*>(cells)) {}

  // Called by the whole block, before a barrier.
  __device__ void clear() const {
    for (unsigned k = threadIdx.x; k < kBytes / sizeof(uint4); k += blockDim.x)
      reinterpret_cast<uint4*>(cells_)[k] = {};
  }

  // Adds value * 2^exponent, where |value| <= 2^kBits.
  template <int kBits>
  __device__ void add(int64_t value, int exponent) const {
    constexpr int kPieces = divide_up(kBits + 15, 16);
    const auto position = static_cast<unsigned>(exponent - kLowest);
    const unsigned shift = position % 16;
    int* cell = cells_ + (position / 16 * kWarp) + lane_id();
    const uint64_t low = static_cast<uint64_t>(value) << shift;
#pragma unroll
    for (int k = 0; k < kPieces - 1; ++k)
      atomicAdd(cell + (k * kWarp), static_cast<uint16_t>(low >> (16 * k)));
    atomicAdd(cell + ((kPieces - 1) * kWarp),
              static_cast<int>((value >> 15) >> ((16 * (kPieces - 1)) - 15 - shift)));
  }

  template <class T>
  __device__ void add_finite(T value) const {
    const Decoded<T> decoded(value);
    add<FloatLayout<T>::kFractionBits + 1>(decoded.significand(), decoded.exponent);
  }

  // Moves the digits `first`, `first + step`, ... into `sum`. Safe while other warps add.
  template <class Sum>
  __device__ void drain(Sum& sum, int first, int step) const {
    for (int digit = first; digit < kDigits; digit += step) {
      int64_t total = 0;
#pragma unroll 8
      for (int k = 0; k < kWarp; ++k)
        total += atomicExch(cells_ + (digit * kWarp) + ((digit + k) % kWarp), 0);
      if (total != 0) sum.add(total, kLowest + (16 * digit), SharedAdd{});
    }
  }

 private:
  int* cells_;
};

template <class T>
using LaneDigitsOf = LaneDigits<kLeastUnit<T>, kGreatestUnit<T>>;

}  // namespace onefold::detail
