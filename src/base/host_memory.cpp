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
  if (size < 2 * kHugePage) {
    // glibc does not reuse a freed block for an aligned request of its size, so each call would get new
    // pages.
    const std::shared_ptr<void> block(::operator new(size + 63), [](void* used) { ::operator delete(used); });
    return {block, static_cast<char*>(block.get()) + (-reinterpret_cast<std::uintptr_t>(block.get()) % 64)};
  }
  constexpr std::align_val_t kAlignment{kHugePage};
  void* memory = ::operator new(size, kAlignment);
  // Faulting in small pages takes longer than computing most results. The advice may be declined.
  madvise(memory, size, MADV_HUGEPAGE);
  return {memory, [](void* used) { ::operator delete(used, kAlignment); }};
}

}  // namespace onefold::detail
