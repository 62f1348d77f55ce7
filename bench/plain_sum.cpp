#include "plain_sum.hpp"

#include "cpu/simd/vector.hpp"

namespace onefold::bench {

using namespace cpu;

template <Isa kIsa, class T>
T plain_sum(const T* values, int64_t count, int ahead) {
  constexpr int kChains = 8;
  Vector<T> sums[kChains] = {};
  for (const T* at = values; at != values + count; at += kChains * kLanes<T>) {
    if (ahead > 0) prefetch_ahead<kChains * kVectorBytes>(at, ahead);
    for (int c = 0; c < kChains; ++c) sums[c] += load<Vector<T>>(at + (c * kLanes<T>));
  }
  for (int c = 1; c < kChains; ++c) sums[0] += sums[c];
  T total = 0;
  for (int lane = 0; lane < kLanes<T>; ++lane) total += sums[0][lane];
  return total;
}

template float plain_sum<kThisIsa>(const float*, int64_t, int);
template double plain_sum<kThisIsa>(const double*, int64_t, int);

}  // namespace onefold::bench
