// 1 / u
#pragma once

#include "pairs/kernels/kernel.hpp"

namespace onefold::detail {

template <class L>
struct CoulombKernel {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr const char* kName = "coulomb";
  static constexpr double kReach = kEndlessReach;

  ONEFOLD_INLINE static KernelValue<L> at(Real square) {
    // Outside these the slope overflows or vanishes, though the force need not.
    constexpr int kMost = sizeof(R) == 4 ? 84 : 680;
    const auto in_range = (square >= power_of_two<R>(-kMost)) & (square <= power_of_two<R>(kMost));
    const Real value = in_range ? 1 / L::sqrt(square) : L::all(quiet_nan<R>());
    return {value, -(value * value * value)};
  }
};

}  // namespace onefold::detail
