// Surveys the points and builds a PointTree.
#include <bit>
#include <cub/block/block_reduce.cuh>
#include <vector>

#include "cuda/pairs/tasks.cuh"
#include "cuda/runtime/stream_memory.hpp"
#include "onefold/device_array.hpp"

namespace onefold::cuda {
namespace {

constexpr int kThreads = 256;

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
  const int64_t item = thread_number();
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
  const int64_t k = thread_number();
  if (k < sorting.total()) sorting.items[k] = sorting.index_of(sorting.items[k]);
}

// Also bounds the leaves of a sorted tree.
__global__ void put_kernel(const Sorting sorting) {
  using Reduce = cub::WarpReduce<Bounds>;
  __shared__ Reduce::TempStorage storage[kThreads / kWarp];
  const PointTree& tree = sorting.tree;
  const int64_t position = thread_number();
  if (position >= tree.positions()) return;
  const uint32_t item = sorting.item_at(position);
  const bool real = item != kNoIndex;
  const uint32_t index = real ? sorting.index_of(item) : kNoIndex;
  const Place place = real && tree.sorted() ? reinterpret_cast<const Place*>(sorting.places)[item] : Place{};
  tree.put(position, sorting.selection.frames[real ? item / tree.count : 0], index, sorting.space.preparation,
           place);
  if (!tree.sorted()) return;
  const Bounds bounds = Reduce(storage[warp_id()]).Reduce(real ? Bounds::of(place) : Bounds::none(), Merge{});
  const int64_t leaf = position >> kLogLeaf;
  if (lane_id() == 0) tree.node(leaf / tree.leaves, 0, leaf % tree.leaves) = bounds;
}

__global__ void node_bounds_kernel(const Sorting sorting) {
  const PointTree& tree = sorting.tree;
  const int level = sorting.level;
  const int64_t frame = thread_number() / tree.nodes_at(level);
  const int64_t node = thread_number() % tree.nodes_at(level);
  if (frame >= tree.frames) return;
  Bounds bounds = tree.node(frame, level - 1, 2 * node);
  if ((2 * node) + 1 < tree.nodes_at(level - 1)) bounds.merge(tree.node(frame, level - 1, (2 * node) + 1));
  tree.node(frame, level, node) = bounds;
}

// Fills in the items, and the places, which the result holds.
std::shared_ptr<void> sort_items(Sorting& sorting, Stream stream) {
  auto places = allocate_in_stream(sorting.total() * sorting.axes * sizeof(double), stream);
  sorting.places = static_cast<double*>(places.get());
  launch_over(place_kernel, sorting.total(), sorting, stream);
  order_places(sorting.places, sorting.axes, sorting.tree, sorting.items, stream);
  return places;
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
  Sorting sorting{selection, space, tree};
  if (!tree.sorted()) return launch_over(put_kernel, tree.positions(), sorting, stream, 2);
  const auto items = allocate_in_stream(sorting.total() * sizeof(uint32_t), stream);
  sorting.items = static_cast<uint32_t*>(items.get());
  const auto places = sort_items(sorting, stream);
  launch_over(put_kernel, tree.positions(), sorting, stream);
  for (sorting.level = 1; sorting.level <= tree.height; ++sorting.level)
    launch_over(node_bounds_kernel, tree.frames * tree.nodes_at(sorting.level), sorting, stream);
}

void tree_order(const ChosenRows& selection, Preparation preparation, uint32_t* order, Stream stream) {
  PointTree shape;
  shape.count = selection.count;
  shape.leaves = divide_up<int64_t>(shape.count, kLeaf);
  shape.height = std::bit_width(static_cast<uint64_t>(shape.leaves - 1));
  Sorting sorting{selection, {.preparation = preparation},     shape,
                  nullptr,   selection.frames.rows.dimensions, order};
  sort_items(sorting, stream);
  launch_over(index_kernel, shape.count, sorting, stream);
}

}  // namespace onefold::cuda
