// 4 (u^-12 - u^-6)
#pragma once

#include "pairs/kernels/kernel.hpp"

namespace onefold::detail {

template <class L>
struct LennardJonesKernel {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr const char* kName = "lennard_jones";
  static constexpr double kReach = kEndlessReach;

  ONEFOLD_INLINE static KernelValue<L> at(Real square) {
    const Real second = 1 / square;
    const Real sixth = second * second * second;
    return {4 * sixth * (sixth - 1), 24 * second * sixth * (1 - (2 * sixth))};
  }
};

}  // namespace onefold::detail
