// Builds a Cloud: each node is split at its widest axis, level by level.
#include <algorithm>

#include "base/host_memory.hpp"
#include "cpu/pairs.hpp"
#include "cpu/stop_pacer.hpp"
#include "cpu/threads.hpp"
#include "cpu/walker.hpp"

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

void split_level(const Cloud& cloud, int level, Item* items, int threads) {
  const int64_t size = int64_t{kLeaf} << level;
  const int64_t nodes = cloud.nodes_at(level);
  in_batches(cloud.frames * nodes, size, threads, [&](int64_t k) {
    const int64_t start = k % nodes * size;
    const std::span held(items + (k / nodes * cloud.count) + start, std::min(size, cloud.count - start));
    Bounds bounds = Bounds::none();
    for (int64_t first = 0; first < std::ssize(held); first += kTaskPoints) {
      if (first > 0) poll_stop();
      for (const Item& item : held.subspan(first, std::min(kTaskPoints, std::ssize(held) - first)))
        bounds.merge(Bounds::of(item.place, item.index));
    }
    cloud.node(k / nodes, level, k % nodes) = bounds;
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

void arrange_cloud(const ChosenRows& selection, const Space& space, const Cloud& cloud, int threads) {
  const int64_t total = cloud.frames * cloud.count;
  const auto memory = allocate_on_host(cloud.sorted() ? static_cast<double>(total) * sizeof(Item) : 0,
                                       "pairs: sorting the points");
  map_pages(cloud.points, sizeof(double), threads);
  auto* const items = static_cast<Item*>(memory.get());
  if (cloud.sorted()) {
    in_batches(total, 1, threads, [&](int64_t k) {
      const uint32_t index = selection.index(k % cloud.count);
      items[k] = {space.place_of(selection.frames[k / cloud.count], index), index};
    });
    for (int level = cloud.height; level >= 0; --level) split_level(cloud, level, items, threads);
  }
  in_batches(cloud.frames * cloud.leaves, kLeaf * cloud.points.dimensions, threads, [&](int64_t leaf) {
    const int64_t frame = leaf / cloud.leaves;
    const Rows rows = selection.frames[frame];
    StopPacer pacer;
    for (int lane = 0; lane < kLeaf; ++lane) {
      pacer.after(rows.dimensions);
      const int64_t k = ((leaf - (frame * cloud.leaves)) << kLogLeaf) + lane;
      Item item{{}, kNoIndex};
      if (k < cloud.count)
        item = cloud.sorted() ? items[(frame * cloud.count) + k] : Item{{}, selection.index(k)};
      cloud.put((leaf << kLogLeaf) + lane, rows, item.index, space.preparation, item.place);
    }
  });
}

}  // namespace onefold::cpu
