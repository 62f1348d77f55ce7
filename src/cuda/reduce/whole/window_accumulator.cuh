// The Accumulator for the sum and the squares of floats. A thread adds in registers while its values stay in
// its window; a tile that does not fit goes to the block's LaneDigits.
#pragma once

#include "cuda/reduce/whole/kernel.cuh"
#include "cuda/reduce/whole/non_finite.cuh"
#include "onefold/exact/lane_digits.cuh"
#include "onefold/exact/limb_sums.hpp"
#include "onefold/exact/window.hpp"

namespace onefold::cuda {

// Held is what a thread adds in: doubles, or LimbSums.
template <class T, class Held = WindowSums<Widened<T>, true>>
class WindowAccumulator {
  using Wide = Widened<T>;
  static constexpr int kBits = FloatLayout<Wide>::kFractionBits + 1;

  // Their ranges take the units of a window's sums too.
  using ValueDigits = LaneDigitsOf<Wide>;
  using SquareDigits = LaneDigits<(2 * kLeastUnit<Wide>)-1, (2 * kGreatestUnit<Wide>)+53>;

 public:
  static constexpr int kBlockBytes = ValueDigits::kBytes + SquareDigits::kBytes;
  static constexpr int kWarpBytes = 0;

  __device__ explicit WindowAccumulator(Sums& sums) : sums_(sums) {
    value_digits().clear();
    square_digits().clear();
    mine_.start(window_.top());
  }

  template <int kCount>
  __device__ void add(const T (&elements)[kCount]) {
    static_assert(kWindowTerms % kCount == 0);
    MagnitudeRange range;
#pragma unroll
    for (const T& element : elements) range.include<Wide>(element);
    if (window_.holds(range)) {
#pragma unroll
      for (const T& element : elements) mine_.add(static_cast<Wide>(element));
    } else {
      add_outside_window(elements, range);
    }
    added_ += kCount;
    if (added_ % kWindowTerms == 0) {
      move_window(window_);
      drain_digits_when_due();
    }
  }

  __device__ void add_one(T element) {
    const Wide value = element;
    if (is_finite(value)) {
      add_finite(value);
    } else {
      SharedAdd{}(sums_.counter_of(value), 1);
    }
  }

  __device__ void finish() {
    move_window(window_);
    __syncthreads();
    value_digits().drain(sums_.values, blockDim.x - 1 - threadIdx.x, blockDim.x);
    square_digits().drain(sums_.squares, threadIdx.x, blockDim.x);
  }

 private:
  __device__ static ValueDigits value_digits() { return ValueDigits(dynamic_shared<uint4>()); }
  __device__ static SquareDigits square_digits() {
    return SquareDigits(dynamic_shared<uint4>() + (ValueDigits::kBytes / sizeof(uint4)));
  }

  // Short loops over a copy on the stack: unrolled, this path made the fast one spill its registers.
  template <int kCount>
  __device__ void add_outside_window(const T (&elements)[kCount], MagnitudeRange range) {
    alignas(16) Wide values[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k) values[k] = elements[k];
    if (!range.is_finite<Wide>()) range = take_non_finite<4>(values, sums_);
    // Two binades to spare, since the largest of a few values is a low guess at the next ones.
    const auto moved = Window<Wide, true>::around(range, 2);
    const bool fits = !std::is_same_v<Held, LimbSums<true>> || moved.top() <= LimbSums<true>::kGreatestTop;
    if (!window_.holds(range) && moved.holds(range) && fits) move_window(moved);
    if (window_.holds(range)) {
#pragma unroll 4
      for (int k = 0; k < kCount; ++k) mine_.add(values[k]);
    } else {
#pragma unroll 4
      for (int k = 0; k < kCount; ++k) add_finite(values[k]);
      spilled_ += 2 * kCount;
    }
  }

  __device__ void move_window(Window<Wide, true> window) {
    mine_.drain(
        window_.top(), [](int64_t part, int exponent) { value_digits().template add<51>(part, exponent); },
        [](int64_t part, int exponent) { square_digits().template add<51>(part, exponent); });
    spilled_ += 4;
    window_ = window;
    mine_.start(window_.top());
  }

  __device__ static void add_finite(Wide value) {
    value_digits().add_finite(value);
    Decoded<Wide>(value).square([](int64_t part, int exponent) {
      square_digits().template add<lesser(2 * kBits, 53)>(part, exponent);
    });
  }

  // A cell is shared by one thread of each warp, and each warp drains them all before its thread's share
  // of their capacity can run out. Between two checks a thread adds at most twice for each element.
  __device__ void drain_digits_when_due() {
    const int share = ValueDigits::kCapacity / warps_in_block();
    if (!__any_sync(kAllLanes, spilled_ > share - (2 * (kWindowTerms + kMostEdgeElements + 4)))) return;
    value_digits().drain(sums_.values, lane_id(), kWarp);
    square_digits().drain(sums_.squares, lane_id(), kWarp);
    __syncwarp();
    spilled_ = 0;
  }

  Sums& sums_;
  Window<Wide, true> window_;
  Held mine_;
  unsigned added_ = 0;
  int spilled_ = 0;  // this thread's additions to either LaneDigits since its warp drained them
};

}  // namespace onefold::cuda
