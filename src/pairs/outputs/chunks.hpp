// The chunk pipeline: later chunks are computed and copied while the caller's thread takes the current one.
#pragma once

#include <deque>

#include "dispatch/placed_pairs.hpp"
#include "pairs/chunk_source.hpp"

namespace onefold::detail {

// The pairs [first, end) of a checked plan, which are not none. If `device` is a GPU, it must be current
// during each call.
class PairStream {
 public:
  struct Chunk {
    int64_t first;
    const void* values;
    int64_t count;
  };

  PairStream(const PairJob& job, const PairPlan& plan, Device device, int64_t first, int64_t end);

  // In order, and valid until the next call.
  std::optional<Chunk> next();

 private:
  PlacedPlan placed_;
  int64_t first_;  // of those not started
  int64_t end_;
  int64_t chunk_pairs_;
  std::unique_ptr<ChunkSource> source_;
  std::deque<PairRun> started_;
  int64_t taken_ = 0;
};

// Hands the pairs [first, end) of a checked plan to `sink`, in order, and reports progress after each chunk.
void stream_pairs(const PairJob& job, const PairPlan& plan, Device device, int64_t first, int64_t end,
                  const ChunkSink& sink);

}  // namespace onefold::detail
