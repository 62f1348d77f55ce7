// What a warp does with the columns that its row meets on a walk.
#pragma once

#include "cuda/pairs/lanes.cuh"
#include "cuda/pairs/partition_point.cuh"
#include "pairs/sinks.hpp"

namespace onefold::cuda {

inline constexpr int kWalkWarps = 8;  // in a block

// A collector holds one row's results, and is called by the whole warp:
//
//   has_work()          false if the row needs no walk
//   radius()            no pair that is farther matters
//   take(wanted, hit)   each lane's column, if it is wanted; true if the radius may have shrunk
//   close()
class HitCollector {
 public:
  static constexpr bool kNearFirst = false;
  using Output = HitSink;

  __device__ HitCollector(const HitSink& sink, uint32_t index)
      : sink_(sink),
        row_(sink.open({}, 0, index)),
        start_(sink.starts != nullptr ? sink.starts[row_.number] : 0) {}

  __device__ bool has_work() const {
    return sink_.starts == nullptr || sink_.starts[row_.number + 1] > start_;
  }
  __device__ double radius() const { return sink_.within; }

  __device__ bool take(bool wanted, const Candidate& hit) {
    const uint32_t lanes = __ballot_sync(kAllLanes, wanted);
    if (wanted && sink_.starts != nullptr) sink_.split.put(start_ + row_.count + lanes_below(lanes), hit);
    row_.count += __popc(lanes);
    return false;
  }

  __device__ void close() const {
    if (lane_id() == 0) sink_.close(row_);
  }

 private:
  const HitSink& sink_;
  HitSink::Row row_;
  int64_t start_;
};

struct NearestLists {
  NearestOutput out;
  int k;
  Candidate* lists;  // k for each warp of the launch, or null if they are in shared memory
};

// Keeps the nearest so far in order, and merges a leaf's into them.
class NearestCollector {
 public:
  static constexpr bool kNearFirst = true;
  using Output = NearestLists;

  __device__ NearestCollector(const NearestLists& lists, uint32_t index)
      : lists_(lists),
        index_(index),
        list_(lists.lists != nullptr ? lists.lists + (warp_in_grid() * lists.k)
                                     : dynamic_shared<Candidate>() + (warp_id() * lists.k)) {}

  __device__ bool has_work() const { return true; }
  __device__ double radius() const { return farthest_.distance(); }
  __device__ bool wants(const Candidate& hit) const { return hit.before(farthest_); }

  __device__ bool take(bool wanted, const Candidate& hit) {
    __shared__ Candidate all_offered[kWalkWarps][kWarp];
    __shared__ int all_places[kWalkWarps][kWarp];
    Candidate* const offered = all_offered[warp_id()];
    int* const places = all_places[warp_id()];  // in the list as it is, of the offered in order

    wanted = wanted && wants(hit);
    const uint32_t lanes = __ballot_sync(kAllLanes, wanted);
    if (lanes == 0) return false;
    const int count = __popc(lanes);
    if (wanted) offered[lanes_below(lanes)] = hit;
    __syncwarp();
    int rank = 0;
    for (int n = 0; n < count; ++n) rank += offered[n].before(hit) ? 1 : 0;
    const int place = partition_point(size_, [&](int n) { return list_[n].before(hit); });
    if (wanted) places[rank] = place;
    __syncwarp();

    // From the end, so that none is overwritten before it has moved.
    for (int end = size_; end > places[0]; end -= kWarp) {
      const int slot = greater(end - 1 - lane_id(), 0);
      const Candidate held = list_[slot];
      const int shift = partition_point(count, [&](int n) { return places[n] <= slot; });
      __syncwarp();
      if (lane_id() < end && shift > 0 && slot + shift < lists_.k) list_[slot + shift] = held;
    }
    __syncwarp();
    if (wanted && place + rank < lists_.k) list_[place + rank] = hit;
    __syncwarp();
    size_ = lesser(size_ + count, lists_.k);
    if (size_ == lists_.k) farthest_ = list_[size_ - 1];
    return true;
  }

  __device__ void close() const {
    for (int slot = lane_id(); slot < size_; slot += kWarp)
      lists_.out.put(index_, lists_.k, slot, list_[slot].index, list_[slot].distance());
    __syncwarp();
  }

 private:
  const NearestLists& lists_;
  uint32_t index_;
  Candidate* list_;
  int size_ = 0;
  Candidate farthest_{UINT64_MAX, kNoIndex};
};

}  // namespace onefold::cuda
