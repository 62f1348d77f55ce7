#include "cuda/runtime/into.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cuda/runtime/runtime.hpp"
#include "onefold/error.hpp"

namespace onefold::cuda {

void* resolve_target(const char* operation, void* target, std::size_t bytes, cudaStream_t stream) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, target), operation);
  if (attributes.type == cudaMemoryTypeUnregistered && target != nullptr) {
    void* variable = nullptr;
    if (cudaGetSymbolAddress(&variable, target) == cudaSuccess) return variable;
    cudaGetLastError();
  }
  const int device = device_of(target, bytes, stream, operation, "the target of into()");
  if (device != current_device()) {
    throw ArgumentError(detail::join(operation, ": the input is on cuda:", current_device(),
                                     " and the target of into() on cuda:", device));
  }
  if (reinterpret_cast<std::uintptr_t>(target) % std::min<std::size_t>(bytes, 8) != 0) {
    throw ArgumentError(detail::join(operation, ": the target of into() (", target, ") is misaligned"));
  }
  return target;
}

}  // namespace onefold::cuda
