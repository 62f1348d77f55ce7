// u itself, for sums of distances with weights, a cutoff or a gradient.
#pragma once

#include "pairs/kernels/kernel.hpp"

namespace onefold::detail {

template <class L>
struct DistanceKernel {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr const char* kName = "distance";
  static constexpr double kReach = kEndlessReach;
  static constexpr bool kHasCorner = true;

  ONEFOLD_INLINE static KernelValue<L> at(Real square) {
    const Real u = L::sqrt(square);
    return {beside_corner<L>(square, u), beside_corner<L>(square, 1 / u)};
  }
};

}  // namespace onefold::detail
