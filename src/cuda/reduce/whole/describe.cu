#include "cuda/reduce/whole/integer_accumulator.cuh"
#include "cuda/reduce/whole/window_accumulator.cuh"

namespace onefold::cuda {

ReduceKernel describe_kernel(DType type) {
  return visit(type, []<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return kernel_of<T, WindowAccumulator<T>, Pass::everything, Tuning<12, 2, 4>>();
    } else if constexpr (Floating<T>) {
      return kernel_of<T, WindowAccumulator<T>, Pass::everything, Tuning<sizeof(T) == 2 ? 16 : 20, 1, 4>>();
    } else {
      return kernel_of<T, IntegerAccumulator<T, true>, Pass::everything,
                       Tuning<8, 3, sizeof(T) == 1 ? 2 : 4>>();
    }
  });
}

}  // namespace onefold::cuda
