#include "cuda/reduce/doubles.hpp"

#include <cstdlib>

#include "cuda/runtime/runtime.hpp"

namespace onefold::cuda {

bool has_fast_doubles() {
  static const char* const setting = std::getenv("ONEFOLD_SLOW_DOUBLES");
  return (setting == nullptr || *setting != '1') &&
         attribute_of(cudaDevAttrSingleToDoublePrecisionPerfRatio) <= 4;
}

}  // namespace onefold::cuda
