// Which ways the library takes during a call.
#pragma once

#include <functional>
#include <set>

#include "base/paths.hpp"
#include "cuda/runtime/handover.hpp"

namespace onefold::testing {

using detail::Path;
using Paths = std::set<Path>;

// `call` waits for its work.
inline Paths paths_of(bool on_gpu, const std::function<void()>& call) {
  constexpr int kCount = static_cast<int>(Path::kCount);
  const std::shared_ptr<void> memory =
      on_gpu ? cuda::allocate_pinned(kCount * sizeof(int)) : std::shared_ptr<int[]>(new int[kCount]);
  int* flags = static_cast<int*>(memory.get());
  std::fill_n(flags, kCount, 0);
  const std::shared_ptr<void> watch(detail::watched_paths() = flags,
                                    [](void*) { detail::watched_paths() = nullptr; });
  call();
  Paths taken;
  for (int k = 0; k < kCount; ++k) {
    if (flags[k] != 0) taken.insert(static_cast<Path>(k));
  }
  return taken;
}

}  // namespace onefold::testing
