#include "cuda/runtime/stream_memory.hpp"

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/scratch_allocator.hpp"
#include "base/text.hpp"
#include "cuda/runtime/block_cache.hpp"
#include "cuda/runtime/runtime.hpp"

namespace onefold::cuda {
namespace {

// For virtual GPUs, some of which have no pools; the setting lets the tests take that path on any.
bool has_pools() {
  static const char* const setting = std::getenv("ONEFOLD_MEMORY_POOLS");
  return (setting == nullptr || *setting != '0') && attribute_of(cudaDevAttrMemoryPoolsSupported) != 0;
}

// Null if the device has none. The default pool gives all back at each wait.
cudaMemPool_t own_pool() {
  static auto* const pools = new std::pair<std::mutex, std::map<int, cudaMemPool_t>>;
  const int device = current_device();
  const std::scoped_lock lock(pools->first);
  const auto [entry, is_new] = pools->second.try_emplace(device);
  cudaMemPool_t& pool = entry->second;
  if (is_new && has_pools()) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
    std::uint64_t kept = kKeptScratchBytes;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept), "creating a memory pool");
  }
  return pool;
}

}  // namespace

std::shared_ptr<void> allocate_in_stream(std::size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return nullptr;
  if (const auto* callers = detail::current_scratch_allocator) return (*callers)(bytes, stream);
  cudaMemPool_t pool = own_pool();
  if (pool == nullptr) return allocate_from_cache(bytes, stream);
  void* memory = nullptr;
  if (const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool, stream)) {
    check(status, "allocating " + detail::size_text(static_cast<double>(bytes)));
  }
  return owned(memory, [stream](void* used) { cudaFreeAsync(used, stream); });
}

}  // namespace onefold::cuda
