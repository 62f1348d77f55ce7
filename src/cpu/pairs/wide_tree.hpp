// A k-d tree in up to eight dimensions that each row walks by itself. A node has eight children, which are
// three levels of the binary tree, so that one vector measures the way to all of them.
#pragma once

#include <memory>
#include <vector>

#include "cpu/isa.hpp"
#include "pairs/sinks.hpp"
#include "pairs/steps.hpp"

namespace onefold::cpu {

// Over the leaves of a PointTree of one frame. Node n of level h holds the leaves [n 8^h, (n + 1) 8^h), and
// the children of one node are a family.
struct WideTree {
  static constexpr int kMostAxes = 8;
  static constexpr int kLogFan = 3;
  static constexpr int kFan = 1 << kLogFan;

  int axes = 0;
  int top = 0;  // the level that is one family
  std::int64_t first_family[10] = {};
  const double* bounds = nullptr;        // [family][axis][low, high][child]
  const std::uint8_t* copies = nullptr;  // a bit for each child whose points are all equal, and so in order

  ONEFOLD_INLINE std::int64_t offset_of(int level, std::int64_t family) const {
    return (first_family[level] + family) * axes * 2 * kFan;
  }
};

struct HeldWideTree {
  WideTree tree;
  std::shared_ptr<void> memory;
};

// Whether a distance bounds the gaps between places, in that many dimensions.
bool has_wide_tree(const detail::MetricPlan& metric, int dimensions);

// The indices of one frame's rows, in the order of a k-d tree's leaves. For more than kAxes dimensions, where
// a PointTree does not sort itself.
std::vector<std::uint32_t> tree_order(const detail::ChosenRows& selection, detail::Preparation preparation,
                                      int threads);

// The points are sorted, or were taken in tree_order().
HeldWideTree widen(const detail::PointTree& points, int threads);

// As Space, for any number of axes and in the metric's own norm: where a pair's distance is at most r, the
// norm of the gaps between its places is at most reach(r).
struct GapBound {
  enum class Norm : std::uint8_t { squares, sum, greatest };

  Norm norm;
  bool squares_radius;
  double factor;

  GapBound(const detail::MetricPlan& metric, const detail::Space& space);

  ONEFOLD_INLINE double reach(double radius) const {
    return ((squares_radius ? radius * radius : radius) * factor) + 0x1p-900;
  }
};

struct Walks {
  detail::PairTasks tasks;
  WideTree columns;
  GapBound bound;
};

// The sink is a HitSink, or a NearestSink with one heap for each row.
template <class Sink>
void walk_rows(const Walks& walks, const Sink& sink, int threads, const detail::Share& report);

template <Isa kIsa, class Sink>
void walk_leaf(const Walks& walks, std::int64_t leaf, const Sink& sink);

}  // namespace onefold::cpu
