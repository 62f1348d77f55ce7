// The float16 product of a panel of rows and one of columns, and what is kept of it: the few pairs that the
// filter cannot rule out.
#include "cuda/pairs/product/half_filter.cuh"
#include "cuda/pairs/product/points.cuh"
#include "cuda/runtime/stages.cuh"

namespace onefold::cuda {
namespace {

constexpr int kSide = 64;  // of a warp's square of the tile

// A lane holds one row of each band, and of that row a quarter of the columns.
constexpr int kLaneRows = kSide / kBand;
constexpr int kLaneColumns = kSide / 4;

constexpr int kWarps = (kPanel / kSide) * (kPanel / kSide);

// 64 KiB, which is all that a block may have on the least GPU. Twice the depth was no faster on an H100.
constexpr int kBuffers = 4;
constexpr int kPanelStage = kStagePackets * kPanel;  // in packets
constexpr int kStage = 2 * kPanelStage;

// So many panels of rows pass along the columns together, and stay in the L2 cache.
constexpr int kPanelsAbreast = 16;

// Of a packet in shared memory. The compiler would otherwise work it out anew at every stage.
__device__ unsigned held_address(int packet) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(dynamic_shared<uint4>() + packet));
  return __shfl_sync(kAllLanes, address, lane_id());
}

// Four squares of 8 x 8 halves. Each lane names one row of them.
__device__ uint4 load_fragments(unsigned row) {
  uint4 to;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
               : "r"(row)
               : "memory");
  return to;
}

// 16 rows by 8 columns, 16 deep.
__device__ void multiply_add(float* upper, float* lower, const uint4& a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#else
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#endif
}

// Returns the word as it was. It has no branch, at whose end a warp would wait for that.
__device__ uint32_t add_unless_zero(uint32_t* word, uint32_t count) {
  uint32_t before = 0;
  asm volatile("{ .reg .pred adds; setp.ne.u32 adds, %2, 0; @adds atom.global.add.u32 %0, [%1], %2; }"
               : "+r"(before)
               : "l"(__cvta_generic_to_global(word)), "r"(count));
  return before;
}

// By halving, since an index that is not a constant would move the values out of their registers.
template <int kCount>
__device__ __forceinline__ float one_of(const float* values, int number) {
  if constexpr (kCount == 1) {
    return *values;
  } else {
    const float halves[] = {one_of<kCount / 2>(values, number),
                            one_of<kCount / 2>(values + (kCount / 2), number)};
    return (number & (kCount / 2)) == 0 ? halves[0] : halves[1];
  }
}

// A warp's part of a tile.
class Square {
 public:
  __device__ Square(const Product& product, int64_t first_row, int64_t first_column)
      : product_(product), first_row_(first_row), first_column_(first_column) {}

  // Called by the whole block.
  __device__ __forceinline__ void multiply(int64_t row_panel, int64_t column_panel) {
    const uint4* rows = product_.rounded_rows.panel(row_panel) + threadIdx.x;
    const uint4* columns = product_.rounded_columns.panel(column_panel) + threadIdx.x;
    const unsigned own_copies = held_address(static_cast<int>(threadIdx.x));
    const auto fetch = [&](int /*stage*/, int buffer) {
      auto* to =
          static_cast<uint4*>(__cvta_shared_to_generic(own_copies + (buffer * kStage * sizeof(uint4))));
#pragma unroll
      for (int n = 0; n < kPanelStage; n += kWarps * kWarp) {
        __pipeline_memcpy_async(to + n, rows + n, sizeof(uint4));
        __pipeline_memcpy_async(to + kPanelStage + n, columns + n, sizeof(uint4));
      }
      rows += kPanelStage;
      columns += kPanelStage;
    };
    const int lane = lane_id();
    const unsigned own_rows = held_address((first_row_ % kPanel) + (lane / 16 * kPanel) + (lane % 16));
    const unsigned own_columns = held_address(kPanelStage + (first_column_ % kPanel) +
                                              (lane / 8 % 2 * kPanel) + (lane / 16 * 8) + (lane % 8));
    // A step is multiplied while the next is read, so the tensor cores have work across each barrier.
    Step held{};
    walk_stages<kBuffers, true>(product_.rounded_rows.depth / kStagePackets, fetch,
                                [&](int /*stage*/, int buffer) {
#pragma unroll
                                  for (int at = 0; at < kPanelStage; at += 2 * kPanel) {
                                    Step next;
#pragma unroll
                                    for (int n = 0; n < 4; ++n) {
                                      const unsigned offset = 16 * ((buffer * kStage) + at + (16 * n));
                                      next.rows[n] = load_fragments(own_rows + offset);
                                      next.columns[n] = load_fragments(own_columns + offset);
                                    }
                                    add(held);
                                    held = next;
                                  }
                                });
    add(held);
  }

  // The additions to the sizes are all on their way before the first is needed.
  __device__ __forceinline__ void list(const Shortlists& lists) {
    read_sides();
    unsigned near[kLaneRows];
#pragma unroll
    for (int r = 0; r < kLaneRows; ++r) near[r] = near_columns(r);
    uint32_t slots[kLaneRows];
#pragma unroll
    for (int r = 0; r < kLaneRows; ++r) slots[r] = add_unless_zero(lists.sizes + row(r), __popc(near[r]));
#pragma unroll
    for (int r = 0; r < kLaneRows; ++r) {
      Listed* const entries = lists.entries + (row(r) * lists.capacity);
#pragma unroll 1
      for (; near[r] != 0 && slots[r] < static_cast<uint32_t>(lists.capacity); near[r] &= near[r] - 1) {
        const int c = __ffs(static_cast<int>(near[r])) - 1;
        entries[slots[r]++] = {column(c), one_of<kLaneColumns>(lengths_, c),
                               one_of<kLaneColumns>(sums_[r], c)};
      }
    }
  }

  // A column that one row of a band doubts is measured for them all, so none of them counts it here.
  __device__ __forceinline__ void mark(const Marks& marks, const HitSink* sink) {
    read_sides();
#pragma unroll
    for (int r = 0; r < kLaneRows; ++r) {
      const unsigned near = near_columns(r);
      if (__all_sync(kAllLanes, near == 0) != 0) continue;
      unsigned doubts = sink == nullptr ? near : near & ~sure_columns(r);
      for (int step = 4; step < kWarp; step *= 2) doubts |= __shfl_xor_sync(kAllLanes, doubts, step);
      uint32_t* const words = marks.words + (row(r) / kBand * marks.words_in_band) + (first_column_ / 32);
      if (lane_id() < 4) reinterpret_cast<uint16_t*>(words)[lane_id()] = doubts;
      uint32_t count = __popc(near & ~doubts);
      for (int step = 1; step < 4; step *= 2) count += __shfl_xor_sync(kAllLanes, count, step);
      if (count > 0 && lane_id() % 4 == 0) sink->close({sink->open({}, 0, limits_[r].index).number, count});
    }
  }

 private:
  // 16 coordinates of the square's points.
  struct Step {
    uint4 rows[4];
    uint4 columns[4];
  };

  __device__ __forceinline__ void add(const Step& step) {
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      float* upper = sums_[n / 4 * 2] + (n % 4 * 4);
      float* lower = sums_[(n / 4 * 2) + 1] + (n % 4 * 4);
      const uint4& columns = step.columns[n % 4];
      multiply_add(upper, lower, step.rows[n / 4], columns.x, columns.y);
      multiply_add(upper + 2, lower + 2, step.rows[n / 4], columns.z, columns.w);
    }
  }

  __device__ int64_t row(int r) const { return first_row_ + (r * kBand) + (lane_id() / 4); }
  __device__ uint32_t column(int c) const {
    return first_column_ + (c / 2 * 8) + (lane_id() % 4 * 2) + (c % 2);
  }

  __device__ __forceinline__ void read_sides() {
    const RoundedPoints& columns = product_.rounded_columns;
#pragma unroll
    for (int r = 0; r < kLaneRows; ++r) limits_[r] = product_.limits[row(r)];
#pragma unroll
    for (int c = 0; c < kLaneColumns; c += 2) {
      const float2 lengths = *reinterpret_cast<const float2*>(columns.lengths + column(0) + (c * 4));
      const uint2 indices = *reinterpret_cast<const uint2*>(columns.indices + column(0) + (c * 4));
      lengths_[c] = lengths.x;
      lengths_[c + 1] = lengths.y;
      indices_[c] = indices.x;
      indices_[c + 1] = indices.y;
    }
  }

  __device__ __forceinline__ unsigned near_columns(int r) const {
    const RowMeasures measures(limits_[r].weight, product_.rows.dimensions);
    unsigned near = 0;
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c)
      near |= measures.low(lengths_[c], sums_[r][c]) > limits_[r].outer ? 0 : 1U << c;
    if (near == 0 || limits_[r].index == kNoIndex) return 0;
    const BarredColumns barred(product_.pairing, limits_[r].index);
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) near &= barred.has(indices_[c]) ? ~(1U << c) : ~0U;
    return near;
  }

  __device__ __forceinline__ unsigned sure_columns(int r) const {
    const RowMeasures measures(limits_[r].weight, product_.rows.dimensions);
    unsigned sure = 0;
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c)
      sure |= measures.high(lengths_[c], sums_[r][c]) <= limits_[r].inner ? 1U << c : 0;
    return sure;
  }

  const Product& product_;
  int64_t first_row_;
  int64_t first_column_;
  float sums_[kLaneRows][kLaneColumns] = {};
  RowLimits limits_[kLaneRows];
  float lengths_[kLaneColumns];
  uint32_t indices_[kLaneColumns];
};

struct TileJob {
  Product product;
  int64_t first_panel;  // of the columns
  int64_t panels;
  Shortlists lists;  // these, or else the marks
  Marks marks;
  bool counts;
  HitSink sure;
};

__global__ void __launch_bounds__(kWarps* kWarp, 2) tile_kernel(const __grid_constant__ TileJob job) {
  const Product& product = job.product;
  const auto panels = static_cast<unsigned>(job.panels);
  const unsigned first = blockIdx.x / (kPanelsAbreast * panels) * kPanelsAbreast;
  const unsigned within = blockIdx.x - (first * panels);
  const unsigned abreast = lesser<unsigned>(kPanelsAbreast, (gridDim.x / panels) - first);
  const int64_t row_panel = first + (within % abreast);
  const int64_t column_panel = job.first_panel + (within / abreast);

  // Half the tiles of a triangle have no pair, and none has once its rows are all crowded.
  const uint32_t index = product.limits[(row_panel * kPanel) + threadIdx.x].index;
  const uint32_t past = product.is_triangle ? (column_panel + 1) * kPanel : kNoIndex;
  if (__syncthreads_or(index < past) == 0) return;

  Square square(product, (row_panel * kPanel) + (warp_id() / 2 * kSide),
                (column_panel * kPanel) + (warp_id() % 2 * kSide));
  square.multiply(row_panel, column_panel);
  if (job.lists.entries != nullptr) return square.list(job.lists);
  square.mark(job.marks, job.counts ? &job.sure : nullptr);
}

void launch_tiles(const TileJob& job, cudaStream_t stream) {
  Kernel<TileJob>(tile_kernel, kWarps, kBuffers * kStage * sizeof(uint4))
      .launch(job.product.rounded_rows.panels() * job.panels, job, stream);
}

}  // namespace

void list_columns(const Product& product, int64_t first_panel, int64_t end_panel, const Shortlists& lists,
                  cudaStream_t stream) {
  launch_tiles({product, first_panel, end_panel - first_panel, lists, {}, false, {}}, stream);
}

void mark_columns(const Product& product, int64_t first_panel, int64_t end_panel, const Marks& marks,
                  const HitSink* sure, cudaStream_t stream) {
  launch_tiles(
      {product, first_panel, end_panel - first_panel, {}, marks, sure != nullptr, sure ? *sure : HitSink{}},
      stream);
}

}  // namespace onefold::cuda
