// A warp takes one row at a time down a WideTree. Its lanes measure the way to a node's 32 children, or the
// distances to a leaf's 32 points. A block's rows are a leaf, so they meet the same nodes in the cache.
#include "cuda/pairs/walk_collectors.cuh"
#include "cuda/pairs/walking_row.cuh"

namespace onefold::cuda {
namespace {

constexpr int kMostLevels = 6;  // for 2^26 leaves

// Longer lists of the nearest are in global memory.
constexpr int kMostSharedNearest = 256;

template <class Row, class Collector>
class RowWalk {
 public:
  __device__ RowWalk(const Walks& walks, uint32_t position, Collector& collector)
      : walks_(walks),
        tasks_(walks.tasks),
        collector_(collector),
        row_(walks, position),
        limit_(limit()),
        barred_(tasks_.pairing, tasks_.key(position, tasks_.rows.indices[position])) {}

  __device__ void run() {
    Child waiting[kMostLevels];
    int level = walks_.columns.top;
    for (uint32_t family = 0;;) {
      Child child = child_of(level, family);
      while (true) {
        const int next = next_child(child);
        if (next < 0) {
          if (level == walks_.columns.top) return;
          child = waiting[++level];
          family >>= kLogFan;
          continue;
        }
        if (lane_id() == next) child.key = kNone;
        const uint32_t node = (family << kLogFan) + next;
        if (level == 0) {
          visit_leaf(node);
          continue;
        }
        waiting[level--] = child;
        family = node;
        break;
      }
    }
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  // A lane's node. Its key is its gap, with the lane in the last bits.
  struct PlainChild {
    uint32_t key;
  };

  // Copies of one point tie, however many they are, so a gap with its margin could never rule them out. Their
  // node has the first candidate that it could give.
  struct alignas(16) BoundedChild {
    uint32_t key;
    uint32_t least_index = 0;
    uint64_t least_bits = 0;
  };

  using Child = std::conditional_t<Collector::kNearFirst, BoundedChild, PlainChild>;

  __device__ uint32_t limit() const {
    return upper_half(walks_.bound.reach(collector_.radius())) | (kWarp - 1);
  }
  __device__ bool by_position() const { return tasks_.pairing == Pairing::later_position; }

  __device__ Child child_of(int level, uint32_t family) const {
    const WideTree& tree = walks_.columns;
    const uint32_t number = static_cast<uint32_t>(tree.first_family[level]) + family;
    const double* ends = tree.bounds + (uint64_t{number} * static_cast<uint32_t>(2 * kWarp * tree.axes));
    Child child{(row_.gap_to(settled(ends + lane_id())) & ~(kWarp - 1U)) | lane_id()};

    const PointTree& columns = tasks_.columns;
    const auto last = static_cast<uint32_t>(columns.count - 1);
    const int log_size = kLogLeaf + (level * kLogFan);
    const uint32_t node = (family << kLogFan) + lane_id();
    const uint32_t first_allowed = by_position() ? barred_.count : 0;
    if (node > last >> log_size || node < first_allowed >> log_size || child.key > limit_) child.key = kNone;
    if constexpr (Collector::kNearFirst) {
      const bool copies = child.key != kNone && __ldg(tree.copies + (number << kLogFan) + lane_id()) != 0;
      if (__any_sync(kAllLanes, copies) == 0) return child;
      const uint32_t first = copies ? node << log_size : 0;
      const double distance = row_.distance_to(first, copies, kNone);
      if (!copies) return child;
      child.least_index = columns.indices[first];
      child.least_bits = bit_cast<uint64_t>(distance);
      const uint32_t greatest = columns.indices[lesser(first + (1U << log_size) - 1, last)];
      if (tasks_.pairing == Pairing::later_index && greatest < barred_.count) child.key = kNone;
    }
    return child;
  }

  // A lane, or -1 if none is needed.
  __device__ int next_child(const Child& child) const {
    if constexpr (Collector::kNearFirst) {
      const bool needed = collector_.wants({child.least_bits, child.least_index});
      const uint32_t least = warp_least(needed ? child.key : kNone);
      return least <= limit_ ? static_cast<int>(least % kWarp) : -1;
    } else {
      return kWarp - 1 - __clz(static_cast<int>(__ballot_sync(kAllLanes, child.key != kNone)));
    }
  }

  __device__ void visit_leaf(uint32_t leaf) {
    const uint32_t column = (leaf << kLogLeaf) + lane_id();
    const uint32_t index = __ldg(tasks_.columns.indices + column);
    const bool allowed = !barred_.has(index, by_position() ? column : index);
    const double found = row_.distance_to(column, allowed, limit_);
    if (collector_.take(allowed & (found <= collector_.radius()), Candidate::of(index, found)))
      limit_ = limit();
  }

  const Walks& walks_;
  const PairTasks& tasks_;
  Collector& collector_;
  Row row_;
  uint32_t limit_;  // of a key
  BarredColumns barred_;
};

template <class Collector>
struct WalkArguments {
  Walks walks;
  typename Collector::Output output;
  TaskRange leaves;
};

template <class Row, class Collector>
__global__ void __launch_bounds__(kWalkWarps* kWarp, Row::kBlocks)
    walk_kernel(const __grid_constant__ WalkArguments<Collector> arguments) {
  const PointTree& rows = arguments.walks.tasks.rows;
  const auto first = static_cast<uint32_t>((arguments.leaves.first + blockIdx.x) << kLogLeaf);
  const auto end = static_cast<uint32_t>(lesser<int64_t>(first + kLeaf, rows.count));
  for (uint32_t position = first + warp_id(); position < end; position += kWalkWarps) {
    Collector collector(arguments.output, rows.indices[position]);
    if (!collector.has_work()) continue;
    RowWalk<Row, Collector>(arguments.walks, position, collector).run();
    collector.close();
  }
}

template <class Collector>
auto kernel_for(const Walks& walks) -> void (*)(WalkArguments<Collector>) {
  switch (walks.tasks.metric.formula) {
    case FormulaId::orthorhombic: return walk_kernel<WalkingRow<Orthorhombic, kAxes>, Collector>;
    case FormulaId::triclinic: return walk_kernel<WalkingRow<Triclinic, kAxes>, Collector>;
    case FormulaId::euclidean:
    case FormulaId::squared:
      return walks.columns.axes <= kAxes ? walk_kernel<WalkingRow<Euclidean, kAxes>, Collector>
                                         : walk_kernel<WalkingRow<Euclidean, WideTree::kMostAxes>, Collector>;
    default: return walk_kernel<WalkingRow<OtherFormula, WideTree::kMostAxes>, Collector>;
  }
}

template <class Collector>
void walk_in_steps(const Walks& walks, const typename Collector::Output& output, int warp_bytes,
                   int64_t most_leaves, const Share& report, Stream stream) {
  const Kernel kernel(kernel_for<Collector>(walks), kWalkWarps, kWalkWarps * warp_bytes);
  // The first step is short even if its rows meet every leaf.
  const StepSizes sizes{(int64_t{1} << 26) / walks.tasks.columns.leaves / walks.tasks.metric.cost, 512,
                        most_leaves};
  in_steps(walks.tasks.rows.leaves, sizes, report, [&](TaskRange leaves) {
    kernel.launch(leaves.end - leaves.first, {walks, output, leaves}, stream);
    check(cudaStreamSynchronize(stream), "pairs");
  });
}

}  // namespace

void walk_rows(const Walks& walks, const HitSink& sink, const Share& report, Stream stream) {
  walk_in_steps<HitCollector>(walks, sink, 0, INT32_MAX, report, stream);
}

void walk_rows(const Walks& walks, int k, const NearestOutput& out, const Share& report, Stream stream) {
  if (k <= kMostSharedNearest) {
    return walk_in_steps<NearestCollector>(walks, {out, k, nullptr}, k * sizeof(Candidate), INT32_MAX, report,
                                           stream);
  }
  constexpr int64_t kMostLeaves = 1024;
  const int64_t warps =
      lesser(lesser(walks.tasks.rows.leaves, kMostLeaves) * kWalkWarps, walks.tasks.rows.count);
  const Scratch<Candidate> lists(warps * k, stream);
  walk_in_steps<NearestCollector>(walks, {out, k, lists.data()}, 0, kMostLeaves, report, stream);
}

}  // namespace onefold::cuda
