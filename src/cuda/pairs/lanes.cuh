// The order of a warp's lanes, and of their values.
#pragma once

#include <cmath>

#include "onefold/exact/warp.cuh"

namespace onefold::cuda {

using namespace detail;

// How many of those lanes are below this one.
__device__ inline int lanes_below(unsigned lanes) { return __popc(lanes & ((1U << lane_id()) - 1)); }

// Called by a whole warp. The value that comes `rank`-th, from 0, when the lanes' values are sorted.
__device__ inline double warp_ranked(double value, int rank) {
  int below = 0;
  for (int lane = 0; lane < kWarp; ++lane) below += __shfl_sync(kAllLanes, value, lane) < value ? 1 : 0;
  return warp_greatest(below <= rank ? value : -HUGE_VAL);
}

}  // namespace onefold::cuda
