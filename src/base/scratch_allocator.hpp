#pragma once

#include "onefold/core/context.hpp"

namespace onefold::detail {

// That of the Context which this thread's call runs in, or null. Every GPU kernel's scratch memory asks it
// first.
inline thread_local const ScratchAllocator* current_scratch_allocator = nullptr;

}  // namespace onefold::detail
