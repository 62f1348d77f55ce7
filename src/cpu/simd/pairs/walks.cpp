// Each row of a leaf goes down a WideTree by itself, to the nearest child first.
#include "base/stop_pacer.hpp"
#include "cpu/pairs/leaf_pair.hpp"
#include "cpu/pairs/wide_tree.hpp"
#include "cpu/simd/pairs/row_leaf.hpp"

namespace onefold::cpu {
namespace {

constexpr int kFan = 1 << kLogFan;

template <class Sink>
class LeafWalk {
  using Real = Vector<double>;
  static constexpr int kVectors = kFan / kLanes<double>;

 public:
  LeafWalk(const Walks& walks, int64_t leaf, const Sink& sink)
      : walks_(walks),
        tasks_(walks.tasks),
        sink_(sink),
        measures_(leaf_measures<kThisIsa>(tasks_)),
        leaf_(tasks_, {0, leaf, 0, 0}, 0) {}

  void run() {
    const PointTree& rows = tasks_.rows;
    each_bit(leaf_.real, [&](int row) {
      row_ = row;
      const double* place = WideTree::places_of(rows).at<double>(leaf_.first + row);
      for (int k = 0; k < walks_.columns.axes; ++k) place_[k] = place[k * kLeaf];
      state_ = sink_.open({}, leaf_.first + row, rows.indices[leaf_.first + row]);
      reach_ = walks_.bound.reach(sink_.radius(state_));
      descend(walks_.columns.top, 0);
      sink_.close(state_);
    });
  }

 private:
  // The norm of the gaps to some children of a family.
  ONEFOLD_INLINE Real gaps_to(const double* bounds) const {
    Real total = {};
    for (int k = 0; k < walks_.columns.axes; ++k, bounds += 2 * kFan) {
      total = walks_.bound.with(
          total, tasks_.space.gap<Real>(k, load<Real>(bounds), load<Real>(bounds + kFan), place_[k]));
    }
    return total;
  }

  void descend(int level, int64_t family) {
    const double* bounds = walks_.columns.bounds_of(level, family);
    Real gaps[kVectors];
    uint32_t near = 0;
    for (int v = 0; v < kVectors; ++v) {
      gaps[v] = gaps_to(bounds + (v * kLanes<double>));
      near |= lane_bits(gaps[v] <= reach_) << (v * kLanes<double>);
    }
    const int64_t first = family * kFan;
    near &= (1U << lesser<int64_t>(tasks_.columns.nodes_at(level * kLogFan) - first, kFan)) - 1;
    if constexpr (Sink::kNearFirst) {
      nearest_first(level, family, near, gaps);
    } else {
      const bool later = tasks_.pairing == Pairing::later_position;
      const int64_t own = later ? leaf_.first >> (kLogLeaf + (level * kLogFan)) : 0;
      each_bit(near, [&](int child) {
        if (first + child >= own) level == 0 ? visit(first + child) : descend(level - 1, first + child);
      });
    }
  }

  ONEFOLD_INLINE void nearest_first(int level, int64_t family, uint32_t near, const Real (&gaps)[kVectors]) {
    uint64_t keys[kFan];  // gaps sort as their bits do
    __builtin_memcpy(keys, gaps, sizeof keys);
    while (near != 0) {
      uint64_t least = UINT64_MAX;  // with its child in the last bits, which only makes a gap less
      each_bit(near, [&](int child) { least = lesser<uint64_t>(least, (keys[child] & -kFan) | child); });
      if (bit_cast<double>(least & -kFan) > reach_) return;
      const auto child = static_cast<int>(least % kFan);
      near ^= 1U << child;
      const int64_t node = (family * kFan) + child;
      if (level == 0) {
        visit(node);
      } else if (walks_.columns.holds_copies(level, node) != 0) {
        visit_copies(node << (level * kLogFan), (node + 1) << (level * kLogFan));
      } else {
        descend(level - 1, node);
      }
    }
  }

  // The points of these leaves tie, so the row takes the lowest indices that it may.
  void visit_copies(int64_t first, int64_t end) {
    const PointTree& columns = tasks_.columns;
    end = lesser(end, columns.leaves);
    if (tasks_.pairing == Pairing::later_index) {
      // A leaf has nothing to give if the next one has an index that is no later than the row's.
      const uint32_t index = tasks_.rows.indices[leaf_.first + row_];
      for (int64_t step = int64_t{1} << 30; step > 0; step /= 2)
        first += first + step < end && columns.indices[(first + step) << kLogLeaf] <= index ? step : 0;
    }
    // So many hold k that the row may take, even if the first has none and the row itself is among them.
    for (int64_t leaf = first; leaf < lesser(first + (sink_.k / kLeaf) + 3, end); ++leaf) visit(leaf);
  }

  void visit(int64_t number) {
    pacer_.after(int64_t{kLeaf} * walks_.columns.axes * tasks_.metric.cost);
    const int64_t first = number << kLogLeaf;
    const double radius = sink_.radius(state_);
    (radius <= measures_.near_radius ? measures_.near : measures_.exact)(
        {tasks_, leaf_.first, first, distances_}, 1U << row_);
    uint32_t columns = at_most(distances_[row_], radius) & real_lanes(tasks_.columns, number);
    if (columns == 0) return;
    if (tasks_.pairing != Pairing::all) columns &= leaf_.allowed(row_, first);
    take_all(sink_, state_, columns, tasks_.columns.indices + first, distances_[row_]);
    reach_ = walks_.bound.reach(sink_.radius(state_));
  }

  const Walks& walks_;
  const PairTasks& tasks_;
  const Sink sink_;
  LeafMeasures measures_;
  RowLeaf leaf_;
  StopPacer pacer_;

  // Of the row that is under way.
  int row_ = 0;
  double place_[WideTree::kMostAxes] = {};
  typename Sink::Row state_ = {};
  double reach_ = 0;

  alignas(64) LeafDistances distances_;
};

}  // namespace

template <Isa kIsa, class Sink>
void walk_leaf(const Walks& walks, int64_t leaf, const Sink& sink) {
  LeafWalk<Sink>(walks, leaf, sink).run();
}

template void walk_leaf<kThisIsa>(const Walks&, int64_t, const HitSink&);
template void walk_leaf<kThisIsa>(const Walks&, int64_t, const NearestSink&);

}  // namespace onefold::cpu
