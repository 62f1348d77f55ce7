#include "cuda/runtime/staging.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold {

void* cuda::Staging::pinned(std::int64_t) { refuse_gpu(); }
const void* cuda::Staging::upload(const void*, std::int64_t) { refuse_gpu(); }

}  // namespace onefold
