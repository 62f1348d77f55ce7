// A warp takes one row at a time down a WideTree. Its lanes measure the way to a node's 32 children, or the
// distances to a leaf's 32 points. A block's rows are a leaf, so they meet the same nodes in the cache.
#include "cuda/pairs/partition_point.cuh"
#include "cuda/pairs/tasks.cuh"
#include "cuda/runtime/stream_memory.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;
constexpr int kMostLevels = 6;  // for 2^26 leaves

// Longer lists of the nearest are in global memory.
constexpr int kMostSharedNearest = 256;

__device__ int lanes_below(uint32_t lanes) { return __popc(lanes & ((1U << lane_id()) - 1)); }

// A collector holds one row's results, and is called by the whole warp:
//
//   radius()            no pair that is farther matters
//   take(wanted, hit)   each lane's column, if it is wanted; true if the radius may have shrunk
//   close()
class HitCollector {
 public:
  static constexpr bool kNearFirst = false;
  using Output = HitSink;

  __device__ HitCollector(const HitSink& sink, uint32_t index)
      : sink_(sink),
        row_(sink.open({}, 0, index)),
        start_(sink.starts != nullptr ? sink.starts[row_.number] : 0) {}

  __device__ bool has_work() const {
    return sink_.starts == nullptr || sink_.starts[row_.number + 1] > start_;
  }
  __device__ double radius() const { return sink_.within; }

  __device__ bool take(bool wanted, const Candidate& hit) {
    const uint32_t lanes = __ballot_sync(kAllLanes, wanted);
    if (wanted && sink_.starts != nullptr) sink_.split.put(start_ + row_.count + lanes_below(lanes), hit);
    row_.count += __popc(lanes);
    return false;
  }

  __device__ void close() const {
    if (lane_id() == 0) sink_.close(row_);
  }

 private:
  const HitSink& sink_;
  HitSink::Row row_;
  int64_t start_;
};

struct NearestLists {
  NearestOutput out;
  int k;
  Candidate* lists;  // k for each warp of the launch, or null if they are in shared memory
};

// Keeps the nearest so far in order, and merges a leaf's into them.
class NearestCollector {
 public:
  static constexpr bool kNearFirst = true;
  using Output = NearestLists;

  __device__ NearestCollector(const NearestLists& lists, uint32_t index)
      : lists_(lists),
        index_(index),
        list_(lists.lists != nullptr ? lists.lists + (thread_number() / kWarp * lists.k)
                                     : dynamic_shared<Candidate>() + (warp_id() * lists.k)) {}

  __device__ bool has_work() const { return true; }
  __device__ double radius() const { return farthest_.distance(); }
  __device__ bool wants(const Candidate& hit) const { return hit.before(farthest_); }

  __device__ bool take(bool wanted, const Candidate& hit) {
    __shared__ Candidate all_offered[kWarps][kWarp];
    __shared__ int all_places[kWarps][kWarp];
    Candidate* const offered = all_offered[warp_id()];
    int* const places = all_places[warp_id()];  // in the list as it is, of the offered in order

    wanted = wanted && wants(hit);
    const uint32_t lanes = __ballot_sync(kAllLanes, wanted);
    if (lanes == 0) return false;
    const int count = __popc(lanes);
    if (wanted) offered[lanes_below(lanes)] = hit;
    __syncwarp();
    int rank = 0;
    for (int n = 0; n < count; ++n) rank += offered[n].before(hit) ? 1 : 0;
    const int place = partition_point(size_, [&](int n) { return list_[n].before(hit); });
    if (wanted) places[rank] = place;
    __syncwarp();

    // From the end, so that none is overwritten before it has moved.
    for (int end = size_; end > places[0]; end -= kWarp) {
      const int slot = greater(end - 1 - lane_id(), 0);
      const Candidate held = list_[slot];
      const int shift = partition_point(count, [&](int n) { return places[n] <= slot; });
      __syncwarp();
      if (lane_id() < end && shift > 0 && slot + shift < lists_.k) list_[slot + shift] = held;
    }
    __syncwarp();
    if (wanted && place + rank < lists_.k) list_[place + rank] = hit;
    __syncwarp();
    size_ = lesser(size_ + count, lists_.k);
    if (size_ == lists_.k) farthest_ = list_[size_ - 1];
    return true;
  }

  __device__ void close() const {
    for (int slot = lane_id(); slot < size_; slot += kWarp)
      lists_.out.put(index_, lists_.k, slot, list_[slot].index, list_[slot].distance());
    __syncwarp();
  }

 private:
  const NearestLists& lists_;
  uint32_t index_;
  Candidate* list_;
  int size_ = 0;
  Candidate farthest_{UINT64_MAX, kNoIndex};
};

// Keeps the compiler from working an address out again for each coordinate.
__device__ const double* settled(const double* address) {
  asm("" : "+l"(address));
  return address;
}

__device__ const double* first_coordinate(const Packed& points, uint32_t position) {
  return settled(static_cast<const double*>(points.data) + (position % kLeaf) +
                 (uint64_t{position / kLeaf} * static_cast<uint32_t>(points.dimensions * kLeaf)));
}

// A gap's upper half is enough, since dropping the rest rounds down. Those halves compare as integers, which
// takes a fraction of the instructions, and all that are negative come to 0 in the end.
__device__ int upper_half(double value) { return __double2hiint(value); }
__device__ double from_upper_half(int half) { return __hiloint2double(greater(half, 0), 0); }

// Stands for the other formulas that has_wide_tree() admits, which share a kernel.
template <class L>
struct OtherFormula {};

// A row in registers. Zeros fill it up to kWidth, which change no distance and no gap.
template <template <class> class Formula, int kWidth>
class Row {
  using L = ScalarLanes<double>;
  static constexpr bool kIsOther = std::is_same_v<Formula<L>, OtherFormula<L>>;
  static constexpr bool kPeriodic = OneOf<Formula<L>, Orthorhombic<L>, Triclinic<L>>;

 public:
  static constexpr int kBlocks = kWidth == kAxes ? 4 : 3;  // on a multiprocessor

  __device__ Row(const Walks& walks, uint32_t position) : walks_(walks), position_(position) {
    load(first_coordinate(walks.tasks.rows.points, position), kLeaf, point_);
    if constexpr (kPeriodic) load(first_coordinate(walks.tasks.rows.places, position), kLeaf, place_);
  }

  // The upper half of the norm of the gaps to a lane's node: Space::gap(), rounded down.
  __device__ uint32_t gap_to(const double* ends) const {
    const Space& space = walks_.tasks.space;
    double lows[kWidth];
    double highs[kWidth];
    load(ends, 2 * kWarp, lows);
    load(ends + kWarp, 2 * kWarp, highs);
    double norm = 0;
    int widest = 0;
#pragma unroll
    for (int k = 0; k < kWidth; ++k) {
      const double at = kPeriodic ? place_[k] : point_[k];
      const double below = lows[k] - at;
      const double above = at - highs[k];
      int half = greater(upper_half(below), upper_half(above));
      if constexpr (kPeriodic) {
        half =
            lesser(half, lesser(upper_half(space.periods[k] + below), upper_half(space.periods[k] + above)));
        half = upper_half(from_upper_half(half) - space.slack);
      }
      widest = greater(widest, half);
      const double gap = from_upper_half(half);
      norm = kIsOther ? walks_.bound.with(norm, gap) : L::fma(gap, gap, norm);
    }
    if constexpr (std::is_same_v<Formula<L>, Triclinic<L>>) {
      // The sum needs the room that the tilt's factor gives it, but no one gap is longer than the distance.
      const double gap = from_upper_half(widest);
      return greater(upper_half(norm), upper_half(gap * gap * (walks_.bound.factor * (1 - 0x1p-19))));
    } else {
      return upper_half(norm);
    }
  }

  // Right where it is `needed`. May be infinite if no lane's sum of squares is within the limit of gap_to().
  __device__ double distance_to(uint32_t column, bool needed, uint32_t limit) const {
    const PairTasks& tasks = walks_.tasks;
    const MetricParameters<double>& parameters = tasks.metric.in_double;
    const double* first = first_coordinate(tasks.columns.points, column);
    const auto own = [&] {
      return Point<double>(first_coordinate(tasks.rows.points, position_), kLeaf, axes());
    };
    const Point<double> other(first, kLeaf, axes());
    if constexpr (kIsOther) {
      switch (tasks.metric.formula) {
        case FormulaId::cityblock: return distance<Cityblock>(parameters, own(), other);
        case FormulaId::chebyshev: return distance<Chebyshev>(parameters, own(), other);
        case FormulaId::minkowski: return distance<Minkowski>(parameters, own(), other);
        default: return distance<Haversine>(parameters, own(), other);
      }
    } else {
      using F = Formula<L>;
      double coordinates[kWidth];
      load(first, kLeaf, coordinates);
      typename F::State state{};
#pragma unroll
      for (int k = 0; k < kWidth; ++k) F::step(parameters, state, 0, k, point_[k], coordinates[k]);
      if constexpr (!kPeriodic) {
        if (__all_sync(kAllLanes, static_cast<uint32_t>(upper_half(state)) > limit))
          return infinity<double>();
        if (tasks.metric.formula == FormulaId::squared) {
          const double found = SquaredEuclidean<L>::finish(parameters, state);
          return needed && isnan(found) ? SquaredEuclidean<L>::careful(parameters, own(), other) : found;
        }
      }
      const double found = F::finish(parameters, state);
      return needed && isnan(found) ? F::careful(parameters, own(), other) : found;
    }
  }

 private:
  __device__ int axes() const { return walks_.columns.axes; }

  __device__ void load(const double* first, int step, double (&to)[kWidth]) const {
#pragma unroll
    for (int k = 0; k < kWidth; ++k) to[k] = k == 0 || k < axes() ? __ldg(first + (k * step)) : 0;
  }

  const Walks& walks_;
  uint32_t position_;
  double point_[kWidth];
  double place_[kWidth];
};

template <class Row, class Collector>
class RowWalk {
 public:
  __device__ RowWalk(const Walks& walks, uint32_t position, Collector& collector)
      : walks_(walks), tasks_(walks.tasks), collector_(collector), row_(walks, position), limit_(limit()) {
    const uint32_t key = tasks_.key(position, tasks_.rows.indices[position]);
    first_barred_ = tasks_.pairing == Pairing::others ? key : 0;
    barred_ = tasks_.pairing == Pairing::all ? 0 : key + 1 - first_barred_;
  }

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
    const uint32_t first_allowed = by_position() ? barred_ : 0;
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
      if (tasks_.pairing == Pairing::later_index && greatest < barred_) child.key = kNone;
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
    const bool allowed = (index != kNoIndex) & ((by_position() ? column : index) - first_barred_ >= barred_);
    const double found = row_.distance_to(column, allowed, limit_);
    if (collector_.take(allowed & (found <= collector_.radius()), Candidate::of(index, found)))
      limit_ = limit();
  }

  const Walks& walks_;
  const PairTasks& tasks_;
  Collector& collector_;
  Row row_;
  uint32_t limit_;  // of a key

  // PairTasks::allows(), as the range of keys that it does not.
  uint32_t first_barred_;
  uint32_t barred_;
};

template <class Collector>
struct WalkArguments {
  Walks walks;
  typename Collector::Output output;
  TaskRange leaves;
};

template <class Row, class Collector>
__global__ void __launch_bounds__(kWarps* kWarp, Row::kBlocks)
    walk_kernel(const __grid_constant__ WalkArguments<Collector> arguments) {
  const PointTree& rows = arguments.walks.tasks.rows;
  const auto first = static_cast<uint32_t>((arguments.leaves.first + blockIdx.x) << kLogLeaf);
  const auto end = static_cast<uint32_t>(lesser<int64_t>(first + kLeaf, rows.count));
  for (uint32_t position = first + warp_id(); position < end; position += kWarps) {
    Collector collector(arguments.output, rows.indices[position]);
    if (!collector.has_work()) continue;
    RowWalk<Row, Collector>(arguments.walks, position, collector).run();
    collector.close();
  }
}

template <class Collector>
auto kernel_for(const Walks& walks) -> void (*)(WalkArguments<Collector>) {
  switch (walks.tasks.metric.formula) {
    case FormulaId::orthorhombic: return walk_kernel<Row<Orthorhombic, kAxes>, Collector>;
    case FormulaId::triclinic: return walk_kernel<Row<Triclinic, kAxes>, Collector>;
    case FormulaId::euclidean:
    case FormulaId::squared:
      return walks.columns.axes <= kAxes ? walk_kernel<Row<Euclidean, kAxes>, Collector>
                                         : walk_kernel<Row<Euclidean, WideTree::kMostAxes>, Collector>;
    default: return walk_kernel<Row<OtherFormula, WideTree::kMostAxes>, Collector>;
  }
}

template <class Collector>
void walk_in_steps(const Walks& walks, const typename Collector::Output& output, int warp_bytes,
                   int64_t most_leaves, const Share& report, Stream stream) {
  const auto kernel = kernel_for<Collector>(walks);
  // The first step is short even if its rows meet every leaf.
  const StepSizes sizes{(int64_t{1} << 26) / walks.tasks.columns.leaves / walks.tasks.metric.cost, 512,
                        most_leaves};
  in_steps(walks.tasks.rows.leaves, sizes, report, [&](TaskRange leaves) {
    const WalkArguments<Collector> arguments{walks, output, leaves};
    launch(reinterpret_cast<const void*>(kernel), leaves.end - leaves.first, kWarps, {kWarps, 0, warp_bytes},
           &arguments, stream);
    check(cudaStreamSynchronize(stream), "pairs");
  });
}

struct WidenArguments {
  PointTree points;
  WideTree tree;
  int level;
};

__global__ void widen_kernel(const __grid_constant__ WidenArguments arguments) {
  const int64_t child = thread_number();
  if (child < arguments.tree.children_at(arguments.level))
    arguments.tree.build(arguments.points, arguments.level, child);
}

}  // namespace

void widen_tree(const PointTree& points, const WideTree& tree, Stream stream) {
  for (int level = 0; level <= tree.top; ++level)
    launch_over(widen_kernel, tree.children_at(level), {points, tree, level}, stream, 1);
}

void walk_rows(const Walks& walks, const HitSink& sink, const Share& report, Stream stream) {
  walk_in_steps<HitCollector>(walks, sink, 0, INT32_MAX, report, stream);
}

void walk_rows(const Walks& walks, int k, const NearestOutput& out, const Share& report, Stream stream) {
  if (k <= kMostSharedNearest) {
    return walk_in_steps<NearestCollector>(walks, {out, k, nullptr}, k * sizeof(Candidate), INT32_MAX, report,
                                           stream);
  }
  constexpr int64_t kMostLeaves = 1024;
  const int64_t warps = lesser(lesser(walks.tasks.rows.leaves, kMostLeaves) * kWarps, walks.tasks.rows.count);
  const auto lists = allocate_in_stream(warps * k * sizeof(Candidate), stream);
  walk_in_steps<NearestCollector>(walks, {out, k, static_cast<Candidate*>(lists.get())}, 0, kMostLeaves,
                                  report, stream);
}

}  // namespace onefold::cuda
