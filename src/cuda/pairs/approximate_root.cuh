#pragma once

namespace onefold::cuda {

// Within 2^-23 of the root of a normal value; 0 for a subnormal one.
__device__ inline float approximate_root(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

}  // namespace onefold::cuda
