// The kernels of pair sums. A new one is a file like these, and its place in the list.
#pragma once

#include "pairs/kernels/coulomb.hpp"
#include "pairs/kernels/distance.hpp"
#include "pairs/kernels/exponential.hpp"
#include "pairs/kernels/gaussian.hpp"
#include "pairs/kernels/lennard_jones.hpp"
#include "pairs/kernels/sinc.hpp"

namespace onefold::detail {

template <template <class> class... Kernel>
struct KernelList {
  static constexpr const char* kNames[] = {Kernel<ScalarLanes<double>>::kName...};

  template <class R>
  static constexpr double kReaches[] = {Kernel<ScalarLanes<R>>::kReach...};

  // Calls `function.operator()<Kernel>()` for the kernel at that place.
  template <class Function>
  ONEFOLD_INLINE static void visit(int number, Function function) {
    ((number-- == 0 ? function.template operator()<Kernel>() : void()), ...);
  }
};

using Kernels = KernelList<GaussianKernel, ExponentialKernel, CoulombKernel, LennardJonesKernel, SincKernel,
                           DistanceKernel>;

}  // namespace onefold::detail
