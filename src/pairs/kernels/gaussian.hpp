// exp(-u^2 / 2)
#pragma once

#include "pairs/kernels/kernel.hpp"

namespace onefold::detail {

template <class L>
struct GaussianKernel {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr const char* kName = "gaussian";
  static constexpr double kReach = sizeof(R) == 4 ? 15 : 39;
  static constexpr bool kInStep = true;

  ONEFOLD_INLINE static KernelValue<L> at(Real square) {
    const Real value = decay<L>(square, 0.5);
    return {value, -value};
  }
};

}  // namespace onefold::detail
