#include "cuda/runtime/block_cache.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include "cuda/runtime/runtime.hpp"
#include "cuda/runtime/stream_memory.hpp"
#include "onefold/device_array.hpp"

namespace onefold::cuda {
namespace {

struct Block {
  std::shared_ptr<void> memory;
  std::size_t bytes;
  Event last_use = nullptr;  // null if nothing can still be using it
  StreamId stream = 0;       // that of `last_use`

  bool is_idle() const {
    if (last_use == nullptr || cudaEventQuery(last_use.get()) == cudaSuccess) return true;
    cudaGetLastError();
    return false;
  }
};

class BlockCache {
 public:
  // A block that was last used on the same stream is safe at once; one from another, when its work is done.
  Block take(std::size_t bytes, StreamId stream) {
    std::unique_lock lock(mutex_);
    const auto fit = std::ranges::find_if(kept_, [&](const Block& block) {
      return block.bytes >= bytes && block.bytes / 2 <= bytes && (block.stream == stream || block.is_idle());
    });
    if (fit == kept_.end()) {
      lock.unlock();
      return fresh(bytes);
    }
    Block block = std::move(*fit);
    kept_.erase(fit);
    return block;
  }

  static Block fresh(std::size_t bytes) {
    return {{detail::allocate_on_device(bytes, 1), detail::FreeOnDevice{}}, bytes};
  }

  // Makes no CUDA call.
  void keep(Block block) {
    const std::scoped_lock lock(mutex_);
    kept_.push_front(std::move(block));
  }

  // Frees the oldest. That happens outside the lock, which a graph's destructor may be waiting for.
  void trim() {
    std::list<Block> excess;
    const std::scoped_lock lock(mutex_);
    std::size_t total = 0;
    const auto first = std::ranges::find_if(
        kept_, [&](const Block& block) { return (total += block.bytes) > kKeptScratchBytes; });
    excess.splice(excess.end(), kept_, first, kept_.end());
  }

 private:
  std::mutex mutex_;
  std::list<Block> kept_;  // the newest first
};

// Never destroyed, since a graph may release its blocks after main().
BlockCache& own_cache() {
  static auto* const all = new std::pair<std::mutex, std::map<int, BlockCache>>;
  const int device = current_device();
  const std::scoped_lock lock(all->first);
  return all->second[device];
}

}  // namespace

std::shared_ptr<void> allocate_from_cache(std::size_t bytes, cudaStream_t stream) {
  BlockCache& cache = own_cache();
  if (is_capturing(stream)) {
    const Block block = BlockCache::fresh(bytes);
    std::shared_ptr<void> share(block.memory.get(), [&cache, block](void*) { cache.keep(block); });
    share_with_graph(share, stream);
    return share;
  }
  const StreamId id = id_of(stream);
  Block block = cache.take(bytes, id);
  block.stream = id;
  if (block.last_use == nullptr) block.last_use = make_event(cudaEventDisableTiming);
  return owned(block.memory.get(), [&cache, block, stream](void*) {
    check(cudaEventRecord(block.last_use.get(), stream), "releasing memory");
    cache.keep(block);
    cache.trim();
  });
}

}  // namespace onefold::cuda
