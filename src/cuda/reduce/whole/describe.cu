#include "cuda/reduce/doubles.hpp"
#include "cuda/reduce/whole/integer_accumulator.cuh"
#include "cuda/reduce/whole/window_accumulator.cuh"

namespace onefold::cuda {

ReduceKernel describe_kernel(DType type) {
  return visit(type, []<class T>() {
    if constexpr (std::is_same_v<T, double>) {
      return kernel_of<T, WindowAccumulator<T>, Pass::everything, Tuning<20, 1, 4>>();
    } else if constexpr (Floating<T>) {
      using Tune = std::conditional_t<sizeof(T) == 4, Tuning<12, 2, 4>, Tuning<16, 1, 4>>;
      return has_fast_doubles()
                 ? kernel_of<T, WindowAccumulator<T>, Pass::everything, Tune>()
                 : kernel_of<T, WindowAccumulator<T, LimbSums<true>>, Pass::everything, Tune>();
    } else {
      return kernel_of<T, IntegerAccumulator<T, true>, Pass::everything,
                       Tuning<8, 3, sizeof(T) == 1 ? 2 : 4>>();
    }
  });
}

}  // namespace onefold::cuda
