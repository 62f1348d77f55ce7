// Any reduction of a strided array, as lines: one for each result. Plain data, which a kernel takes whole.
#pragma once

#include "onefold/exact/any_element.hpp"

namespace onefold::detail {

// Counted in elements of each array. Groups are one line with no place of its own for a result, so for them
// `result` is the place of the key that names it.
struct Offsets {
  int64_t input = 0;
  int64_t second = 0;
  int64_t mask = 0;
  int64_t result = 0;

  ONEFOLD_INLINE Offsets moved(int64_t steps, const Offsets& stride) const {
    return {input + (steps * stride.input), second + (steps * stride.second), mask + (steps * stride.mask),
            result + (steps * stride.result)};
  }

  friend bool operator==(const Offsets&, const Offsets&) = default;
};

// Nested loops, the fastest first. There is always at least one.
struct LoopNest {
  static constexpr int kMostLoops = 32;

  struct Loop {
    int64_t length = 1;
    Offsets stride;
  };

  int depth = 1;
  Loop loops[kMostLoops];

  // Where step `k` is, when step 0 is at `from`.
  ONEFOLD_INLINE Offsets at(int64_t k, Offsets from) const {
    ONEFOLD_ROLLED
    for (int loop = 0; loop < depth - 1; ++loop) {
      from = from.moved(k % loops[loop].length, loops[loop].stride);
      k /= loops[loop].length;
    }
    return from.moved(k, loops[depth - 1].stride);
  }
};

// Steps [first, end) of the reduced walk. A step's number is the index that argmin and argmax report.
struct Line {
  Offsets start;
  int64_t first = 0;
  int64_t end = 0;

  ONEFOLD_INLINE int64_t length() const { return end - first; }

  ONEFOLD_INLINE Line piece(int64_t number, int64_t size) const {
    const int64_t from = first + lesser(number * size, length());
    return {start, from, from + lesser(size, end - from)};
  }
};

// The arrays that are walked in step.
enum class Role : uint8_t { input, second, mask, key };

ONEFOLD_INLINE int64_t offset_of(Role role, const Offsets& at) {
  return role == Role::input
             ? at.input
             : (role == Role::second ? at.second : (role == Role::mask ? at.mask : at.result));
}

struct Lines {
  const void* data = nullptr;
  const void* second = nullptr;  // weights, or the other factor
  const uint8_t* mask = nullptr;
  const void* keys = nullptr;  // labels, or values to be binned
  DType type = DType::float64;
  DType second_type = DType::boolean;
  DType key_type = DType::boolean;
  int64_t count = 1;
  int64_t length = 1;  // of each line, or of all segments together
  Offsets origin;

  // Segments cut the one line that the walks describe at `count + 1` bounds.
  const void* bounds = nullptr;
  DType bound_type = DType::int64;
  int64_t bound_stride = 1;

  LoopNest kept;
  LoopNest reduced;

  ONEFOLD_INLINE int64_t bound(int64_t k) const {
    return integer_of(bound_type, load_bits(bound_type, bounds, k * bound_stride));
  }

  ONEFOLD_INLINE Line segment(int64_t k) const { return {{0, 0, 0, k}, bound(k), bound(k + 1)}; }
  ONEFOLD_INLINE Line line(int64_t k) const {
    return bounds != nullptr ? segment(k) : Line{kept.at(k, origin), 0, length};
  }

  ONEFOLD_INLINE const void* data_of(Role role) const {
    return role == Role::input ? data : (role == Role::second ? second : (role == Role::mask ? mask : keys));
  }

  ONEFOLD_INLINE DType type_of(Role role) const {
    return role == Role::input
               ? type
               : (role == Role::second ? second_type : (role == Role::mask ? DType::uint8 : key_type));
  }

  ONEFOLD_INLINE bool admits(Offsets at) const { return mask == nullptr || mask[at.mask] != 0; }

  // Each line is evenly spaced elements, all of which count.
  ONEFOLD_INLINE bool is_regular() const { return reduced.depth == 1 && mask == nullptr; }
  ONEFOLD_INLINE int64_t stride() const { return reduced.loops[0].stride.input; }
};

}  // namespace onefold::detail
