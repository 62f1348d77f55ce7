#include "cuda/runtime/scratch.hpp"
#include "groups/backend.hpp"

namespace onefold::cuda {

std::shared_ptr<void> gather_bytes(std::int64_t bytes, std::span<const detail::ByteCopy> copies,
                                   Stream stream) {
  std::shared_ptr<void> memory = allocate_in_stream(bytes, stream);
  for (const detail::ByteCopy& copy : copies) {
    check(cudaMemcpyAsync(static_cast<char*>(memory.get()) + copy.to, copy.from, copy.bytes,
                          cudaMemcpyDefault, stream),
          "copying a group's rows");
  }
  return memory;
}

}  // namespace onefold::cuda
