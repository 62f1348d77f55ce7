// Some neighbouring states. Of their words, only those that one of them has used take memory: an outlier
// costs its own tile a few words, and no other.
#pragma once

#include <span>
#include <vector>

#include "states/state_kind.hpp"

namespace onefold::detail {

class StateTile {
 public:
  static constexpr int kMostStates = 256;

  // One state's words. Naming one that is not held makes room for it, which moves the others.
  struct Words {
    StateTile& tile;
    int state;
    int first = 0;

    ONEFOLD_HOST_INLINE int64_t& operator[](int64_t k) const {
      return *tile.run(state, first + static_cast<int>(k), 1);
    }
    ONEFOLD_HOST_INLINE Words operator+(int64_t k) const {
      return {tile, state, first + static_cast<int>(k)};
    }
    ONEFOLD_HOST_INLINE friend int64_t* run_of(Words words, int first, int count) {
      return words.tile.run(words.state, words.first + first, count);
    }
  };

  bool is_empty() const { return held_.empty(); }
  int states() const { return states_; }

  // Before any word is named, and again when there are more states.
  void prepare(int states, int words);

  // Words [first, first + count) of a state, side by side.
  ONEFOLD_HOST_INLINE int64_t* run(int state, int first, int count) {
    const int slot = slots_[first];
    if (count == 1 ? slot < 0 : slots_[first + count - 1] - slot != count - 1) [[unlikely]]
      return hold_run(state, first, count);
    return &words_[(state * width_) + slot];
  }

  // Most states lie in four cache lines or fewer. The tile may be empty.
  ONEFOLD_HOST_INLINE void prefetch(int state) const {
    const int64_t* first = row(state);
    for (int k = 0; k < 4; ++k) __builtin_prefetch(first + (k * width_ / 3), 1);
  }

  // The numbers of the words that are held, in order, and a state's values of them.
  std::span<const int16_t> held() const { return held_; }
  const int64_t* row(int state) const { return words_.data() + (state * width_); }
  int64_t* row(int state) { return words_.data() + (state * width_); }

  // Where a word is in a row; negative if it is not held.
  int slot_of(int word) const { return is_empty() ? kAbsent : slots_[word]; }

  // `words` are in order.
  void hold(std::span<const int16_t> words);

  // Where a word from `first` on is outside [-limit, limit) in some state, leaves the low 32 bits of it in
  // all, as a signed number, and adds the rest to the next word. Unlike unsigned digits, these do not fill
  // every word above a negative sum.
  void carry(int first, int64_t limit);

 private:
  static constexpr int16_t kAbsent = -16384;  // so that no run that ends in one seems whole

  int64_t* hold_run(int state, int first, int count);

  int states_ = 0;
  int width_ = 0;               // not of a word's type, so that it need not be read again after each addition
  std::vector<int16_t> slots_;  // for each word
  std::vector<int16_t> held_;
  std::vector<int64_t> words_;  // [state][slot]
};

}  // namespace onefold::detail
