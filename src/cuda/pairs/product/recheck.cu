// The float64 distances of the pairs that the filter leaves. A distance is one chain of roundings, so a lane
// has a column to itself, and the warp shares a row or a band of them.
#include "cuda/pairs/product/points.cuh"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 4;
constexpr int kMostListWarps = 20;  // as many as have registers
constexpr int kStaged = kWarp + 2;  // a row's room in shared memory, so that the next starts in other banks

template <int kRows>
using PerRow = Coordinates<double, kRows>;

// The rows are those from `position` on; any that is padding repeats the last.
template <template <class> class Formula, class T, int kRows>
__device__ __forceinline__ PerRow<kRows> fold(const Product& product, int64_t position,
                                              const ExactPoint& column, double (*staged)[kStaged]) {
  constexpr int kSize = (kRows == 1 ? 64 : 32) / sizeof(T);
  const int dimensions = column.size();
  const UnitOf<T> unit = column.unit<T>();
  const RoundedPoints& rows = product.rounded_rows;
  const ExactPoint own_row(product.rows,
                           rows.indices[lesser(position + (lane_id() % kRows), rows.count - 1)]);
  PerRow<kRows> sums{};
  auto next = column.load<T, kSize>(0);
#pragma unroll 1
  for (int first = 0; first < dimensions; first += kSize) {
    const auto stored = next;
    next = column.load<T, kSize>(first + kSize);
    if (first % kWarp == 0) {
      // Each lane brings some neighbouring coordinates of one row.
      const int from = lane_id() / kRows * kRows;
      double* const to = staged[lane_id() % kRows] + from;
      double values[kRows];
#pragma unroll
      for (int n = 0; n < kRows; ++n)
        values[n] = first + from + n < dimensions ? own_row.stored(first + from + n) : 0;
      __syncwarp();
#pragma unroll
      for (int n = 0; n < kRows; ++n) to[n] = values[n];
#pragma unroll 1
      for (int n = 0; own_row.is_prepared() && n < lesser(kRows, dimensions - first - from); ++n)
        to[n] = own_row.unit<double>()(to[n]);
      __syncwarp();
    }
    // Zeros on both sides change no sum.
    double values[kSize];
#pragma unroll
    for (int n = 0; n < kSize; ++n) values[n] = stored.of[n];
    if (!std::is_same_v<Formula<ScalarLanes<double>>, DotProduct<ScalarLanes<double>>> &&
        column.is_prepared()) {
#pragma unroll
      for (int n = 0; n < kSize; ++n) values[n] = first + n < dimensions ? unit(stored.of[n]) : 0;
    }
#pragma unroll
    for (int n = 0; n < kSize; n += 2) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const double2 two = reinterpret_cast<const double2*>(staged[r] + (first % kWarp))[n / 2];
        Formula<ScalarLanes<double>>::step(product.metric.in_double, sums.of[r], 0, 0, two.x, values[n]);
        Formula<ScalarLanes<double>>::step(product.metric.in_double, sums.of[r], 0, 0, two.y, values[n + 1]);
      }
    }
  }
  return sums;
}

// Called by a whole warp.
template <int kRows>
__device__ __forceinline__ PerRow<kRows> sums_to(const Product& product, int64_t position, uint32_t index) {
  __shared__ __align__(16) double all_staged[kRows == 1 ? kMostListWarps : kWarps][kRows][kStaged];
  double(*staged)[kStaged] = all_staged[warp_id()];
  const ExactPoint column(product.columns, index);
  if (product.metric.formula == FormulaId::dot) {
    return product.columns.single ? fold<DotProduct, float, kRows>(product, position, column, staged)
                                  : fold<DotProduct, double, kRows>(product, position, column, staged);
  }
  return product.columns.single ? fold<SquaredEuclidean, float, kRows>(product, position, column, staged)
                                : fold<SquaredEuclidean, double, kRows>(product, position, column, staged);
}

// Calls `function(formula)`.
template <class Function>
__device__ double with_formula(const Product& product, Function function) {
  using L = ScalarLanes<double>;
  if (product.metric.formula == FormulaId::dot) return function(DotProduct<L>{});
  return product.metric.formula == FormulaId::euclidean ? function(Euclidean<L>{})
                                                        : function(SquaredEuclidean<L>{});
}

__device__ __noinline__ double measure_with_care(const Product& product, uint32_t row, uint32_t column) {
  return with_formula(product, [&](auto formula) {
    return formula.careful(product.metric.in_double, ExactPoint(product.rows, row),
                           ExactPoint(product.columns, column));
  });
}

__device__ double distance_of(const Product& product, double sum, uint32_t row, uint32_t column) {
  // No difference of float32 points is so small that its square underflows, so these are copies.
  if (sum == 0 && product.rows.single && product.columns.single) return 0;
  const double quick =
      with_formula(product, [&](auto formula) { return formula.finish(product.metric.in_double, sum); });
  return is_nan(quick) ? measure_with_care(product, row, column) : quick;
}

// A bitonic sort by one block. Every exchange puts the lesser first, so the size need be no power of two.
__device__ void sort_candidates(SignedCandidate* candidates, uint32_t size) {
  for (uint32_t run = 1; run < size; run *= 2) {
    for (uint32_t gap = run; gap > 0; gap /= 2) {
      __syncthreads();
      for (uint32_t pair = threadIdx.x;; pair += blockDim.x) {
        const uint32_t low = (2 * pair) - (pair & (gap - 1));
        if (low >= size) break;
        const uint32_t high = low ^ (gap == run ? (2 * run) - 1 : gap);
        if (high >= size) continue;
        const SignedCandidate both[] = {candidates[low], candidates[high]};
        if (!both[1].before(both[0])) continue;
        candidates[low] = both[1];
        candidates[high] = both[0];
      }
    }
  }
  __syncthreads();
}

struct ListJob {
  Product product;
  Shortlists lists;
  NearestOutput out;
};

// A block for each row.
__global__ void __launch_bounds__(kMostListWarps* kWarp, 1)
    finish_lists_kernel(const __grid_constant__ ListJob job) {
  static_assert(sizeof(Listed) == sizeof(SignedCandidate));
  const auto& [product, lists, out] = job;
  const int64_t position = blockIdx.x;
  if (lists.is_crowded[position] != 0) return;
  const uint32_t row = product.limits[position].index;
  const uint32_t size = lists.sizes[position];
  Listed* const entries = lists.entries + (position * lists.capacity);
  auto* const candidates = reinterpret_cast<SignedCandidate*>(entries);
  for (uint32_t slot = threadIdx.x; slot - lane_id() < size; slot += blockDim.x) {
    const uint32_t column = product.rounded_columns.indices[entries[lesser(slot, size - 1)].position];
    const double sum = sums_to<1>(product, position, column).of[0];
    __syncwarp();
    if (slot < size) candidates[slot] = SignedCandidate::of(column, distance_of(product, sum, row, column));
  }
  sort_candidates(candidates, size);
  for (uint32_t slot = threadIdx.x; slot < static_cast<uint32_t>(lists.k); slot += blockDim.x)
    out.put(row, lists.k, slot, candidates[slot].index, candidates[slot].distance());
}

// Hands out the positions of a band's marked columns, one to each lane.
class MarkedColumns {
 public:
  __device__ MarkedColumns(const Marks& marks, int64_t band, int64_t part, int64_t parts)
      : words_(marks.words + (band * marks.words_in_band)),
        base_((marks.words_in_band * part / parts) - kWarp),
        end_(marks.words_in_band * (part + 1) / parts) {}

  // Returns how many lanes get one. The others repeat the last.
  __device__ int next(uint32_t& position) {
    __shared__ uint32_t queues[kWarps][2 * kWarp];
    uint32_t* const queue = queues[warp_id()];
    __syncwarp();
    while (queued_ < kWarp && (pending_ != 0 || base_ + kWarp < end_)) {
      if (pending_ == 0) {
        base_ += kWarp;
        word_ = base_ + lane_id() < end_ ? words_[base_ + lane_id()] : 0;
        pending_ = __ballot_sync(kAllLanes, word_ != 0);
        continue;
      }
      const int lane = __ffs(static_cast<int>(pending_)) - 1;
      pending_ &= pending_ - 1;
      const uint32_t bits = __shfl_sync(kAllLanes, word_, lane);
      if ((bits >> lane_id() & 1) != 0)
        queue[queued_ + lanes_below(bits)] = Marks::position_of(base_ + lane, lane_id());
      queued_ += __popc(bits);
    }
    __syncwarp();
    const int taken = lesser(queued_, kWarp);
    queued_ -= taken;
    if (taken > 0) position = queue[queued_ + lesser(lane_id(), taken - 1)];
    return taken;
  }

 private:
  const uint32_t* words_;
  int64_t base_;
  int64_t end_;
  uint32_t word_ = 0;
  unsigned pending_ = 0;  // the lanes whose word is still to be queued
  int queued_ = 0;
};

struct MarksJob {
  Product product;
  Marks marks;
  int64_t parts;      // of the columns
  SignedHeaps heaps;  // these, or else the hits
  HitSink hits;
  NearestOutput out;

  __host__ __device__ int64_t bands() const { return divide_up<int64_t>(product.rounded_rows.count, kBand); }
};

// A warp for each band and part. Lane r keeps the heap, or the count, of row r.
__global__ void __launch_bounds__(kWarps* kWarp, 4)
    recheck_marks_kernel(const __grid_constant__ MarksJob job) {
  __shared__ double all_distances[kWarps][kBand][kWarp + 1];
  __shared__ uint32_t all_columns[kWarps][kWarp];
  auto& distances = all_distances[warp_id()];
  auto& columns = all_columns[warp_id()];
  const Product& product = job.product;
  const int64_t band = warp_in_grid() % job.bands();
  const int64_t part = warp_in_grid() / job.bands();
  if (part >= job.parts) return;
  const int64_t own_position = (band * kBand) + (lane_id() % kBand);
  const uint32_t own_row = lane_id() < kBand ? product.rounded_rows.indices[own_position] : kNoIndex;
  const bool has_heaps = job.heaps.heaps != nullptr;
  SignedHeaps::Row heap{};
  if (has_heaps && own_row != kNoIndex) heap = job.heaps.open({0, 0, 0, part}, own_position);
  uint32_t count = 0;

  MarkedColumns marked(job.marks, band, part, job.parts);
  for (uint32_t position = 0; const int lanes = marked.next(position);) {
    const uint32_t column = columns[lane_id()] = product.rounded_columns.indices[position];
    const PerRow<kBand> sums = sums_to<kBand>(product, band * kBand, column);
#pragma unroll
    for (int r = 0; r < kBand; ++r) distances[r][lane_id()] = sums.of[r];
    unsigned offered = 0;
#pragma unroll 1
    for (int r = 0; r < kBand; ++r) {
      const uint32_t row = __shfl_sync(kAllLanes, own_row, r);
      if (row == kNoIndex) break;
      const double radius = has_heaps ? __shfl_sync(kAllLanes, job.heaps.radius(heap), r) : product.radius;
      double& distance = distances[r][lane_id()];
      bool near = lane_id() < lanes && !BarredColumns(product.pairing, row).has(column);
      if (near) distance = distance_of(product, distance, row, column);
      near = near && distance <= radius;
      if (near && job.hits.starts != nullptr) {
        HitSink::Row state = job.hits.open({}, 0, row);
        job.hits.take(state, column, distance);
      }
      const unsigned lanes_near = __ballot_sync(kAllLanes, near);
      if (lane_id() == r) offered = lanes_near;
    }
    count += __popc(offered);
    __syncwarp();
    for (const int lane : SetBits{has_heaps ? offered : 0})
      job.heaps.take(heap, columns[lane], distances[lane_id()][lane]);
  }
  if (!has_heaps && job.hits.starts == nullptr) job.hits.close({job.hits.open({}, 0, own_row).number, count});
}

__global__ void finish_heaps_kernel(const __grid_constant__ MarksJob job) {
  const RoundedPoints& rows = job.product.rounded_rows;
  if (thread_in_grid() < rows.count)
    job.heaps.finish(thread_in_grid(), rows.indices[thread_in_grid()], job.out);
}

// Enough to fill the GPU, and to even out the bands' work.
int64_t parts_of(const MarksJob& job, int64_t most) {
  return greater<int64_t>(
      lesser(lesser(divide_up<int64_t>(4096, job.bands()), job.marks.words_in_band / 16), most), 1);
}

}  // namespace

void finish_lists(const Product& product, const Shortlists& lists, const NearestOutput& out,
                  cudaStream_t stream) {
  const int warps = lesser(divide_up(lists.k, kWarp), kMostListWarps);
  Kernel(finish_lists_kernel, warps).launch(product.rounded_rows.count, {product, lists, out}, stream);
}

void recheck_marks(const Product& product, const Marks& marks, const HitSink& sink, cudaStream_t stream) {
  MarksJob job{product, marks, 1, {}, sink, {}};
  job.parts = parts_of(job, INT64_MAX);
  Kernel(recheck_marks_kernel, kWarps).launch_warps(job.bands() * job.parts, job, stream);
}

void recheck_marks(const Product& product, const Marks& marks, int k, const NearestOutput& out,
                   cudaStream_t stream) {
  constexpr int kMostMerged = 2048;  // by one thread, for a row
  const int64_t rows = product.rounded_rows.count;
  MarksJob job{product, marks, 1, {}, {}, out};
  job.parts = parts_of(job, kMostMerged / k);
  const Scratch<SignedCandidate> heaps(rows * job.parts * k, stream);
  check(cudaMemsetAsync(heaps.data(), 0xff, rows * job.parts * k * sizeof(SignedCandidate), stream), "pairs");
  job.heaps = {heaps.data(), k, 0, rows, job.parts};
  Kernel(recheck_marks_kernel, kWarps).launch_warps(job.bands() * job.parts, job, stream);
  Kernel(finish_heaps_kernel, 1).launch(divide_up<int64_t>(rows, kWarp), job, stream);
}

}  // namespace onefold::cuda
