#include "cuda/reduce/doubles.hpp"
#include "cuda/reduce/whole/bin_accumulator.cuh"
#include "cuda/reduce/whole/integer_accumulator.cuh"

namespace onefold::cuda {

ReduceKernel sum_kernel(DType type) {
  return visit(type, []<class T>() {
    if constexpr (std::is_same_v<T, double>) {
      return kernel_of<T, BinAccumulator<T>, Pass::sum, Tuning<16, 1, 4>>();
    } else if constexpr (Floating<T>) {
      using Tune = Tuning<16, 2, sizeof(T)>;
      return has_fast_doubles() ? kernel_of<T, BinAccumulator<T>, Pass::sum, Tune>()
                                : kernel_of<T, BinAccumulator<T, IntegerBins>, Pass::sum, Tune>();
    } else {
      return kernel_of<T, IntegerAccumulator<T, false>, Pass::sum, Tuning<16, 2, 4>>();
    }
  });
}

}  // namespace onefold::cuda
