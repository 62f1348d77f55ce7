#include "no_cuda/refuse.hpp"
#include "onefold/detail/functor_core.hpp"

namespace onefold::detail {

Memory memory_of(const void* /*pointer*/) { return Memory::host; }
std::shared_ptr<void> allocate_terms(const FunctorCall&, size_t) { refuse_gpu(); }

}  // namespace onefold::detail
