// For tables too large for shared memory. Atomic additions to one place in global memory run one at a time,
// so a block keeps the keys that it meets first in a few slots of its own; a frequent key is among them.
#pragma once

#include "reduce/plan_lines.hpp"

namespace onefold::cuda {

// In shared memory, and all zero at the start of each round.
struct HotKeys {
  // After this many elements a block hands in its slots, since the frequent keys may change.
  static constexpr int64_t kRound = 1 << 16;

  unsigned long long* tags;  // each slot's key + 1
  unsigned slots;

  // The slot of `key`, or -1 if another key has it.
  __device__ int claim(int64_t key) const {
    const unsigned slot = __umulhi(static_cast<unsigned>(key) * 0x9e3779b1U, slots);
    const auto tag = static_cast<unsigned long long>(key) + 1;
    unsigned long long holder = *static_cast<volatile unsigned long long*>(tags + slot);
    if (holder == 0) holder = atomicCAS(tags + slot, 0, tag);
    return holder == 0 || holder == tag ? static_cast<int>(slot) : -1;
  }

  // -1 for a free slot.
  __device__ int64_t key_in(int slot) const { return static_cast<int64_t>(tags[slot]) - 1; }
};

// Calls `use(part)` with the whole block for each of its rounds of `line`, after zeroing `words` of `shared`.
template <class Use>
__device__ void for_each_round(const detail::Line& line, int64_t* shared, int words, Use use) {
  for (int64_t round = blockIdx.x; round * HotKeys::kRound < line.length(); round += gridDim.x) {
    __syncthreads();
    detail::clear_words(shared, words);
    __syncthreads();
    use(line.piece(round, HotKeys::kRound));
  }
}

}  // namespace onefold::cuda
