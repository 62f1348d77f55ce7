// Builds a PointTree, and a WideTree over one.
#include <bit>

#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {
namespace {

// An item is a selected point's number through all frames, before sorting.
struct Sorting {
  ChosenRows selection;
  Space space;
  PointTree tree;
  double* places = nullptr;  // `axes` for each item
  int axes = kAxes;
  uint32_t* items = nullptr;
  int level = 0;

  __host__ __device__ int64_t total() const { return tree.frames * tree.count; }

  __device__ uint32_t index_of(uint32_t item) const {
    return selection.index(item % static_cast<uint32_t>(tree.count));
  }

  // The item at a position, or kNoIndex for padding.
  __device__ uint32_t item_at(int64_t position) const {
    const int64_t frame = static_cast<uint32_t>(position >> kLogLeaf) / static_cast<uint32_t>(tree.leaves);
    const int64_t k = position - tree.first_position(frame, 0);
    if (k >= tree.count) return kNoIndex;
    return tree.sorted() ? items[(frame * tree.count) + k] : (frame * tree.count) + k;
  }
};

// In more than kAxes dimensions a point is its own place.
__global__ void place_kernel(const Sorting sorting) {
  const int64_t item = thread_in_grid();
  if (item >= sorting.total()) return;
  const Rows rows = sorting.selection.frames[item / sorting.tree.count];
  if (sorting.axes == kAxes) {
    const Space* const spaces = sorting.selection.spaces;
    const Space space = spaces != nullptr ? spaces[item / sorting.tree.count] : sorting.space;
    reinterpret_cast<Place*>(sorting.places)[item] = space.place_of(rows, sorting.index_of(item));
  } else {
    pack_point<double>(rows, sorting.index_of(item), sorting.space.preparation,
                       {sorting.places, sorting.total(), sorting.axes, 0}, item);
  }
}

__global__ void index_kernel(const Sorting sorting) {
  const int64_t k = thread_in_grid();
  if (k < sorting.total()) sorting.items[k] = sorting.index_of(sorting.items[k]);
}

// Also bounds the leaves of a sorted tree.
__global__ void put_kernel(const Sorting sorting) {
  const PointTree& tree = sorting.tree;
  const int64_t position = thread_in_grid();
  if (position >= tree.positions()) return;
  const uint32_t item = sorting.item_at(position);
  const bool real = item != kNoIndex;
  const uint32_t index = real ? sorting.index_of(item) : kNoIndex;
  const Place place = real && tree.sorted() ? reinterpret_cast<const Place*>(sorting.places)[item] : Place{};
  tree.put(position, sorting.selection.frames[real ? item / tree.count : 0], index, sorting.space.preparation,
           place);
  if (!tree.sorted()) return;
  const Bounds bounds = merge_lanes(real ? Bounds::of(place) : Bounds::none());
  const int64_t leaf = position >> kLogLeaf;
  if (lane_id() == 0) tree.node(leaf / tree.leaves, 0, leaf % tree.leaves) = bounds;
}

__global__ void node_bounds_kernel(const Sorting sorting) {
  const PointTree& tree = sorting.tree;
  const int level = sorting.level;
  const int64_t frame = thread_in_grid() / tree.nodes_at(level);
  const int64_t node = thread_in_grid() % tree.nodes_at(level);
  if (frame >= tree.frames) return;
  Bounds bounds = tree.node(frame, level - 1, 2 * node);
  if ((2 * node) + 1 < tree.nodes_at(level - 1)) bounds.merge(tree.node(frame, level - 1, (2 * node) + 1));
  tree.node(frame, level, node) = bounds;
}

// Fills in the items, and the places, which the result holds.
Scratch<double> sort_items(Sorting& sorting, Stream stream) {
  Scratch<double> places(sorting.total() * sorting.axes, stream);
  sorting.places = places.data();
  launch_for_each(place_kernel, sorting.total(), sorting, stream);
  order_places(sorting.places, sorting.axes, sorting.tree, sorting.items, stream);
  return places;
}

struct WidenArguments {
  PointTree points;
  WideTree tree;
  int level;
};

__global__ void widen_kernel(const __grid_constant__ WidenArguments arguments) {
  const int64_t child = thread_in_grid();
  if (child < arguments.tree.children_at(arguments.level))
    arguments.tree.build(arguments.points, arguments.level, child);
}

}  // namespace

void arrange_tree(const ChosenRows& selection, const Space& space, const PointTree& tree, Stream stream) {
  Sorting sorting{selection, space, tree};
  // Small blocks spread a few long points over more multiprocessors.
  if (!tree.sorted()) return Kernel(put_kernel, 2).launch_warps(tree.positions() / kWarp, sorting, stream);
  const Scratch<uint32_t> items(sorting.total(), stream);
  sorting.items = items.data();
  const auto places = sort_items(sorting, stream);
  launch_for_each(put_kernel, tree.positions(), sorting, stream);
  for (sorting.level = 1; sorting.level <= tree.height; ++sorting.level)
    launch_for_each(node_bounds_kernel, tree.frames * tree.nodes_at(sorting.level), sorting, stream);
}

void tree_order(const ChosenRows& selection, Preparation preparation, uint32_t* order, Stream stream) {
  PointTree shape;
  shape.count = selection.count;
  shape.leaves = divide_up<int64_t>(shape.count, kLeaf);
  shape.height = std::bit_width(static_cast<uint64_t>(shape.leaves - 1));
  Sorting sorting{selection, {.preparation = preparation},     shape,
                  nullptr,   selection.frames.rows.dimensions, order};
  sort_items(sorting, stream);
  launch_for_each(index_kernel, shape.count, sorting, stream);
}

void widen_tree(const PointTree& points, const WideTree& tree, Stream stream) {
  for (int level = 0; level <= tree.top; ++level)
    Kernel(widen_kernel, 1)
        .launch(divide_up<int64_t>(tree.children_at(level), kWarp), {points, tree, level}, stream);
}

}  // namespace onefold::cuda
