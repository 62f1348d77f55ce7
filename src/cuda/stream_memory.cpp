#include "cuda/stream_memory.hpp"

#include <map>
#include <mutex>

#include "base/text.hpp"
#include "cuda/runtime.hpp"

namespace onefold::cuda {
namespace {

// The default pool gives all back at each wait, and mapping it again takes longer than a small job.
constexpr std::uint64_t kKeptBytes = 256 << 20;

cudaMemPool_t own_pool() {
  static auto* const pools = new std::pair<std::mutex, std::map<int, cudaMemPool_t>>;
  const int device = current_device();
  const std::scoped_lock lock(pools->first);
  cudaMemPool_t& pool = pools->second[device];
  if (pool == nullptr) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
    std::uint64_t kept = kKeptBytes;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept), "creating a memory pool");
  }
  return pool;
}

}  // namespace

std::shared_ptr<void> allocate_in_stream(std::size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return nullptr;
  const SetUpScope set_up;
  void* memory = nullptr;
  if (const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, own_pool(), stream)) {
    check(status, "allocating " + detail::size_text(static_cast<double>(bytes)));
  }
  return {memory, [stream](void* used) { cudaFreeAsync(used, stream); }};
}

}  // namespace onefold::cuda
