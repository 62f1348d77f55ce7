#include "states/state_tile.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/host_memory.hpp"

namespace onefold::detail {
namespace {

// States come a tile at a time, so the machine is asked for room to spare whenever they have taken half of
// it.
void require_room(size_t bytes) {
  constexpr size_t kSpareBytes = 64 << 20;
  static std::atomic<size_t> taken = 0;
  const size_t before = taken.fetch_add(bytes, std::memory_order_relaxed);
  if (before / (kSpareBytes / 2) != (before + bytes) / (kSpareBytes / 2))
    require_host_memory(kSpareBytes, "holding the states of more lines or groups");
}

}  // namespace

void StateTile::prepare(int states, int words) {
  require_room(sizeof(int64_t) * width_ * (states - states_));
  slots_.resize(words, kAbsent);
  words_.resize(static_cast<size_t>(states) * width_);
  states_ = states;
}

void StateTile::hold(std::span<const int16_t> words) {
  if (std::ranges::includes(held_, words)) return;
  std::vector<int16_t> held;
  held.reserve(held_.size() + words.size());
  std::ranges::set_union(held_, words, std::back_inserter(held));
  const std::ptrdiff_t width = std::ssize(held);
  require_room(sizeof(int64_t) * (width - width_) * states_);
  std::vector<int64_t> wider(width * states_);
  for (int slot = 0; slot < width; ++slot) {
    const int from = std::exchange(slots_[held[slot]], static_cast<int16_t>(slot));
    for (int state = 0; from >= 0 && state < states_; ++state)
      wider[(state * width) + slot] = row(state)[from];
  }
  held_ = std::move(held);
  words_ = std::move(wider);
  width_ = static_cast<int>(width);
}

int64_t* StateTile::hold_run(int state, int first, int count) {
  std::vector<int16_t> words(count);
  std::iota(words.begin(), words.end(), first);
  hold(words);
  return row(state) + slots_[first];
}

void StateTile::carry(int first, int64_t limit) {
  for (int slot = 0; slot < width_; ++slot) {
    const int word = held_[slot];
    bool is_due = false;
    for (int state = 0; word >= first && state < states_; ++state)
      is_due |= row(state)[slot] < -limit || row(state)[slot] >= limit;
    for (int state = 0; is_due && state < states_; ++state) {
      int64_t* digits = run(state, word, 2);
      const int64_t low = static_cast<int32_t>(digits[0]);
      digits[1] += (digits[0] - low) >> 32;
      digits[0] = low;
    }
  }
}

}  // namespace onefold::detail
