// What the calls that take iterators or pointers ask of CUDA.
#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "base/text.hpp"
#include "cuda/runtime/runtime.hpp"
#include "cuda/runtime/stream_memory.hpp"
#include "onefold/detail/functor_core.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

bool is_driver_loaded() {
  const auto is_driver = [](dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
    return std::strstr(library->dlpi_name, "libcuda.so") != nullptr ? 1 : 0;
  };
  return dl_iterate_phdr(is_driver, nullptr) != 0;
}

}  // namespace

// The runtime would start the driver, which takes up to seconds, and after which a forked child has no GPU.
Memory memory_of(const void* pointer) {
  if (!is_driver_loaded()) return Memory::host;
  static const auto ask = reinterpret_cast<decltype(&cuPointerGetAttributes)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuPointerGetAttributes"));
  unsigned type = 0;
  unsigned is_managed = 0;
  CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  void* answers[] = {&type, &is_managed};
  if (ask == nullptr || ask(2, questions, answers, reinterpret_cast<CUdeviceptr>(pointer)) != CUDA_SUCCESS)
    return Memory::host;
  if (is_managed != 0) return Memory::managed;
  return type == CU_MEMORYTYPE_DEVICE ? Memory::device : Memory::host;
}

std::shared_ptr<void> allocate_terms(const FunctorCall& call, size_t term_bytes) {
  cuda::require_gpu();
  const cuda::DeviceScope scope;
  if (call.context.waits) cuda::refuse_capture(call.name, call.context.stream);
  if (call.count > int64_t{1} << 56)
    throw OutOfMemory(join(call.name, ": a copy of ", call.count, " elements does not fit on the GPU"));
  return cuda::allocate_in_stream(call.count * term_bytes, call.context.stream);
}

}  // namespace onefold::detail
