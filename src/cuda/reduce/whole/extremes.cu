#include "cuda/reduce/whole/kernel.cuh"

namespace onefold::cuda {

ReduceKernel extremes_kernel(DType type) {
  return visit(type, []<class T>() {
    return kernel_of<T, NoSums, Pass::extremes, Tuning<std::is_same_v<T, double> ? 12 : 16, 2, 4>>();
  });
}

}  // namespace onefold::cuda
