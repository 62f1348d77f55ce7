#include "cpu/pairs/wide_tree.hpp"

#include <algorithm>
#include <span>

#include "base/host_memory.hpp"
#include "base/paths.hpp"
#include "cpu/pairs/batches.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int kFan = WideTree::kFan;

bool are_equal(const PointTree& tree, int64_t first, int64_t second) {
  const Point<double> a = tree.points.point<double>(first);
  const Point<double> b = tree.points.point<double>(second);
  for (int k = 0; k < a.size(); ++k) {
    if (a[k] != b[k]) return false;
  }
  return true;
}

// Fills in one family from the level below it.
class FamilyBuilder {
 public:
  FamilyBuilder(const PointTree& points, const WideTree& tree, double* bounds, uint8_t* copies)
      : points_(points), tree_(tree), bounds_(bounds), copies_(copies) {}

  void build(int level, int64_t family) const {
    const int64_t nodes = points_.nodes_at(level * WideTree::kLogFan);
    uint8_t copies = 0;
    for (int child = 0; child < kFan; ++child) {
      // An absent child repeats the last, which leaves the parent's bounds as they are.
      const int64_t node = lesser((family * kFan) + child, nodes - 1);
      for (int k = 0; k < tree_.axes; ++k) {
        double* const low = bounds_ + tree_.offset_of(level, family) + (2 * k * kFan) + child;
        const auto ends = std::ranges::minmax(values_under(level, node, k));
        low[0] = ends.min;
        low[kFan] = ends.max;
      }
      copies |= holds_copies(level, node) ? 1 << child : 0;
    }
    copies_[tree_.first_family[level] + family] = copies;
  }

 private:
  int64_t points_in(int64_t leaf) const { return lesser<int64_t>(kLeaf, points_.count - (leaf * kLeaf)); }

  std::span<const double> values_under(int level, int64_t node, int axis) const {
    if (level > 0) return {bounds_ + tree_.offset_of(level - 1, node) + (2 * axis * kFan), size_t{2} * kFan};
    const Packed& places = points_.sorted() ? points_.places : points_.points;
    return {places.at<double>(node * kLeaf) + (axis * kLeaf), static_cast<size_t>(points_in(node))};
  }

  // In a box, equal places need not be equal points.
  bool holds_copies(int level, int64_t node) const {
    if (level > 0 && copies_[tree_.first_family[level - 1] + node] != UINT8_MAX) return false;
    const int64_t size = int64_t{kLeaf} << (level * WideTree::kLogFan);
    const int64_t step = level == 0 ? 1 : size / kFan;
    for (int64_t other = (node * size) + step; other < lesser((node + 1) * size, points_.count);
         other += step) {
      if (!are_equal(points_, node * size, other)) return false;
    }
    return true;
  }

  const PointTree& points_;
  const WideTree& tree_;
  double* bounds_;
  uint8_t* copies_;
};

}  // namespace

bool has_wide_tree(const MetricPlan& metric, int dimensions) {
  const Space space = space_of(metric, lesser(dimensions, kAxes), 0);
  return space.searchable && dimensions <= (space.periodic ? kAxes : WideTree::kMostAxes);
}

HeldWideTree widen(const PointTree& points, int threads) {
  WideTree tree{points.points.dimensions, greater(points.height - 1, 0) / WideTree::kLogFan};
  const auto families_at = [&](int level) { return points.nodes_at((level + 1) * WideTree::kLogFan); };
  for (int level = 0; level <= tree.top; ++level)
    tree.first_family[level + 1] = tree.first_family[level] + families_at(level);
  const int64_t doubles = tree.offset_of(tree.top + 1, 0);
  const auto memory = allocate_on_host(static_cast<double>((8 * doubles) + tree.first_family[tree.top + 1]),
                                       "pairs: a tree of the points");
  auto* const bounds = static_cast<double*>(memory.get());
  auto* const copies = reinterpret_cast<uint8_t*>(bounds + doubles);
  tree.bounds = bounds;
  tree.copies = copies;
  const FamilyBuilder builder(points, tree, bounds, copies);
  for (int level = 0; level <= tree.top; ++level)
    in_batches(families_at(level), kFan * kLeaf, threads,
               [&](int64_t family) { builder.build(level, family); });
  return {tree, memory};
}

GapBound::GapBound(const MetricPlan& metric, const Space& space) {
  const FormulaId formula = metric.formula;
  const double p = formula == FormulaId::minkowski ? metric.in_double.p : 2;
  norm = formula == FormulaId::cityblock || p < 1   ? Norm::sum
         : formula == FormulaId::chebyshev || p > 2 ? Norm::greatest
                                                    : Norm::squares;
  squares_radius = norm == Norm::squares && formula != FormulaId::squared;
  // The margin is far above the relative rounding of a distance and of a gap.
  factor = space.periodic ? space.factor
                          : (1 + 0x1p-20) / (formula == FormulaId::squared ? metric.in_double.factor : 1);
}

template <class Sink>
void walk_rows(const Walks& walks, const Sink& sink, int threads, const Share& report) {
  note(watched_paths(), Path::tree);
  const StepSizes sizes{16 * int64_t{threads}, 2 * int64_t{threads}};
  in_steps(walks.tasks.rows.leaves, sizes, report, [&](TaskRange range) {
    // Neighbouring leaves meet the same columns, which are then in the cache.
    const int64_t batch = lesser<int64_t>(divide_up<int64_t>(range.end - range.first, 16 * threads), 32);
    parallel_for(divide_up(range.end - range.first, batch), threads, [&](int /*worker*/, int64_t task) {
      const int64_t first = range.first + (task * batch);
      for (int64_t leaf = first; leaf < lesser(first + batch, range.end); ++leaf)
        dispatch([&]<Isa kIsa>() { walk_leaf<kIsa>(walks, leaf, sink); });
    });
  });
}

template void walk_rows(const Walks&, const HitSink&, int, const Share&);
template void walk_rows(const Walks&, const NearestSink&, int, const Share&);

}  // namespace onefold::cpu
