// Builds a PointTree: each node is split at its widest axis, level by level.
#include <algorithm>
#include <bit>

#include "base/host_memory.hpp"
#include "base/stop_pacer.hpp"
#include "cpu/pairs/backend.hpp"
#include "cpu/pairs/batches.hpp"
#include "cpu/pairs/stored.hpp"
#include "cpu/pairs/wide_tree.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

template <int kWidth>
struct Item {
  double at[kWidth];
  uint32_t index;
};

template <int kWidth>
struct ItemBounds {
  double low[kWidth];
  double high[kWidth];

  explicit ItemBounds(std::span<const Item<kWidth>> items) {
    std::ranges::copy(items.front().at, low);
    std::ranges::copy(items.front().at, high);
    for (int64_t first = 0; first < std::ssize(items); first += kBatchSteps) {
      if (first > 0) poll_stop();
      for (const Item<kWidth>& item :
           items.subspan(first, std::min(kBatchSteps, std::ssize(items) - first))) {
        for (int k = 0; k < kWidth; ++k) {
          low[k] = lesser(low[k], item.at[k]);
          high[k] = greater(high[k], item.at[k]);
        }
      }
    }
  }

  // Halved, so that it cannot overflow.
  double half_width(int axis) const { return (high[axis] / 2) - (low[axis] / 2); }

  int widest_axis() const {
    int axis = 0;
    for (int k = 1; k < kWidth; ++k) axis = half_width(k) > half_width(axis) ? k : axis;
    return axis;
  }
};

// Records the nodes' bounds if the tree has room for them.
template <int kWidth>
void split_level(const PointTree& tree, int level, Item<kWidth>* items, int threads) {
  const int64_t size = int64_t{kLeaf} << level;
  const int64_t nodes = tree.nodes_at(level);
  in_batches(tree.frames * nodes, size, threads, [&](int64_t k) {
    const int64_t start = k % nodes * size;
    const std::span held(items + (k / nodes * tree.count) + start, std::min(size, tree.count - start));
    const ItemBounds<kWidth> bounds(held);
    if (tree.sorted()) {
      const auto& [low, high] = bounds;
      tree.node(k / nodes, level, k % nodes) = {{low[0], low[1], low[2]}, {high[0], high[1], high[2]}};
    }
    if (level == 0 || std::ssize(held) <= size / 2) return;
    const int axis = bounds.widest_axis();
    const auto split = [&](auto key) { std::ranges::nth_element(held, held.begin() + (size / 2), {}, key); };
    // Copies of one point go by index, which is how their ties are broken.
    if (bounds.half_width(axis) == 0)
      return sort_with_polls(std::ssize(held), [](const Item<kWidth>& item) { return item.index; }, split);
    sort_with_polls(std::ssize(held), [axis](const Item<kWidth>& item) { return item.at[axis]; }, split);
  });
}

}  // namespace

void arrange_tree(const ChosenRows& selection, const Space& space, const PointTree& tree, int threads) {
  const int64_t total = tree.frames * tree.count;
  const auto memory = allocate_on_host(tree.sorted() ? static_cast<double>(total) * sizeof(Item<kAxes>) : 0,
                                       "pairs: sorting the points");
  map_pages(tree.points, sizeof(double), threads);
  auto* const items = static_cast<Item<kAxes>*>(memory.get());
  if (tree.sorted()) {
    in_batches(total, 1, threads, [&](int64_t k) {
      const uint32_t index = selection.index(k % tree.count);
      const Place place = space.place_of(selection.frames[k / tree.count], index);
      items[k] = {{place.at[0], place.at[1], place.at[2]}, index};
    });
    for (int level = tree.height; level >= 0; --level) split_level(tree, level, items, threads);
  }
  in_batches(tree.frames * tree.leaves, kLeaf * tree.points.dimensions, threads, [&](int64_t leaf) {
    const int64_t frame = leaf / tree.leaves;
    const Rows rows = selection.frames[frame];
    StopPacer pacer;
    for (int lane = 0; lane < kLeaf; ++lane) {
      pacer.after(rows.dimensions);
      const int64_t k = ((leaf - (frame * tree.leaves)) << kLogLeaf) + lane;
      Item<kAxes> item{{}, kNoIndex};
      if (k < tree.count)
        item = tree.sorted() ? items[(frame * tree.count) + k] : Item<kAxes>{{}, selection.index(k)};
      tree.put((leaf << kLogLeaf) + lane, rows, item.index, space.preparation,
               {{item.at[0], item.at[1], item.at[2]}});
    }
  });
}

void tree_order(const ChosenRows& selection, Preparation preparation, uint32_t* order, int threads) {
  using WideItem = Item<WideTree::kMostAxes>;
  const Rows& rows = selection.frames.rows;
  const auto memory =
      allocate_on_host(static_cast<double>(selection.count) * sizeof(WideItem), "pairs: sorting the points");
  const std::span items(static_cast<WideItem*>(memory.get()), selection.count);
  in_batches(selection.count, 1, threads, [&](int64_t k) {
    items[k] = {{}, selection.index(k)};
    pack_point<double>(rows, items[k].index, preparation, {items[k].at, 1, rows.dimensions, 0}, 0);
  });
  PointTree shape;
  shape.count = selection.count;
  shape.leaves = divide_up<int64_t>(shape.count, kLeaf);
  for (int level = std::bit_width(static_cast<uint64_t>(shape.leaves - 1)); level > 0; --level)
    split_level(shape, level, items.data(), threads);
  std::ranges::transform(items, order, &WideItem::index);
}

}  // namespace onefold::cpu
