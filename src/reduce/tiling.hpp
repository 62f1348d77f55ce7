// How a block's threads are laid over lines, so that they read memory in its order, and how they find their
// elements without dividing.
#pragma once

#include "reduce/lines.hpp"

namespace onefold::detail {

inline constexpr int kTileThreads = 256;

// Divides numbers below 2^31 by a multiplication.
class Divisor {
 public:
  Divisor() = default;  // by 1

  // `value` is from 1 to 2^31.
  explicit Divisor(int64_t value);

  ONEFOLD_INLINE uint32_t quotient(uint32_t dividend) const {
    return static_cast<uint32_t>((uint64_t{dividend} * multiplier_) >> shift_);
  }

 private:
  uint32_t multiplier_ = 1;
  uint32_t shift_ = 0;
};

// A LoopNest as a sum with no remainders: step i lies at the sum of (i / steps in a turn of the loop) * jump.
struct Walk {
  static constexpr int kMostLevels = 6;

  struct Level {
    Divisor turns;
    Offsets jump;
  };

  int depth = 1;
  Level levels[kMostLevels];

  // One loop may have any length.
  static bool takes(const LoopNest& nest);

  // A step is `width` of the innermost loop's, whose length that divides.
  static Walk of(const LoopNest& nest, int width = 1);

  ONEFOLD_INLINE Offsets at(uint32_t step, Offsets from) const {
    from = from.moved(step, levels[0].jump);
    ONEFOLD_ROLLED
    for (int level = 1; level < depth; ++level)
      from = from.moved(levels[level].turns.quotient(step), levels[level].jump);
    return from;
  }
};

// A block takes one piece of one tile, which is `side` lines. Its threads are numbered by line within `width`
// neighbouring lines first, then by rank in the line's team, and then by the remaining lines.
struct Tiling {
  int width = 1;
  int team = 1;
  int side = kTileThreads;
  int pieces = 1;
  int shuffled = 0;  // threads that are fewer than this apart merge within their warp
  Divisor by_width;
  Divisor by_team;
  Divisor by_tiles;  // where there are pieces
  int64_t tiles = 0;
  int64_t piece_steps = 0;

  struct Seat {
    int slot;  // the line, in the tile; a thread that is left over has `side` or more
    int rank;
  };

  static Tiling of(int64_t lines, int width, int team);

  ONEFOLD_INLINE Seat seat_of(int thread) const {
    const auto row = static_cast<int>(by_width.quotient(thread));
    const auto group = static_cast<int>(by_team.quotient(row));
    return {thread - ((row - group) * width), row - (group * team)};
  }
};

// Whether lines can be read in vectors of 16 bytes.
enum class Vectors : uint8_t {
  none,
  // Every innermost loop is whole vectors. A second operand has the same type and lies likewise, or is the
  // same all along that loop; a mask lies likewise.
  aligned,
  // Each line is one long, unmasked stretch, with a few elements at its ends that are no whole vector.
  peeled,
};

Vectors vectors_of(const Lines& lines);

// What a kernel is like.
struct TileCosts {
  int step_elements;  // of one load
  int batch_steps;    // that a thread has in flight
  int merge_batches;  // a team's merge and finish cost about as much as so many batches
  int resident_blocks;
};

// A piece has at most 2^30 elements.
Tiling plan_tiles(const Lines& lines, const TileCosts& costs);

}  // namespace onefold::detail
