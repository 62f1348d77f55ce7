#include "cuda/reduce/kernel.cuh"

namespace onefold::cuda {

ReduceKernel extremes_kernel(DType type) {
  return visit(type, []<class T>() { return kernel_of<T, NoSums, Pass::extremes, Tuning<16, 2, 4>>(); });
}

}  // namespace onefold::cuda
