#include "onefold/core/context.hpp"

#include "base/scratch_allocator.hpp"
#include "base/stop.hpp"
#include "cuda/backend.hpp"

namespace onefold::detail {

void run_in(const Context& context, const std::function<void()>& work) {
  struct Restore {
    const ScratchAllocator* outer;
    ~Restore() { current_scratch_allocator = outer; }
  };
  const Restore restore{current_scratch_allocator};
  if (context.scratch != nullptr) current_scratch_allocator = context.scratch;
  std::optional<cpu::StopScope> stop;
  if (context.stop != nullptr) stop.emplace(std::cref(*context.stop));
  if (context.device && context.device->is_gpu()) return cuda::with_device(*context.device, work);
  work();
}

}  // namespace onefold::detail
