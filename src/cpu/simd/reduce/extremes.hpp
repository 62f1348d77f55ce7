// min and max of a run, block by block. Only the winning block is searched for the index.
#pragma once

#include "cpu/simd/vector.hpp"
#include "onefold/exact/order.hpp"

namespace onefold::cpu {
namespace {

template <class T>
class RunExtremes {
 public:
  explicit RunExtremes(const T* run) : run_(run) {}

  void add_block(int64_t first, int count) {
    const T* block = run_ + first;
    Key least = key_of(block[0]);
    Key greatest = least;
    const int whole = count / kStep * kStep;
    if (whole > 0) widen_range(block, whole, least, greatest);
    for (int k = whole; k < count; ++k) {
      least = lesser(least, key_of(block[k]));
      greatest = greater(greatest, key_of(block[k]));
    }
    if constexpr (Floating<T>) {
      if (spans_nan<T>(least, greatest)) return add_block_with_nan(first, count);
    }
    found_.offer_range(least, greatest, first);
  }

  // For a block without NaN whose extremes are known already.
  void add_range(T least, T greatest, int64_t first) {
    found_.offer_range(key_of(least), key_of(greatest), first);
  }

  void finish(int64_t position, bool locate, Extremes& all) const {
    for (int search = 0; search < kSearchCount; ++search) {
      const Best& best = found_.best[search];
      if (!best.found() || !all.best[search].loses_to({best.score, position + best.place})) continue;
      int64_t index = best.place;
      while (locate && !has_score(run_[index], search, best.score)) ++index;
      all.best[search] = {best.score, position + index};
    }
  }

 private:
  using Key = KeyOf<T>;
  using Keys = Vector<Key>;
  static constexpr int kChains = 4;  // a 64-bit comparison and its blend take several cycles
  static constexpr int kStep = kChains * kLanes<Key>;

  ONEFOLD_INLINE static Keys load_keys(const T* from) {
    const auto bits = load<Keys>(from);
    if constexpr (Floating<T>) return flip_negative<Key>(bits);
    if constexpr (std::is_same_v<T, BoolByte>) return lane_min(bits, Keys{} + 1);
    return bits;
  }

  static void widen_range(const T* block, int count, Key& least, Key& greatest) {
    Keys low[kChains];
    Keys high[kChains];
    for (int c = 0; c < kChains; ++c) low[c] = high[c] = Keys{} + least;
    for (int k = 0; k < count; k += kStep) {
      prefetch_ahead<kChains * kVectorBytes>(block + k);
      for (int c = 0; c < kChains; ++c) {
        const Keys keys = load_keys(block + k + (c * kLanes<Key>));
        low[c] = lane_min(low[c], keys);
        high[c] = lane_max(high[c], keys);
      }
    }
    for (int c = 1; c < kChains; ++c) {
      low[0] = lane_min(low[0], low[c]);
      high[0] = lane_max(high[0], high[c]);
    }
    for (int lane = 0; lane < kLanes<Key>; ++lane) {
      least = lesser<Key>(least, low[0][lane]);
      greatest = greater<Key>(greatest, high[0][lane]);
    }
  }

  void add_block_with_nan(int64_t first, int count) {
    constexpr auto kInfinity = static_cast<Key>(FloatLayout<T>::kInfinity);
    Key least = kInfinity;
    Key greatest = ~kInfinity;
    for (int k = 0; k < count; ++k) {
      const Key key = key_of(run_[first + k]);
      const bool nan = is_nan(run_[first + k]);
      least = lesser<Key>(least, nan ? kInfinity : key);
      greatest = greater<Key>(greatest, nan ? ~kInfinity : key);
    }
    found_.best[kFirstNan].offer({0, first});
    if (least <= greatest) found_.offer_range(least, greatest, first);
  }

  const T* run_;
  Extremes found_ = Extremes::none();
};

}  // namespace
}  // namespace onefold::cpu
