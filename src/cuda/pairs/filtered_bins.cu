// A histogram through the float32 filter. Every pair is counted at once in the cell that float32 gives, with
// no branch; the few in doubt are noted in a mask, and moved afterwards. With sums, those in doubt and those
// whose terms miss the window go to the last cell, which is in no bin, and are added afterwards.
#include <cfloat>

#include "cuda/pairs/approximate_root.cuh"
#include "cuda/pairs/sum_cells.cuh"
#include "cuda/pairs/tilted_images.cuh"

namespace onefold::cuda {
namespace {

// On an H100, 16 warps count 6% slower, and 32 spill in a periodic box.
constexpr int kCountingWarps = 24;

struct alignas(16) StagedLeaf {
  float4 points[kLeaf];
  double values[kLeaf];
  TiltedTile tilted;
};

// A cell is read as signed, since a pair may be moved out of it after it was drained. So all of a block's
// warps may count 2^31 pairs between one warp's drains.
constexpr int kLeavesBetweenDrains = (1 << 30) / (kCountingWarps * kRowsInLane * kLeaf * kLeaf);

// So many doubts in a lane take longer to settle than a second look at its pairs.
constexpr int kManyAtZero = 12;

struct FilterLanes : ScalarLanes<float> {
  __device__ static float least(float a, float b) { return fminf(a, b); }
  __device__ static float at_most_one(float x) { return __saturatef(x); }
  __device__ static float sqrt(float x) { return approximate_root(x); }
};

using Arguments = BlockTasks<BinFilter>;

// Each thread of those given takes whole bins.
__device__ __noinline__ void drain(const Arguments& arguments, int thread, int threads) {
  const BinFilter& filter = arguments.sink;
  const int copies = 1 << arguments.log_copies;
  for (int bin = thread; bin < filter.exact.find.bins; bin += threads) {
    int* cell = dynamic_shared<int>() + ((filter.first_cell + bin) * copies);
    long long count = 0;
    for (int copy = 0; copy < copies; ++copy) count += atomicExch(cell + ((copy + bin) & (copies - 1)), 0);
    if (count != 0) atomicAdd(reinterpret_cast<unsigned long long*>(filter.exact.tally.words) + bin, count);
  }
}

// A pair in doubt, which is in no cell for now.
struct Doubt {
  uint32_t column = kNoIndex;  // its position
  uint32_t which = 0;          // of the tile's rows, and of the column's images

  static constexpr int kRows = kRowsInLane * kLeaf;

  __device__ static Doubt of(int64_t column, int r, int lane, int image) {
    return {static_cast<uint32_t>(column), static_cast<uint32_t>((image * kRows) + (r * kLeaf) + lane)};
  }
};

// Measures it in float64, and adds it to the lane's copy of its cell. In a blind tile it may be no pair.
template <FormulaId kFormula, int kWords>
__device__ __noinline__ void settle(const Arguments& arguments, const TiltedTile& tilted, int64_t frame,
                                    int64_t leaf, Doubt doubt, bool blind) {
  const PairTasks& tasks = arguments.tasks;
  const BinFilter& filter = arguments.sink;
  const int64_t number = (leaf << kLogLeaf) + (doubt.which % Doubt::kRows);
  if (number >= tasks.rows.count) return;
  const int64_t row = tasks.rows.first_position(frame, 0) + number;
  const uint32_t row_index = tasks.rows.indices[row];
  const uint32_t index = tasks.columns.indices[doubt.column];
  if (blind &&
      (index == kNoIndex || !tasks.allows(tasks.key(row, row_index), tasks.key(doubt.column, index))))
    return;
  int cell = 0;
  if constexpr (kFormula == FormulaId::triclinic) {
    cell = tilted.settle(filter, tasks, row, doubt.column,
                         blind ? -1 : static_cast<int>(doubt.which / Doubt::kRows));
  } else {
    cell = filter.settle < kFormula == FormulaId::orthorhombic > (tasks, row, doubt.column);
  }
  if (cell == filter.cells() - 1) return;
  const int slot = (cell << arguments.log_copies) + (lane_id() & ((1 << arguments.log_copies) - 1));
  if constexpr (kWords == 1) {
    atomicAdd(dynamic_shared<int>() + slot, 1);
  } else {
    const HistogramSink& sink = filter.exact;
    const double value = sink.row_values[row_index];
    const double other = sink.column_values[index];
    const SumCells<kWords> cells(arguments, arguments);
    typename SumCells<kWords>::Words words[1];
    if (cells.split(term_of(sink.term, value, other), words[0]))
      return cells.add({table_address() + (4 * slot)}, words);
    sink.add(sink.tally, cell - filter.first_cell, value, other);
  }
}

// `kWords` is the window's.
template <FormulaId kFormula, int kWords>
class FilteredTask {
  using F = FilterLanes;
  using Words = typename SumCells<kWords>::Words;
  static constexpr bool kPeriodic = kFormula == FormulaId::orthorhombic;
  static constexpr bool kTilted = kFormula == FormulaId::triclinic;
  static constexpr bool kSums = kWords > 1;

 public:
  __device__ __forceinline__ FilteredTask(const Arguments& arguments, const Arguments& given,
                                          const Task& task, StagedLeaf& staged)
      : arguments_(arguments),
        walk_(arguments.tasks),
        task_(task),
        staged_(staged),
        tile_(given.sink, walk_, prepare_origin()),
        cells_(arguments, given) {
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      const LaneRow row(walk_.rows, task, r);
      keys_[r] = walk_.key(row.position, row.index);
      if constexpr (kSums) values_[r] = row.real() ? arguments.sink.exact.row_values[row.index] : 0;
#pragma unroll
      for (int k = 0; k < kAxes; ++k) {
        rows_[r][k] = row.real() && !tile_.blind()
                          ? static_cast<float>(offset(walk_.rows, row.position, k) * tile_.scale())
                          : -infinity<float>();
      }
    }
    cell_bytes_ = 4 << given.log_copies;
    address_ = table_address() + (4 * lane_id() % cell_bytes_) - (tile_.base() * cell_bytes_);
  }

  __device__ __forceinline__ void count_leaf(int64_t leaf) {
    const int64_t first = walk_.columns.first_position(task_.frame, leaf);
    for (int image = 0;; ++image) {
      const bool has_more = stage(first + lane_id(), image);
      uint32_t doubts[kRowsInLane] = {};
      if (walk_.allows_all(task_, leaf)) {
        count_staged<false>(doubts);
      } else {
        count_staged<true>(doubts);
      }
      for (uint32_t& doubt : doubts) doubt |= tile_.blind() ? UINT32_MAX : 0;
      if constexpr (kSums) {
#pragma unroll
        for (int r = 0; r < kRowsInLane; ++r) share_doubts(doubts[r], r, first, image);
      } else if (__any_sync(kAllLanes,
                            __popc(doubts[0] | doubts[1] | doubts[2] | doubts[3]) >= kManyAtZero)) {
        drop_doubts_at_zero(doubts);
      }
      while (__any_sync(kAllLanes, (doubts[0] | doubts[1] | doubts[2] | doubts[3]) != 0))
        take_doubt(doubts, first, image);
      __syncwarp();
      if (!has_more) return;
    }
  }

  __device__ void settle_doubt() {
    if (doubt_.column != kNoIndex) settle_now(doubt_);
    doubt_ = {};
  }

 private:
  __device__ double offset(const PointTree& tree, int64_t position, int axis) const {
    if (kTilted) return staged_.tilted.offset(walk_, position, axis);
    if (axis >= tree.points.dimensions) return 0;
    const double coordinate = __ldg(tree.points.at<double>(position) + (axis * kLeaf));
    return BinFilter::offset_of<ScalarLanes<double>, kPeriodic>(walk_, axis, coordinate, origin_[axis]);
  }

  // Returns the tile's radius.
  __device__ __forceinline__ double prepare_origin() {
    if constexpr (kTilted) staged_.tilted.prepare(walk_, task_, arguments_.sink.exact.find);
    const Point<double> first =
        walk_.rows.points.point<double>(walk_.rows.first_position(task_.frame, task_.leaf));
#pragma unroll
    for (int k = 0; k < kAxes; ++k) origin_[k] = k < first.size() ? first[k] : 0;
    double square = 0;
#pragma unroll 1
    for (int r = 0; r < kRowsInLane; ++r) {
      const LaneRow row(walk_.rows, task_, r);
      double sum = 0;
#pragma unroll
      for (int k = 0; k < kAxes; ++k)
        sum += row.real() ? offset(walk_.rows, row.position, k) * offset(walk_.rows, row.position, k) : 0;
      square = greater(square, sum);
    }
    return sqrt(warp_greatest(square));
  }

  // Padding goes to infinity, the other way from a row's, and no real column goes that way: no NaN arises.
  // Returns whether a column has a further image to be measured.
  __device__ __forceinline__ bool stage(int64_t position, int image) const {
    const uint32_t index = walk_.columns.indices[position];
    float at[kAxes];
    bool has_more = false;
    if constexpr (kTilted) {
      const TiltedTile::Image found = staged_.tilted.image(walk_, position, image);
      at[0] = static_cast<float>(found.offset.x * tile_.scale());
      at[1] = static_cast<float>(found.offset.y * tile_.scale());
      at[2] = static_cast<float>(found.offset.z * tile_.scale());
      has_more = __any_sync(kAllLanes, found.has_more && index != kNoIndex) && !tile_.blind();
    } else {
#pragma unroll
      for (int k = 0; k < kAxes; ++k)
        at[k] = static_cast<float>(offset(walk_.columns, position, k) * tile_.scale());
    }
    for (float& coordinate : at) coordinate = fmaxf(coordinate, -FLT_MAX);
    if constexpr (kSums)
      staged_.values[lane_id()] = index == kNoIndex ? 0 : arguments_.sink.exact.column_values[index];
    staged_.points[lane_id()] = {index == kNoIndex ? infinity<float>() : at[0], at[1], at[2],
                                 __uint_as_float(walk_.key(position, index))};
    __syncwarp();
    return has_more;
  }

  __device__ float measure(const float (&row)[kAxes], float4 column) const {
    return tile_.measure<F, kPeriodic>(row, {column.x, column.y, column.z});
  }

  template <bool kMasked>
  __device__ float measure(int r, float4 column) const {
    return kMasked && keys_[r] >= __float_as_uint(column.w) ? 1 : measure(rows_[r], column);
  }

  template <int kChange>
  __device__ void change(uint32_t code) const {
    // Unsigned, since the GPU then merges the lanes that add 1 to one word.
    asm volatile("red.shared.add.u32 [%0], %1;" ::"r"((code * cell_bytes_) + address_), "n"(kChange));
  }

  // Column c leaves its doubt in bit 31 - c. Only i < j is ever asked of a histogram.
  template <bool kMasked>
  __device__ void count_staged(uint32_t (&doubts)[kRowsInLane]) const {
    if constexpr (kSums) {
      arguments_.sink.exact.term == Term::product ? sum_staged<kMasked, Term::product>(doubts)
                                                  : sum_staged<kMasked, Term::squared_difference>(doubts);
    } else {
      constexpr int kUnroll = kMasked ? 2 : 8;
#pragma unroll kUnroll
      for (int c = 0; c < kLeaf; ++c) {
        const float4 column = staged_.points[c];
#pragma unroll
        for (int r = 0; r < kRowsInLane; ++r) {
          const float measured = measure<kMasked>(r, column);
          const uint32_t code = tile_.high_code<F>(measured);
          change<1>(code);
          doubts[r] = __funnelshift_l(tile_.low_code<F>(measured) - code, doubts[r], 1);
        }
      }
    }
  }

  template <bool kMasked, Term kTerm>
  __device__ void sum_staged(uint32_t (&doubts)[kRowsInLane]) const {
    const uint32_t last_code = tile_.base() + arguments_.sink.cells() - 1;
#pragma unroll 1
    for (int c = 0; c < kLeaf; ++c) {
      const float4 column = staged_.points[c];
      const double other = staged_.values[c];
      uint32_t addresses[kRowsInLane];
      Words words[kRowsInLane];
#pragma unroll
      for (int r = 0; r < kRowsInLane; ++r) {
        const float measured = measure<kMasked>(r, column);
        const uint32_t low = tile_.low_code<F>(measured);
        const bool fits = cells_.split(term_of(kTerm, values_[r], other), words[r]);
        const uint32_t code = fits & (low == tile_.high_code<F>(measured)) ? low : last_code;
        addresses[r] = (code * cell_bytes_) + address_;
        doubts[r] = __funnelshift_l(low - code, doubts[r], 1);
      }
      cells_.add(addresses, words);
    }
  }

  // A row whose value is tiny misses the window with most columns. Each lane then takes one of those.
  __device__ void share_doubts(uint32_t& doubts, int r, int64_t first, int image) const {
    constexpr int kMany = 3;
    for (const int lane : lanes_where(__popc(doubts) >= kMany)) {
      if ((__shfl_sync(kAllLanes, doubts, lane) << lane_id()) >> (kLeaf - 1) != 0)
        settle_now(Doubt::of(first + lane_id(), r, lane, image));
    }
    if (__popc(doubts) >= kMany) doubts = 0;
  }

  // Points that are equal, or nearly so, are in doubt at an edge at 0. No distance is below that, so they
  // were counted rightly.
  __device__ __forceinline__ void drop_doubts_at_zero(uint32_t (&doubts)[kRowsInLane]) const {
    if (arguments_.sink.exact.find.low != 0) return;
#pragma unroll 1
    for (int c = 0; c < kLeaf; ++c) {
      const float4 column = staged_.points[c];
#pragma unroll
      for (int r = 0; r < kRowsInLane; ++r) {
        if (tile_.low_code<F>(measure(rows_[r], column)) == tile_.base())
          doubts[r] &= ~(1U << (kLeaf - 1 - c));
      }
    }
  }

  __device__ void settle_now(Doubt doubt) const {
    settle<kFormula, kWords>(arguments_, staged_.tilted, task_.frame, task_.leaf, doubt, tile_.blind());
  }

  // Each lane keeps one, until any has a second. So settling, which is slow, serves several lanes at once.
  __device__ void take_doubt(uint32_t (&doubts)[kRowsInLane], int64_t first, int image) {
    int chosen = 0;
    uint32_t doubt = 0;
    float point[kAxes] = {};
#pragma unroll
    for (int r = 0; r < kRowsInLane; ++r) {
      if (doubt != 0) continue;
      chosen = r;
      doubt = doubts[r];
      doubts[r] &= doubt - 1;
      for (int k = 0; k < kAxes; ++k) point[k] = rows_[r][k];
    }
    const int c = kLeaf - __ffs(static_cast<int>(doubt));
    if (!kSums && doubt != 0) change<-1>(tile_.high_code<F>(measure(point, staged_.points[c])));
    if (__any_sync(kAllLanes, doubt != 0 && doubt_.column != kNoIndex)) settle_doubt();
    if (doubt != 0) doubt_ = Doubt::of(first + c, chosen, lane_id(), image);
  }

  const Arguments& arguments_;
  const PairTasks& walk_;
  const Task& task_;
  StagedLeaf& staged_;
  double origin_[kAxes];
  TileFilter tile_;
  SumCells<kWords> cells_;
  double values_[kRowsInLane];
  float rows_[kRowsInLane][kAxes];
  uint32_t keys_[kRowsInLane];
  uint32_t cell_bytes_;
  uint32_t address_;  // of this lane's copy of the cell whose code is 0
  Doubt doubt_;
};

template <FormulaId kFormula, int kWords>
__global__ void __launch_bounds__((kWords > 1 ? kSummingWarps : kCountingWarps) * kWarp, 1)
    filtered_kernel(const __grid_constant__ Arguments given) {
  const int words = divide_up(kWords * given.sink.cells() << given.log_copies, 4) * 4;
  clear_words(dynamic_shared<int>(), words);
  const Arguments& arguments = given.of_block();
  const PairTasks& tasks = arguments.tasks;
  StagedLeaf& staged = reinterpret_cast<StagedLeaf*>(dynamic_shared<int>() + words)[warp_id()];
  int leaves = 0;
  for (Task task{}; arguments.next(task);) {
    const auto near = [&](const Bounds& bounds) {
      return is_near_tile(tasks, task, bounds, given.sink.exact.find.high);
    };
    if (!tasks.has_work(task, near)) continue;
    FilteredTask<kFormula, kWords> filtered(arguments, given, task, staged);
    tasks.each_leaf(task, near, [&](int64_t leaf) {
      filtered.count_leaf(leaf);
      if (kWords == 1 && ++leaves % kLeavesBetweenDrains == 0) drain(arguments, lane_id(), kWarp);
    });
    filtered.settle_doubt();
  }
  __syncthreads();
  if constexpr (kWords > 1) {
    SumCells<kWords>(arguments, given).drain();
  } else {
    drain(arguments, threadIdx.x, blockDim.x);
  }
}

template <int kWords>
auto kernel_for(FormulaId formula) {
  if (formula == FormulaId::orthorhombic) return filtered_kernel<FormulaId::orthorhombic, kWords>;
  if (formula == FormulaId::triclinic) return filtered_kernel<FormulaId::triclinic, kWords>;
  return filtered_kernel<FormulaId::euclidean, kWords>;
}

int room_for_table() {
  return (most_shared_bytes() - kBlockTasksBytes - (kCountingWarps * int{sizeof(StagedLeaf)})) / 1024 * 1024;
}

}  // namespace

int most_filter_cells() { return room_for_table() / 4; }

void launch_tasks(const PairTasks& tasks, const BinFilter& filter, TaskQueue queue, Stream stream) {
  const int words = filter.window.words;
  const int most = words > 1 ? kSummingWarps : kCountingWarps;
  const int warps = useful_warps(tasks, filter.exact, most);
  const int log_copies = log_copies_for(int64_t{words} * filter.cells(), room_for_table(), warps, most);
  const auto among =
      words == 1 ? kernel_for<1> : (words == 3 ? kernel_for<3> : kernel_for<TermWindow::kMostWords>);
  launch_blocks(among(tasks.metric.formula),
                {warps, table_bytes(int64_t{words} * filter.cells(), log_copies), sizeof(StagedLeaf)},
                {tasks, filter, queue, log_copies}, stream);
}

}  // namespace onefold::cuda
