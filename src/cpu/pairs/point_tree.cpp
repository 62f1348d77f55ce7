// Builds a PointTree: each node is split at its widest axis, level by level.
#include <algorithm>

#include "base/host_memory.hpp"
#include "cpu/pairs/backend.hpp"
#include "cpu/pairs/stored.hpp"
#include "cpu/stop_pacer.hpp"
#include "cpu/threads.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskPoints = 1 << 13;

struct Item {
  Place place;
  uint32_t index;
};

// Calls `work(k)` for each k in [0, count), where each is `points` points' work.
template <class Work>
void in_batches(int64_t count, int64_t points, int threads, Work work) {
  const int64_t batch = divide_up(kTaskPoints, points);
  parallel_for(divide_up(count, batch), threads, [&](int /*worker*/, int64_t task) {
    for (int64_t k = task * batch; k < std::min((task + 1) * batch, count); ++k) work(k);
  });
}

void split_level(const PointTree& tree, int level, Item* items, int threads) {
  const int64_t size = int64_t{kLeaf} << level;
  const int64_t nodes = tree.nodes_at(level);
  in_batches(tree.frames * nodes, size, threads, [&](int64_t k) {
    const int64_t start = k % nodes * size;
    const std::span held(items + (k / nodes * tree.count) + start, std::min(size, tree.count - start));
    Bounds bounds = Bounds::none();
    for (int64_t first = 0; first < std::ssize(held); first += kTaskPoints) {
      if (first > 0) poll_stop();
      for (const Item& item : held.subspan(first, std::min(kTaskPoints, std::ssize(held) - first)))
        bounds.merge(Bounds::of(item.place, item.index));
    }
    tree.node(k / nodes, level, k % nodes) = bounds;
    if (level == 0 || std::ssize(held) <= size / 2) return;
    const int axis = bounds.widest_axis();
    const auto split = [&](auto key) { std::ranges::nth_element(held, held.begin() + (size / 2), {}, key); };
    // Copies of one point go by index, which is how their ties are broken.
    if (bounds.half_width(axis) == 0)
      return sort_with_polls(std::ssize(held), [](const Item& item) { return item.index; }, split);
    sort_with_polls(std::ssize(held), [axis](const Item& item) { return item.place.at[axis]; }, split);
  });
}

}  // namespace

void arrange_tree(const ChosenRows& selection, const Space& space, const PointTree& tree, int threads) {
  const int64_t total = tree.frames * tree.count;
  const auto memory = allocate_on_host(tree.sorted() ? static_cast<double>(total) * sizeof(Item) : 0,
                                       "pairs: sorting the points");
  map_pages(tree.points, sizeof(double), threads);
  auto* const items = static_cast<Item*>(memory.get());
  if (tree.sorted()) {
    in_batches(total, 1, threads, [&](int64_t k) {
      const uint32_t index = selection.index(k % tree.count);
      items[k] = {space.place_of(selection.frames[k / tree.count], index), index};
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
      Item item{{}, kNoIndex};
      if (k < tree.count)
        item = tree.sorted() ? items[(frame * tree.count) + k] : Item{{}, selection.index(k)};
      tree.put((leaf << kLogLeaf) + lane, rows, item.index, space.preparation, item.place);
    }
  });
}

}  // namespace onefold::cpu
