#include "base/host_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <new>

#include "base/control_group.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

double available_bytes() {
  double available = 0x1p62;
  std::ifstream system("/proc/meminfo");
  for (std::string word; system >> word;) {
    if (double kib = 0; word == "MemAvailable:" && system >> kib) available = kib * 1024;
  }
  return std::min(available, memory_headroom());
}

}  // namespace

void require_host_memory(double bytes, std::string_view what) {
  if (bytes < (64 << 20)) return;  // asking would take longer than a small job
  if (const double available = available_bytes(); bytes > available) {
    throw OutOfMemory(
        join(what, " needs ", size_text(bytes), " of memory, and ", size_text(available), " are available"));
  }
}

std::shared_ptr<void> allocate_on_host(double bytes, std::string_view what) {
  constexpr std::size_t kHugePage = 2 << 20;
  require_host_memory(bytes, what);
  const auto size = static_cast<std::size_t>(bytes);
  const bool is_large = size >= 2 * kHugePage;
  const std::align_val_t alignment{is_large ? kHugePage : 64};
  void* memory = ::operator new(size, alignment);
  // Faulting in small pages takes longer than computing most results. The advice may be declined.
  if (is_large) madvise(memory, size, MADV_HUGEPAGE);
  return {memory, [alignment](void* used) { ::operator delete(used, alignment); }};
}

}  // namespace onefold::detail
