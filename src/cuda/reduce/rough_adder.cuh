#pragma once

#include "onefold/exact/estimate.hpp"

namespace onefold::cuda {

using namespace detail;

// Adds terms in 8 operations each, where Estimate::add() takes 13: it bounds the roundings of the low part,
// and does not find them. So a sum is known to be exact only while its high part holds it.
class RoughAdder {
 public:
  __device__ explicit RoughAdder(Estimate& sum) : sum_(sum) {}
  __device__ ~RoughAdder() { sum_.lost += rounded_ * 0x1p-53; }
  RoughAdder(const RoughAdder&) = delete;
  RoughAdder& operator=(const RoughAdder&) = delete;

  __device__ void add(double term) { add_low(add_with_error(sum_.high, term)); }

  // The caller answers for an underflow.
  __device__ void add_square(double value) {
    const double square = value * value;
    add(square);
    add_low(__builtin_fma(value, value, -square));
  }

 private:
  __device__ void add_low(double part) {
    sum_.low += part;
    rounded_ += absolute(sum_.low);
  }

  Estimate& sum_;
  double rounded_ = 0;
};

}  // namespace onefold::cuda
