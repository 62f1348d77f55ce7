// exp(-u)
#pragma once

#include "pairs/kernels/kernel.hpp"

namespace onefold::detail {

template <class L>
struct ExponentialKernel {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr const char* kName = "exponential";
  static constexpr double kReach = sizeof(R) == 4 ? 110 : 750;
  static constexpr bool kHasCorner = true;

  ONEFOLD_INLINE static KernelValue<L> at(Real square) {
    const Real u = L::sqrt(square);
    const Real value = decay<L>(u, 1);
    return {value, beside_corner<L>(square, -value / u)};
  }
};

}  // namespace onefold::detail
