// What a back end offers the chunk pipeline: a few buffers in host memory that fill in the background.
#pragma once

#include "pairs/plan.hpp"

namespace onefold::detail {

class ChunkSource {
 public:
  // One is computed, one copied and one consumed.
  static constexpr int kSlots = 3;

  ChunkSource() = default;
  ChunkSource(const ChunkSource&) = delete;
  ChunkSource& operator=(const ChunkSource&) = delete;

  // Waits for what was started.
  virtual ~ChunkSource() = default;

  virtual void start(int slot, const PairRun& run) = 0;

  // Waits. The results stay until the slot is started again.
  virtual const void* finish(int slot) = 0;
};

}  // namespace onefold::detail
