#include "cuda/runtime/into.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cuda/runtime/runtime.hpp"
#include "onefold/error.hpp"

namespace onefold::cuda {

void* resolve_target(const char* operation, void* target, std::size_t bytes, cudaStream_t stream,
                     std::size_t count) {
  constexpr const char* kRole = "the target of into()";
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, target), operation);
  if (attributes.type == cudaMemoryTypeUnregistered && target != nullptr) {
    void* variable = nullptr;
    if (cudaGetSymbolAddress(&variable, target) == cudaSuccess) {
      device_of(variable, count * bytes, stream, operation, kRole);
      return variable;
    }
    cudaGetLastError();
  }
  const int device = device_of(attributes, target, count * bytes, stream, operation, kRole);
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
