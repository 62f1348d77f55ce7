#pragma once

#include "onefold/exact/totals.hpp"
#include "onefold/exact/warp.cuh"
#include "onefold/exact/window.hpp"

namespace onefold::cuda {

using namespace detail;

// Counts the NaNs and infinities among a thread's values in the block's Sums, and makes them 0. Returns
// the range of what is left.
template <int kUnroll, class T, int kCount>
__device__ MagnitudeRange take_non_finite(T (&values)[kCount], Sums& sums) {
  int nans = 0;
  int positive = 0;
  int negative = 0;
  MagnitudeRange range;
#pragma unroll kUnroll
  for (int k = 0; k < kCount; ++k) {
    T& value = values[k];
    if (is_finite(value)) {
      range.include(value);
      continue;
    }
    nans += is_nan(value) ? 1 : 0;
    positive += !is_nan(value) && !has_sign(value) ? 1 : 0;
    negative += !is_nan(value) && has_sign(value) ? 1 : 0;
    value = 0;
  }
  SharedAdd{}(sums.nans, nans);
  SharedAdd{}(sums.infinities[0], positive);
  SharedAdd{}(sums.infinities[1], negative);
  return range;
}

}  // namespace onefold::cuda
