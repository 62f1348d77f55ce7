// Surveys the points and builds a PointTree. One radix sort a level splits every node at its widest axis.
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <vector>

#include "cuda/pairs/tasks.cuh"
#include "cuda/runtime/stream_memory.hpp"
#include "onefold/device_array.hpp"

namespace onefold::cuda {
namespace {

constexpr int kThreads = 256;

// Of a place along its node's axis. Where that is too coarse the split is only less even, and the next
// level measures afresh.
constexpr int kPlaceBits = 16;

struct Merge {
  template <class T>
  __device__ T operator()(T a, const T& b) const {
    a.merge(b);
    return a;
  }
};

// Valid in thread 0.
template <class T>
__device__ T block_merge(const T& value) {
  using Reduce = cub::BlockReduce<T, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  return Reduce(storage).Reduce(value, Merge{});
}

struct SurveyArguments {
  SurveyJob job;
  Survey* parts;
};

__global__ void survey_kernel(const SurveyArguments arguments) {
  Survey part = Survey::none();
  for (int64_t row = thread_number(); row < arguments.job.rows(); row += int64_t{gridDim.x} * kThreads) {
    part.merge(arguments.job.of(row));
  }
  part = block_merge(part);
  if (threadIdx.x == 0) arguments.parts[blockIdx.x] = part;
}

// An item is a selected point's number through all frames, before sorting.
struct Sorting {
  ChosenRows selection;
  Space space;
  PointTree tree;
  Place* places;  // of each item
  uint32_t* items;
  uint64_t* keys;
  int level;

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

__global__ void place_kernel(const Sorting sorting) {
  const int64_t item = thread_number();
  if (item >= sorting.total()) return;
  sorting.items[item] = item;
  sorting.places[item] =
      sorting.space.place_of(sorting.selection.frames[item / sorting.tree.count], sorting.index_of(item));
}

__global__ void leaf_bounds_kernel(const Sorting sorting) {
  using Reduce = cub::WarpReduce<Bounds>;
  __shared__ Reduce::TempStorage storage[kThreads / kWarp];
  const int64_t position = thread_number();
  if (position >= sorting.tree.positions()) return;
  const uint32_t item = sorting.item_at(position);
  const Bounds own =
      item == kNoIndex ? Bounds::none() : Bounds::of(sorting.places[item], sorting.index_of(item));
  const Bounds bounds = Reduce(storage[warp_id()]).Reduce(own, Merge{});
  const int64_t leaf = position >> kLogLeaf;
  if (lane_id() == 0) sorting.tree.node(leaf / sorting.tree.leaves, 0, leaf % sorting.tree.leaves) = bounds;
}

// A block for each node of the level.
__global__ void node_bounds_kernel(const Sorting sorting) {
  const PointTree& tree = sorting.tree;
  const int64_t frame = blockIdx.x / tree.nodes_at(sorting.level);
  const int64_t node = blockIdx.x % tree.nodes_at(sorting.level);
  const int64_t end = lesser((node + 1) << sorting.level, tree.leaves);
  Bounds bounds = Bounds::none();
  for (int64_t leaf = (node << sorting.level) + threadIdx.x; leaf < end; leaf += kThreads) {
    bounds.merge(tree.node(frame, 0, leaf));
  }
  bounds = block_merge(bounds);
  if (threadIdx.x == 0) tree.node(frame, sorting.level, node) = bounds;
}

__global__ void key_kernel(const Sorting sorting) {
  const PointTree& tree = sorting.tree;
  const int64_t k = thread_number();
  if (k >= sorting.total()) return;
  const int64_t frame = static_cast<uint32_t>(k) / static_cast<uint32_t>(tree.count);
  const int64_t node = (k - (frame * tree.count)) >> (sorting.level + kLogLeaf);
  const Bounds& bounds = tree.node(frame, sorting.level, node);
  const int axis = bounds.widest_axis();
  const double along = (sorting.places[sorting.items[k]].at[axis] / 2) - (bounds.low[axis] / 2);
  const double fraction = along > 0 ? lesser(along / bounds.half_width(axis), 1.0) : 0;
  sorting.keys[k] = (((frame * tree.nodes_at(sorting.level)) + node) << kPlaceBits) +
                    static_cast<uint32_t>(fraction * ((1 << kPlaceBits) - 1));
}

__global__ void put_kernel(const Sorting sorting) {
  const PointTree& tree = sorting.tree;
  const int64_t position = thread_number();
  if (position >= tree.positions()) return;
  const uint32_t item = sorting.item_at(position);
  const bool real = item != kNoIndex;
  tree.put(position, sorting.selection.frames[real ? item / tree.count : 0],
           real ? sorting.index_of(item) : kNoIndex, sorting.space.preparation,
           real && tree.sorted() ? sorting.places[item] : Place{});
}

void sort_and_put(Sorting sorting, Stream stream) {
  const PointTree& tree = sorting.tree;
  const auto total = static_cast<uint32_t>(sorting.total());
  const auto memory =
      allocate_in_stream(total * (sizeof(Place) + (2 * sizeof(uint64_t)) + (2 * sizeof(uint32_t))), stream);
  sorting.places = static_cast<Place*>(memory.get());
  auto* const key_room = reinterpret_cast<uint64_t*>(sorting.places + total);
  auto* const item_room = reinterpret_cast<uint32_t*>(key_room + (size_t{2} * total));
  cub::DoubleBuffer<uint64_t> keys(key_room, key_room + total);
  cub::DoubleBuffer<uint32_t> items(item_room, item_room + total);
  size_t scratch_bytes = 0;
  check(cub::DeviceRadixSort::SortPairs(nullptr, scratch_bytes, keys, items, total, 0, 64, stream),
        "pairs: sorting");
  const auto scratch = allocate_in_stream(scratch_bytes, stream);

  sorting.items = items.Current();
  launch_over(place_kernel, total, sorting, stream);
  for (sorting.level = tree.height; sorting.level > 0; --sorting.level) {
    const int64_t nodes = tree.frames * tree.nodes_at(sorting.level);
    sorting.keys = keys.Current();
    launch_over(leaf_bounds_kernel, tree.positions(), sorting, stream);
    launch_over(node_bounds_kernel, nodes * kThreads, sorting, stream);
    launch_over(key_kernel, total, sorting, stream);
    const int bits = kPlaceBits + (nodes == 1 ? 0 : 64 - leading_zeros(nodes - 1));
    check(cub::DeviceRadixSort::SortPairs(scratch.get(), scratch_bytes, keys, items, total, 0, bits, stream),
          "pairs: sorting");
    sorting.items = items.Current();
  }
  launch_over(leaf_bounds_kernel, tree.positions(), sorting, stream);
  launch_over(put_kernel, tree.positions(), sorting, stream);
}

}  // namespace

Survey survey_points(const SurveyJob& job, Stream stream) {
  std::vector<Survey> parts(lesser<int64_t>(divide_up<int64_t>(job.rows(), kThreads), 512));
  const auto memory = allocate_in_stream(parts.size() * sizeof(Survey), stream);
  launch_over(survey_kernel, std::ssize(parts) * kThreads, {job, static_cast<Survey*>(memory.get())}, stream);
  copy_to_host(parts.data(), memory.get(), parts.size() * sizeof(Survey), stream);
  Survey whole = Survey::none();
  for (const Survey& part : parts) whole.merge(part);
  return whole;
}

void arrange_tree(const ChosenRows& selection, const Space& space, const PointTree& tree, Stream stream) {
  const Sorting sorting{selection, space, tree, nullptr, nullptr, nullptr, 0};
  if (tree.sorted()) return sort_and_put(sorting, stream);
  launch_over(put_kernel, tree.positions(), sorting, stream, 2);
}

}  // namespace onefold::cuda
