// The Accumulator for integers: sums in registers.
#pragma once

#include "cuda/reduce/whole/kernel.cuh"
#include "onefold/exact/integer_sums.hpp"

namespace onefold::cuda {

template <class T, bool kSquares>
class IntegerAccumulator {
 public:
  static constexpr int kBlockBytes = 0;
  static constexpr int kWarpBytes = 0;

  __device__ explicit IntegerAccumulator(Sums& sums) : sums_(sums) {}

  template <int kCount>
  __device__ void add(const T (&values)[kCount]) {
#pragma unroll
    for (const T& value : values) mine_.add(value);
    added_ += kCount;
    if (added_ + kCount > IntegerSums<T, kSquares>::kCapacity - kMostEdgeElements) finish();
  }

  __device__ void add_one(T value) { mine_.add(value); }

  __device__ void finish() {
    const auto into = [](auto& sum) {
      return [&sum](int64_t value, int exponent) {
        const int64_t total = warp_sum(value);
        if (lane_id() == 0) sum.add(total, exponent, SharedAdd{});
      };
    };
    mine_.drain(into(sums_.values), into(sums_.squares));
    added_ = 0;
  }

 private:
  Sums& sums_;
  IntegerSums<T, kSquares> mine_;
  int added_ = 0;
};

}  // namespace onefold::cuda
