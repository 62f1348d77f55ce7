// The chunk pipeline: later chunks are computed and copied while the caller's thread takes the current one.
#pragma once

#include <deque>

#include "base/ranks.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "pairs/chunk_source.hpp"

namespace onefold::detail {

// A stretch of the pairs, not empty, of a job whose data is checked. If `device` is a GPU, it must be current
// during each call.
class PairStream {
 public:
  struct Chunk {
    int64_t first;
    const void* values;
    int64_t count;
  };

  PairStream(const PlannedPairs& pairs, Stretch some, Device device, const Context& context);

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

// Hands such a stretch, or an empty one, to `sink` in order, and calls `progress`, if set, after each chunk.
void stream_pairs(const PlannedPairs& pairs, Stretch some, Device device, const ChunkSink& sink,
                  const Progress& progress, const Context& context);

}  // namespace onefold::detail
