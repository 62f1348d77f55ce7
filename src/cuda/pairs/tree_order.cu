// Orders places as a k-d tree: level by level, each node is sorted along its widest axis. One radix sort
// serves all the nodes of a level, until a node fits a block, which then finishes it.
#include <cub/device/device_radix_sort.cuh>

#include "cuda/pairs/lanes.cuh"
#include "cuda/pairs/task_kernels.hpp"

namespace onefold::cuda {
namespace {

constexpr int kBlockLevel = 5;
constexpr int kLogBlock = kBlockLevel + kLogLeaf;
constexpr int kBlockWarps = 1 << kBlockLevel;

// Of a key in a large node; see Split.
constexpr int kMostPlaceBits = 16;

struct Span {
  double low = infinity<double>();
  double high = -infinity<double>();

  __device__ void merge(const Span& other) { *this = {lesser(low, other.low), greater(high, other.high)}; }

  // Halved, so that it cannot overflow.
  __device__ double half_width() const { return (high / 2) - (low / 2); }
};

__device__ Span warp_span(Span span) { return {warp_least(span.low), warp_greatest(span.high)}; }

// Called by the whole block. Each thread gets the span of its group of `warps`, a power of two.
__device__ Span group_span(const Span& own, int warps) {
  __shared__ double2 spans[kBlockWarps];
  const Span of_warp = warp_span(own);
  __syncthreads();
  if (lane_id() == 0) spans[warp_id()] = {of_warp.low, of_warp.high};
  __syncthreads();
  const double2 other = spans[(warp_id() & -warps) + (lane_id() & (warps - 1))];
  return warp_span({other.x, other.y});
}

struct WidestAxis {
  int axis = 0;
  double half_width = 0;

  __device__ void offer(int other, const Span& span) {
    if (span.half_width() > half_width) *this = {other, span.half_width()};
  }
};

// Only the middle of a node's order matters, and places that share a key there make its halves overlap. So a
// key is a short float of the way from a sample's median, which no outlier makes coarser.
struct Split {
  int axis;
  double pivot;
  double unit;

  __device__ uint32_t key(const double* place, int bits) const {
    constexpr int kSizeBits = 26;  // 64 binades about the unit, and the 20 bits that follow an exponent
    constexpr int kZero = 1 << kSizeBits;
    const double way = place[axis] - pivot;
    const int steps = __double2hiint(fabs(way)) - __double2hiint(unit);
    const int size = (kZero / 2) + lesser(greater(steps, -kZero / 2), (kZero / 2) - 1);
    return (way < 0 ? kZero - 1 - size : kZero + size) >> (kSizeBits + 1 - bits);
  }
};

// Called by a warp, whose lanes hold the sample.
__device__ Split split_by_sample(const WidestAxis& widest, double own) {
  const double spread = Span{warp_ranked(own, kWarp / 4), warp_ranked(own, kWarp / 4 * 3)}.half_width();
  return {widest.axis, warp_ranked(own, kWarp / 2), spread > 0 ? spread : widest.half_width};
}

// An item is a point's number through all frames, before sorting.
struct Ordering {
  const double* places;
  int axes;
  PointTree shape;
  const uint32_t* items;  // null while they are in order
  uint32_t* moved;
  uint32_t* keys;
  Span* spans;  // [leaf][axis]
  Split* splits;
  int level;
  int place_bits;

  // Of the k-th point of a frame, or kNoIndex for padding.
  __device__ uint32_t item_at(int64_t frame, int64_t k) const {
    if (k >= shape.count) return kNoIndex;
    return items != nullptr ? items[(frame * shape.count) + k] : (frame * shape.count) + k;
  }

  __device__ const double* place_of(uint32_t item) const { return places + (int64_t{item} * axes); }

  __device__ Span span_of(uint32_t item, int axis) const {
    return item == kNoIndex ? Span{} : Span{place_of(item)[axis], place_of(item)[axis]};
  }
};

__global__ void leaf_spans_kernel(const Ordering ordering) {
  const PointTree& shape = ordering.shape;
  const int64_t position = thread_in_grid();
  if (position >= shape.positions()) return;
  const int64_t leaf = position >> kLogLeaf;
  const int64_t frame = static_cast<uint32_t>(leaf) / static_cast<uint32_t>(shape.leaves);
  const uint32_t item = ordering.item_at(frame, position - shape.first_position(frame, 0));
  for (int axis = 0; axis < ordering.axes; ++axis) {
    const Span span = warp_span(ordering.span_of(item, axis));
    if (lane_id() == 0) ordering.spans[(leaf * ordering.axes) + axis] = span;
  }
}

// A block for each node of the level.
__global__ void __launch_bounds__(kBlockWarps* kWarp) splits_kernel(const Ordering ordering) {
  const PointTree& shape = ordering.shape;
  const int64_t frame = blockIdx.x / shape.nodes_at(ordering.level);
  const int64_t node = blockIdx.x % shape.nodes_at(ordering.level);
  const int64_t end = lesser((node + 1) << ordering.level, shape.leaves);
  WidestAxis widest;
  for (int axis = 0; axis < ordering.axes; ++axis) {
    Span span;
#pragma unroll 4
    for (int64_t leaf = (node << ordering.level) + threadIdx.x; leaf < end; leaf += blockDim.x)
      span.merge(ordering.spans[(((frame * shape.leaves) + leaf) * ordering.axes) + axis]);
    widest.offer(axis, group_span(span, warps_in_block()));
  }
  if (warp_id() != 0) return;
  const int64_t first = node << (ordering.level + kLogLeaf);
  const int64_t count = lesser(end << kLogLeaf, shape.count) - first;
  const uint32_t sampled = ordering.item_at(frame, first + (((2 * lane_id()) + 1) * count / (2 * kWarp)));
  const Split split = split_by_sample(widest, ordering.place_of(sampled)[widest.axis]);
  if (lane_id() == 0) ordering.splits[blockIdx.x] = split;
}

__global__ void keys_kernel(const Ordering ordering) {
  const PointTree& shape = ordering.shape;
  const int64_t at = thread_in_grid();
  if (at >= shape.frames * shape.count) return;
  const int64_t frame = static_cast<uint32_t>(at) / static_cast<uint32_t>(shape.count);
  const int64_t k = at - (frame * shape.count);
  const int64_t node = (frame * shape.nodes_at(ordering.level)) + (k >> (ordering.level + kLogLeaf));
  const uint32_t item = ordering.item_at(frame, k);
  ordering.moved[at] = item;
  ordering.keys[at] =
      (node << ordering.place_bits) + ordering.splits[node].key(ordering.place_of(item), ordering.place_bits);
}

// Called by the whole block. Hands each thread the value of another.
__device__ uint64_t from_thread(uint64_t own, unsigned thread) {
  __shared__ uint64_t values[kBlockWarps * kWarp];
  __syncthreads();
  values[threadIdx.x] = own;
  __syncthreads();
  return values[thread];
}

// A bitonic network over each `size` threads of the block.
__device__ uint64_t sorted_in_groups(uint64_t key, unsigned size) {
  for (unsigned run = 2; run <= size; run *= 2) {
    const bool rises = run == size || (threadIdx.x & run) == 0;
    for (unsigned step = run / 2; step > 0; step /= 2) {
      const uint64_t other =
          step < kWarp ? __shfl_xor_sync(kAllLanes, key, step) : from_thread(key, threadIdx.x ^ step);
      key = ((threadIdx.x & step) == 0) == rises ? lesser(key, other) : greater(key, other);
    }
  }
  return key;
}

// A block for each node of the level. A key ends in its thread's number, which keeps ties in order and the
// padding last.
__global__ void __launch_bounds__(kBlockWarps* kWarp) finish_nodes_kernel(const Ordering ordering) {
  const PointTree& shape = ordering.shape;
  const int64_t frame = blockIdx.x / shape.nodes_at(ordering.level);
  const int64_t k = (blockIdx.x % shape.nodes_at(ordering.level) * blockDim.x) + threadIdx.x;
  uint32_t item = ordering.item_at(frame, k);
  for (int warps = warps_in_block(); warps > 1; warps /= 2) {
    WidestAxis widest;
    for (int axis = 0; axis < ordering.axes; ++axis)
      widest.offer(axis, group_span(ordering.span_of(item, axis), warps));
    // Adding 0 gives both zeros one key.
    const uint64_t along = item == kNoIndex
                               ? UINT64_MAX
                               : SignedCandidate::of(0, ordering.place_of(item)[widest.axis] + 0.0).bits;
    const uint64_t key = sorted_in_groups((along >> kLogBlock << kLogBlock) | threadIdx.x, warps * kWarp);
    item = from_thread(item, key % (1 << kLogBlock));
  }
  if (k < shape.count) ordering.moved[(frame * shape.count) + k] = item;
}

// Leaves the order in `items`.
void sort_large_nodes(Ordering ordering, uint32_t* items, Stream stream) {
  const PointTree& shape = ordering.shape;
  const auto total = static_cast<uint32_t>(shape.frames * shape.count);
  const Scratch<Span> spans(shape.frames * shape.leaves * ordering.axes, stream);
  const Scratch<Split> splits(shape.frames * shape.nodes_at(kBlockLevel + 1), stream);
  const Scratch<uint32_t> words(size_t{3} * total, stream);
  ordering.spans = spans.data();
  ordering.splits = splits.data();
  ordering.keys = words.data();
  ordering.moved = ordering.keys + total;
  for (ordering.level = shape.height; ordering.level > kBlockLevel; --ordering.level) {
    const int64_t nodes = shape.frames * shape.nodes_at(ordering.level);
    const int node_bits = nodes == 1 ? 0 : 64 - leading_zeros(nodes - 1);
    const int warps = 1 << lesser(ordering.level - kLogLeaf, kBlockLevel);
    ordering.place_bits = lesser(kMostPlaceBits, 32 - node_bits);
    launch_for_each(leaf_spans_kernel, shape.positions(), ordering, stream);
    Kernel(splits_kernel, warps).launch(nodes, ordering, stream);
    launch_for_each(keys_kernel, total, ordering, stream);
    run_with_scratch("pairs: sorting", stream, [&](void* scratch, size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(scratch, bytes, ordering.keys, ordering.moved + total,
                                             ordering.moved, items, total, 0, node_bits + ordering.place_bits,
                                             stream);
    });
    ordering.items = items;
  }
}

}  // namespace

void order_places(const double* places, int axes, const PointTree& shape, uint32_t* items, Stream stream) {
  Ordering ordering{places, axes, shape, nullptr, items, nullptr, nullptr, nullptr, 0, 0};
  if (shape.height > kBlockLevel) {
    sort_large_nodes(ordering, items, stream);
    ordering.items = items;
  }
  ordering.level = lesser(shape.height, kBlockLevel);
  Kernel(finish_nodes_kernel, 1 << ordering.level)
      .launch(shape.frames * shape.nodes_at(ordering.level), ordering, stream);
}

}  // namespace onefold::cuda
