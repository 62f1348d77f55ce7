#pragma once

#include "cpu/simd/vector.hpp"

namespace onefold::cpu {
namespace {

// For estimates whose bounds hold whether or not it is fused. Without the instruction, fusing is a call into
// libm.
template <class V>
ONEFOLD_INLINE V multiply_add(V a, V b, V sum) {
#if defined(__FMA__) || defined(__aarch64__)
  return lane_fma(a, b, sum);
#else
  return (a * b) + sum;
#endif
}

}  // namespace
}  // namespace onefold::cpu
