// Any reduction of a strided array, as lines: one for each result. Plain data, which a kernel takes whole.
#pragma once

#include "onefold/exact/any_element.hpp"

namespace onefold::detail {

// Counted in elements of the input, of its companion and of the result.
struct Offsets {
  int64_t input = 0;
  int64_t companion = 0;
  int64_t result = 0;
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
    const auto advance = [&](int loop, int64_t steps) {
      from.input += steps * loops[loop].stride.input;
      from.companion += steps * loops[loop].stride.companion;
      from.result += steps * loops[loop].stride.result;
    };
    ONEFOLD_ROLLED
    for (int loop = 0; loop < depth - 1; ++loop) {
      advance(loop, k % loops[loop].length);
      k /= loops[loop].length;
    }
    advance(depth - 1, k);
    return from;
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

// What the second array, which is walked in step with the input, is for.
enum class Companion : uint8_t { none, mask, operand };

struct Lines {
  const void* data = nullptr;
  DType type = DType::float64;
  Companion role = Companion::none;
  DType companion_type = DType::boolean;
  const void* companion = nullptr;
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

  ONEFOLD_INLINE Line segment(int64_t k) const { return {{0, 0, k}, bound(k), bound(k + 1)}; }
  ONEFOLD_INLINE Line line(int64_t k) const {
    return bounds != nullptr ? segment(k) : Line{kept.at(k, origin), 0, length};
  }

  ONEFOLD_INLINE bool admits(Offsets at) const {
    return role != Companion::mask || static_cast<const uint8_t*>(companion)[at.companion] != 0;
  }

  // Each line is evenly spaced elements, all of which count.
  ONEFOLD_INLINE bool is_regular() const { return reduced.depth == 1 && role != Companion::mask; }
  ONEFOLD_INLINE int64_t stride() const { return reduced.loops[0].stride.input; }
};

}  // namespace onefold::detail
