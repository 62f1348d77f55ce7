// A k-d tree in up to eight dimensions that each row walks by itself. A node's children are several levels of
// the binary tree, so that one vector, or one warp, measures the way to all of them.
#pragma once

#include <memory>

#include "pairs/tasks.hpp"

namespace onefold::detail {

// Over the leaves of a PointTree of one frame. Node n of level h holds the leaves [n f^h, (n + 1) f^h), where
// f is fan(), and the children of one node are a family.
struct WideTree {
  static constexpr int kMostAxes = 8;

  int axes = 0;
  int log_fan = 0;
  int top = 0;  // the level that is one family
  int64_t first_family[10] = {};
  double* bounds = nullptr;   // [family][axis][low, high][child]
  uint8_t* copies = nullptr;  // [family][child]: whether its points are all equal, and so in order

  // Without its memory.
  static WideTree over(const PointTree& points, int log_fan);

  ONEFOLD_INLINE int fan() const { return 1 << log_fan; }
  ONEFOLD_INLINE int64_t families() const { return first_family[top + 1]; }

  // The last family of a level is filled up.
  ONEFOLD_INLINE int64_t children_at(int level) const {
    return (first_family[level + 1] - first_family[level]) << log_fan;
  }

  ONEFOLD_INLINE double* bounds_of(int level, int64_t family) const {
    return bounds + (((first_family[level] + family) * axes * 2) << log_fan);
  }

  ONEFOLD_INLINE uint8_t& holds_copies(int level, int64_t node) const {
    return copies[(first_family[level] << log_fan) + node];
  }

  // Fills in one of the children at a level, from the level below. An absent one repeats the last, which
  // leaves its parent's bounds as they are.
  ONEFOLD_HD void build(const PointTree& points, int level, int64_t child) const {
    const int64_t node = lesser(child, points.nodes_at(level * log_fan) - 1);
    const int64_t count = level > 0 ? 2 * fan() : lesser<int64_t>(kLeaf, points.count - (node * kLeaf));
    const double* values =
        level > 0 ? bounds_of(level - 1, node) : places_of(points).at<double>(node * kLeaf);
    double* ends = bounds_of(level, child >> log_fan) + (child & (fan() - 1));
    for (int k = 0; k < axes; ++k, values += level > 0 ? count : kLeaf, ends += 2 * fan()) {
      double low = values[0];
      double high = low;
      for (int64_t n = 1; n < count; ++n) {
        low = lesser(low, values[n]);
        high = greater(high, values[n]);
      }
      ends[0] = low;
      ends[fan()] = high;
    }
    holds_copies(level, child) = are_copies(points, level, node) ? 1 : 0;
  }

  // In more than kAxes dimensions a point is its own place.
  ONEFOLD_INLINE static const Packed& places_of(const PointTree& points) {
    return points.sorted() ? points.places : points.points;
  }

 private:
  // In a box, equal places need not be equal points.
  ONEFOLD_HD bool are_copies(const PointTree& points, int level, int64_t node) const {
    for (int child = 0; level > 0 && child < fan(); ++child) {
      if (holds_copies(level - 1, (node << log_fan) + child) == 0) return false;
    }
    const int64_t size = int64_t{kLeaf} << (level * log_fan);
    const int64_t step = level == 0 ? 1 : size >> log_fan;
    const Point<double> first = points.points.point<double>(node * size);
    for (int64_t at = (node * size) + step; at < lesser((node + 1) * size, points.count); at += step) {
      for (int k = 0; k < axes; ++k) {
        if (points.points.point<double>(at)[k] != first[k]) return false;
      }
    }
    return true;
  }
};

struct HeldWideTree {
  WideTree tree;
  std::shared_ptr<void> memory;
};

// Whether a distance bounds the gaps between places, in that many dimensions.
bool has_wide_tree(const MetricPlan& metric, int dimensions);

// As Space, for any number of axes and in the metric's own norm: where a pair's distance is at most r, the
// norm of the gaps between its places is at most reach(r).
struct GapBound {
  enum class Norm : uint8_t { squares, sum, greatest };

  Norm norm;
  bool squares_radius;
  double factor;

  GapBound(const MetricPlan& metric, const Space& space);

  ONEFOLD_INLINE double reach(double radius) const {
    return ((squares_radius ? radius * radius : radius) * factor) + 0x1p-900;
  }

  // Takes one more axis into the norm. `Real` is a double or a vector of them.
  template <class Real>
  ONEFOLD_INLINE Real with(Real total, Real gap) const {
    if (norm == Norm::squares) [[likely]]
      return total + (gap * gap);
    return norm == Norm::sum ? total + gap : greater(total, gap);
  }
};

struct Walks {
  PairTasks tasks;
  WideTree columns;
  GapBound bound;
};

}  // namespace onefold::detail
