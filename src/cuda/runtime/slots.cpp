#include "cuda/runtime/slots.hpp"

#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "cuda/runtime/runtime.hpp"
#include "cuda/runtime/stream_memory.hpp"
#include "onefold/core/query.hpp"
#include "onefold/exact/totals.hpp"

namespace onefold::cuda {
namespace {

constexpr StreamId kNoStream = ~StreamId{0};

// Nothing tells us that a stream is gone, so only this many keep a workspace. Later ones borrow one for
// each call, at the cost of a memset.
constexpr std::size_t kKeptWorkspaces = 256;

// Equal slots cut from slabs that last as long as the process, with a free list for each owner.
class SlotPool {
 public:
  SlotPool(std::size_t slot_bytes, std::size_t slots_in_slab, cudaError_t (*allocate)(void**, std::size_t))
      : slot_bytes_(slot_bytes), slots_in_slab_(slots_in_slab), allocate_(allocate) {}

  std::shared_ptr<void> take(StreamId owner) {
    return {pop(owner), [this, owner](void* slot) {
              const std::scoped_lock lock(mutex_);
              free_[owner].push_back(slot);
            }};
  }

 private:
  void* pop(StreamId owner) {
    const std::scoped_lock lock(mutex_);
    const auto own = free_.find(owner);
    std::vector<void*>& list = own != free_.end() && !own->second.empty() ? own->second : free_[kNoStream];
    if (list.empty()) {
      void* slab = nullptr;
      check(allocate_(&slab, slot_bytes_ * slots_in_slab_), "allocating room for a result");
      for (std::size_t k = 0; k < slots_in_slab_; ++k)
        list.push_back(static_cast<char*>(slab) + (k * slot_bytes_));
    }
    void* slot = list.back();
    list.pop_back();
    return slot;
  }

  std::size_t slot_bytes_;
  std::size_t slots_in_slab_;
  cudaError_t (*allocate_)(void**, std::size_t);
  std::mutex mutex_;
  std::unordered_map<StreamId, std::vector<void*>> free_;
};

struct DevicePools {
  SlotPool results{detail::kResultBytes, 4096, cudaMalloc};
  SlotPool workspaces{Workspace::kBytes, 32, cudaMalloc};
  SlotPool host{sizeof(detail::Totals), 32, cudaMallocHost};
  std::mutex mutex;
  std::unordered_map<StreamId, std::shared_ptr<void>> kept_workspaces;
};

// Never destroyed, since a static DeviceScalar or a graph may release its slot after main().
DevicePools& pools() {
  static auto* const all = new std::pair<std::mutex, std::map<int, DevicePools>>;
  const int device = current_device();
  const std::scoped_lock lock(all->first);
  return all->second[device];
}

// A slot that the graph being captured owns too.
std::shared_ptr<void> graph_slot(SlotPool& pool, cudaStream_t stream) {
  std::shared_ptr<void> slot = pool.take(kNoStream);
  share_with_graph(slot, stream);
  return slot;
}

void clear(void* workspace, cudaStream_t stream) {
  check(cudaMemsetAsync(workspace, 0, Workspace::kZeroedBytes, stream), "clearing a workspace");
}

// Null once too many streams have one.
void* kept_workspace(cudaStream_t stream) {
  DevicePools& device = pools();
  const StreamId id = id_of(stream);
  const std::scoped_lock lock(device.mutex);
  if (const auto kept = device.kept_workspaces.find(id); kept != device.kept_workspaces.end()) {
    return kept->second.get();
  }
  if (device.kept_workspaces.size() >= kKeptWorkspaces) return nullptr;
  std::shared_ptr<void> workspace = device.workspaces.take(kNoStream);
  clear(workspace.get(), stream);  // under the lock, so that no other thread launches on this stream first
  return device.kept_workspaces.emplace(id, std::move(workspace)).first->second.get();
}

}  // namespace

std::shared_ptr<void> result_slot(cudaStream_t stream) {
  return is_capturing(stream) ? graph_slot(pools().results, stream) : pools().results.take(id_of(stream));
}

std::shared_ptr<void> host_slot() { return pools().host.take(kNoStream); }

Workspace::Workspace(cudaStream_t stream) {
  if (is_capturing(stream)) {
    data_ = graph_slot(pools().workspaces, stream).get();
  } else {
    data_ = kept_workspace(stream);
    if (data_ != nullptr) return;
    borrowed_ = allocate_in_stream(kBytes, stream);
    data_ = borrowed_.get();
  }
  clear(data_, stream);
}

}  // namespace onefold::cuda
