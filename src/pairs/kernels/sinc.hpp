// sin(u) / u
#pragma once

#include "pairs/kernels/kernel.hpp"
#include "pairs/metrics/angles.hpp"

namespace onefold::detail {

template <class L>
struct SincKernel {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr const char* kName = "sinc";
  static constexpr double kReach = kEndlessReach;

  ONEFOLD_INLINE static KernelValue<L> at(Real square) {
    const Real u = L::sqrt(square);
    const auto turn = Angles<L>::turn(u);
    const Real value = u > 0 ? turn.sin / u : L::all(1);
    // Below 1 the slope's difference cancels, and Taylor's series stands in for it.
    const Real slope = square < 1 ? slope_terms<1>(square, -1.0 / 3) : (turn.cos - value) / square;
    // Farther out, rounding u moves the phase by a good part of a turn.
    const auto has_phase = u <= power_of_two<R>(sizeof(R) == 4 ? 20 : 48);
    return {has_phase ? value : L::all(0), has_phase ? slope : L::all(0)};
  }

 private:
  template <int kTerm>
  ONEFOLD_INLINE static Real slope_terms(Real square, double coefficient) {
    if constexpr (kTerm == (sizeof(R) == 4 ? 6 : 10)) {
      return L::all(static_cast<R>(coefficient));
    } else {
      return L::fma(slope_terms<kTerm + 1>(square, -coefficient / (2 * kTerm * ((2 * kTerm) + 3))), square,
                    L::all(static_cast<R>(coefficient)));
    }
  }
};

}  // namespace onefold::detail
