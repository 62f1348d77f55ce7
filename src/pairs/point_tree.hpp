// Points as the pair summaries read them: in float64, in leaves of 32, and perhaps sorted into a k-d tree.
#pragma once

#include "pairs/packing.hpp"

namespace onefold::detail {

inline constexpr int kLogLeaf = 5;
inline constexpr int kLeaf = 1 << kLogLeaf;
inline constexpr int kAxes = 3;
inline constexpr uint32_t kNoIndex = UINT32_MAX;  // of padding

// Inputs of one shape, `stride` elements apart. Points pair only within a frame.
struct Frames {
  Rows rows;
  int64_t count = 1;
  int64_t stride = 0;

  ONEFOLD_INLINE Rows operator[](int64_t frame) const {
    Rows moved = rows;
    moved.data = static_cast<const char*>(rows.data) + (frame * stride * size_of(rows.type));
    return moved;
  }
};

struct Space;

// `count` rows of each frame, in increasing order: those in `list`, or without one those from `first` on.
struct ChosenRows {
  Frames frames;
  int64_t first = 0;
  int64_t count = 0;
  const uint32_t* list = nullptr;
  const Space* spaces = nullptr;  // on a GPU, where each frame has a box of its own

  ONEFOLD_INLINE uint32_t index(int64_t k) const {
    return list != nullptr ? list[k] : static_cast<uint32_t>(first + k);
  }
};

// A point's coordinates in the tree; see Space.
struct Place {
  double at[kAxes];
};

struct Bounds {
  double low[kAxes];
  double high[kAxes];

  ONEFOLD_INLINE static Bounds none() {
    const double far = infinity<double>();
    return {{far, far, far}, {-far, -far, -far}};
  }

  ONEFOLD_INLINE static Bounds of(const Place& place) {
    const auto& at = place.at;
    return {{at[0], at[1], at[2]}, {at[0], at[1], at[2]}};
  }

  ONEFOLD_INLINE void merge(const Bounds& other) {
    for (int k = 0; k < kAxes; ++k) {
      low[k] = lesser(low[k], other.low[k]);
      high[k] = greater(high[k], other.high[k]);
    }
  }
};

// A position is a point's number here, through all frames; an index is its row in the input. Node n of level
// h holds the leaves [n 2^h, (n + 1) 2^h) of its frame, so the tree needs no pointers.
struct PointTree {
  int64_t frames = 1;
  int64_t count = 0;   // in a frame
  int64_t leaves = 0;  // likewise
  int height = 0;      // the root's level
  Packed points;
  uint32_t* indices = nullptr;

  // Null unless it is sorted.
  Packed places;
  Bounds* nodes = nullptr;

  ONEFOLD_INLINE bool sorted() const { return nodes != nullptr; }
  ONEFOLD_INLINE int64_t positions() const { return (frames * leaves) << kLogLeaf; }
  ONEFOLD_INLINE int64_t nodes_at(int level) const { return ((leaves - 1) >> level) + 1; }

  ONEFOLD_INLINE int64_t first_position(int64_t frame, int64_t leaf) const {
    return ((frame * leaves) + leaf) << kLogLeaf;
  }

  // Each frame's nodes lie as in a binary heap, with the root at 1.
  ONEFOLD_INLINE Bounds& node(int64_t frame, int level, int64_t number) const {
    return nodes[(frame << (height + 1)) + (int64_t{1} << (height - level)) + number];
  }

  ONEFOLD_INLINE Place place(int64_t position) const {
    const double* first = places.at<double>(position);
    return {{first[0], first[kLeaf], first[2 * kLeaf]}};
  }

  // Of a point in up to three dimensions. The zeros that fill it up change no Euclidean distance.
  ONEFOLD_INLINE Place coordinates(int64_t position) const {
    const double* first = static_cast<const double*>(points.data) +
                          (((position >> kLogLeaf) * points.dimensions) << kLogLeaf) +
                          (position & (kLeaf - 1));
    return {
        {first[0], points.dimensions > 1 ? first[kLeaf] : 0, points.dimensions > 2 ? first[2 * kLeaf] : 0}};
  }

  // Stores row `index` of `rows`, or padding for kNoIndex.
  ONEFOLD_HD void put(int64_t position, const Rows& rows, uint32_t index, Preparation preparation,
                      const Place& place) const {
    indices[position] = index;
    pack_point<double>(rows, index == kNoIndex ? rows.count : index, preparation, points, position);
    if (!sorted()) return;
    for (int k = 0; k < kAxes; ++k) places.at<double>(position)[k * kLeaf] = place.at[k];
  }
};

}  // namespace onefold::detail
