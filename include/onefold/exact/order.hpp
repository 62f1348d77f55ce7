// The order behind min and max. Elements become integer keys, so -0 is below +0 on every device.
#pragma once

#include "onefold/exact/float.hpp"

namespace onefold::detail {

template <class T>
using KeyOf = std::conditional_t<Floating<T>, std::make_signed_t<BitsOf<T>>, Widened<T>>;

// Between a float's bits and its key, either way. `Keys` is Key or a vector of them.
template <class Key, class Keys>
ONEFOLD_INLINE Keys flip_negative(Keys bits) {
  constexpr auto kMagnitude = static_cast<Key>(static_cast<BitsOf<Key>>(-1) >> 1);
  return static_cast<Keys>(bits ^ ((bits >> (8 * sizeof(Key) - 1)) & kMagnitude));
}

// A NaN's key lies beyond the key of one of the infinities.
template <class T>
ONEFOLD_INLINE KeyOf<T> key_of(T value) {
  if constexpr (Floating<T>) {
    return flip_negative<KeyOf<T>>(bit_cast<KeyOf<T>>(value));
  } else {
    return value;
  }
}

template <class T>
ONEFOLD_INLINE bool spans_nan(KeyOf<T> least, KeyOf<T> greatest) {
  if constexpr (Floating<T>) {
    constexpr auto kInfinity = static_cast<KeyOf<T>>(FloatLayout<T>::kInfinity);
    return greatest > kInfinity || least < ~kInfinity;
  } else {
    return false;
  }
}

// A rank is a key as an int64, in the same order.
template <class Key>
ONEFOLD_INLINE int64_t rank_of_key(Key key) {
  if constexpr (std::is_same_v<Key, uint64_t>) {
    return static_cast<int64_t>(key) ^ INT64_MIN;
  } else {
    return key;
  }
}

ONEFOLD_HD inline int64_t rank_of_bits(DType type, uint64_t bits) {
  const int unused = 64 - (8 * size_of(type));
  const int64_t extended = static_cast<int64_t>(bits << unused) >> unused;
  if (is_float(type)) return extended < 0 ? extended ^ (INT64_MAX >> unused) : extended;
  if (is_signed_integer(type)) return extended;
  return type == DType::uint64 ? rank_of_key(bits) : static_cast<int64_t>(bits);
}

ONEFOLD_HD inline uint64_t bits_of_rank(DType type, int64_t rank) {
  // Each of the mappings above is its own inverse.
  const uint64_t mask = UINT64_MAX >> (64 - (8 * size_of(type)));
  return static_cast<uint64_t>(rank_of_bits(type, static_cast<uint64_t>(rank) & mask)) & mask;
}

// The highest score so far, and the first place where it was seen.
struct Best {
  static constexpr int64_t kNowhere = INT64_MAX;

  int64_t score;
  int64_t place;

  ONEFOLD_INLINE static constexpr Best none() { return {INT64_MIN, kNowhere}; }
  ONEFOLD_INLINE bool found() const { return place != kNowhere; }

  ONEFOLD_INLINE bool loses_to(const Best& other) const {
    return other.score > score || (other.score == score && other.place < place);
  }

  ONEFOLD_INLINE void offer(const Best& other) {
    if (loses_to(other)) *this = other;
  }
};

// The three searches. Each looks for a highest score: ~rank, rank, and 0 for any NaN.
enum Search : uint8_t { kLeast, kGreatest, kFirstNan, kSearchCount };

template <class T>
ONEFOLD_INLINE bool has_score(T value, int search, int64_t score) {
  if (search == kFirstNan) return spans_nan<T>(key_of(value), key_of(value));
  return rank_of_key(key_of(value)) == (search == kLeast ? ~score : score);
}

// NaNs stay out of the least and the greatest, so one state answers with and without `skip_nan`.
struct Extremes {
  Best best[kSearchCount];

  ONEFOLD_INLINE static constexpr Extremes none() { return {{Best::none(), Best::none(), Best::none()}}; }

  // The keys of a run of elements with no NaN among them.
  template <class Key>
  ONEFOLD_INLINE void offer_range(Key least, Key greatest, int64_t place) {
    best[kLeast].offer({~rank_of_key(least), place});
    best[kGreatest].offer({rank_of_key(greatest), place});
  }

  template <class T>
  ONEFOLD_INLINE void offer(T value, int64_t place) {
    const KeyOf<T> key = key_of(value);
    if (spans_nan<T>(key, key)) {
      best[kFirstNan].offer({0, place});
    } else {
      offer_range(key, key, place);
    }
  }
};

}  // namespace onefold::detail
