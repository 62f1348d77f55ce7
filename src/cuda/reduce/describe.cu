#include "cuda/reduce/integer_fold.cuh"
#include "cuda/reduce/window_fold.cuh"

namespace onefold::cuda {

ReduceKernel describe_kernel(DType type) {
  return visit(type, []<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return kernel_of<T, WindowFold<T>, Pass::everything, Tuning<12, 2, 4>>();
    } else if constexpr (Floating<T>) {
      return kernel_of<T, WindowFold<T>, Pass::everything, Tuning<sizeof(T) == 2 ? 16 : 20, 1, 4>>();
    } else {
      return kernel_of<T, IntegerFold<T, true>, Pass::everything, Tuning<8, 3, sizeof(T) == 1 ? 2 : 4>>();
    }
  });
}

}  // namespace onefold::cuda
