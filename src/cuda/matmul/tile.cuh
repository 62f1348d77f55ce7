// One block's tile of a look: its elements pass through shared memory as they are stored, and are centred,
// weighed and sliced on their way to the tensor cores.
#pragma once

#include "cuda/matmul/patches.cuh"
#include "cuda/runtime/stages.cuh"

namespace onefold::cuda {

enum class Preparing : uint8_t { raw, centred, weighted };

// A finite float times 2^-896, which is its own bits in other places. One multiply-add then widens and
// centres it, which makes a covariance 8% faster on an H100. The survey has seen what is not finite.
__device__ inline double scaled_down(float value) {
  const int bits = __float_as_int(value);
  return __hiloint2double((bits >> 3) & static_cast<int>(0x8fffffff), bits << 29);
}

// A LineSurvey of floats, mostly by their bits, which leaves the float64 units to the product.
struct FloatSurvey {
  double squares = 0;
  unsigned largest = 0;
  unsigned below_least_bit = UINT32_MAX;  // less one, so that 0 wraps round to the greatest

  __device__ void add(float element) {
    const double value = element;
    const unsigned size = __float_as_uint(element) & INT32_MAX;
    const float bit = __uint_as_float(size) - __uint_as_float(size & (size - 1));
    squares = fma(value, value, squares);
    largest = greater(largest, size);
    below_least_bit = lesser(below_least_bit, __float_as_uint(bit) - 1);
  }

  __device__ LineSurvey<double> widened() const {
    const double size = __uint_as_float(largest);
    return {squares, size,
            below_least_bit == UINT32_MAX ? infinity<double>() : __uint_as_float(below_least_bit + 1)};
  }
};

// Each of kWarpsDown rows of warps has kDown patches of rows; each warp has 32 columns. kBlocks run on a
// multiprocessor, out of step, so that one multiplies while another waits, folds or finishes.
template <Look kLookAt, int kWarpsDown, int kDown, int kStages, int kBlocksAtOnce>
struct LookTile {
  static constexpr Look kLook = kLookAt;
  static constexpr bool kSplit = kLook == Look::split;
  using T = std::conditional_t<kSplit, double, float>;
  static constexpr int kSize = Packet<T>::kSize;
  static constexpr int kAcross =
      4 / kSize;  // a warp's patches of columns, and the patches in a stage's depth
  static constexpr int kWarpsAcross = kLookWarps / kWarpsDown;
  static constexpr int kRows = kWarpsDown * kDown * 8 * kSize;
  static constexpr int kColumns = kWarpsAcross * 32;
  static constexpr int kEntries = kRows * kColumns;
  static constexpr int kBlocks = kBlocksAtOnce;

  // With one row of warps, each element of the columns passes just one lane. Surveying it there spares a
  // product with few rows half of its reading.
  static constexpr bool kSurveys = kWarpsDown == 1;

  using RowCopier = SideCopier<T, false, kRows>;
  using ColumnCopier = SideCopier<T, true, kColumns>;
  static constexpr int kStage = RowCopier::kPackets + ColumnCopier::kPackets;
  static constexpr int kSharedBytes = (16 * kStages * kStage) + (8 * (kSplit ? 2 : 1) * kEntries);

  // A lane has kLaneRows by 4 pairs of entries.
  static constexpr int kLaneRows = kDown * kSize;
  static constexpr int kPairs = kLaneRows * 4;

  // The totals, and after them any high parts.
  __device__ static double2* pair_at(int pair, int thread) {
    return dynamic_shared<double2>() + (kStages * kStage) + (pair * kLookThreads) + thread;
  }

  __device__ static double* total_at(unsigned row, unsigned column) {
    const unsigned warp = (row / (8 * kLaneRows) * kWarpsAcross) + (column / 32);
    const unsigned lane_row = (row / (8 * kSize) % kDown * kSize) + (row % kSize);
    const unsigned fragment = (column % 32 / (8 * kSize) * kSize) + (column % kSize);
    const unsigned g = row / kSize % 8;
    const unsigned in_fragment = column / kSize % 8;
    return &pair_at((lane_row * 4) + fragment, (warp * kWarp) + (4 * g) + (in_fragment / 2))->x +
           (in_fragment % 2);
  }

  // Leaves the totals in shared memory. With kSurveys, a matrix product calls `surveyed(column, survey)`.
  template <class Surveyed>
  __device__ __forceinline__ static void multiply(const Panel& panel, const Chains& chains,
                                                  const Entry& corner, int64_t first, int64_t depth,
                                                  Surveyed surveyed) {
    if (!panel.is_centred()) {
      Walk<Preparing::raw> walk(panel, corner);
      walk.run(chains, corner, first, depth);
      if constexpr (kSurveys) walk.hand_in_surveys(surveyed);
    } else if (!panel.is_weighted()) {
      Walk<Preparing::centred>(panel, corner).run(chains, corner, first, depth);
    } else {
      Walk<Preparing::weighted>(panel, corner).run(chains, corner, first, depth);
    }
    __syncthreads();
  }

 private:
  template <Preparing kPreparing>
  class Walk {
   public:
    __device__ __forceinline__ Walk(const Panel& panel, const Entry& corner) : panel_(panel) {
      const auto line_of = [&](bool of_columns, int64_t first, int n) {
        const int64_t line = first + (n / kSize * 8 * kSize) + (lane_id() / 4 * kSize) + (n % kSize);
        const int64_t number =
            panel.line_number(of_columns, corner.batch, lesser(line, panel.side(of_columns).count - 1));
        return Line{kPreparing == Preparing::raw ? 0 : panel.centres[number],
                    kSplit ? panel.bounds[number].top : 0};
      };
#pragma unroll
      for (int n = 0; n < kLaneRows; ++n)
        rows_[n] = line_of(false, corner.row + (warp_id() / kWarpsAcross * 8 * kLaneRows), n);
#pragma unroll
      for (int n = 0; n < 4; ++n)
        columns_[n] = line_of(true, corner.column + (warp_id() % kWarpsAcross * 32), n);
    }

    __device__ __forceinline__ void run(const Chains& chains, const Entry& corner, int64_t first,
                                        int64_t depth) {
      const int stages = static_cast<int>(divide_up<int64_t>(depth, kStageDepth));
      const int last_steps = static_cast<int>(depth - (int64_t{stages - 1} * kStageDepth));
      RowCopier rows(panel_, corner.batch, corner.row, first, depth);
      ColumnCopier columns(panel_, corner.batch, corner.column, first, depth);
#pragma unroll
      for (int p = 0; p < kPairs; ++p) {
        chain_[p] = {kMark, kMark};
        exact_[0][p] = exact_[1][p] = *own_pair(p) = {0, 0};
        if (kSplit) *own_pair(kPairs + p) = {0, 0};
      }
      const int chain_stages = chains.length / kStageDepth;  // a power of two
      walk_stages<kStages>(
          stages,
          [&](int stage, int buffer) {
            const int steps = stage + 1 < stages ? kStageDepth : last_steps;
            rows.start(buffer * kStage, stage, steps);
            columns.start((buffer * kStage) + RowCopier::kPackets, stage, steps);
          },
          [&](int stage, int buffer) {
            if constexpr (kPreparing == Preparing::weighted) {
              const int64_t k = (int64_t{stage} * kStageDepth) + (lane_id() % kStageDepth);
              frequency_ = k < depth ? panel_.frequencies.weight(first + k) : 0;
              reliability_ = k < depth ? panel_.reliabilities.weight(first + k) : 0;
            }
#pragma unroll
            for (int half = 0; half < kAcross; ++half)
              use(dynamic_shared<Packet<T>>() + (buffer * kStage) + (half * kSize * kWarp), half * 4 * kSize);
            if (((stage + 1) & (chain_stages - 1)) != 0 && stage + 1 < stages) return;
            chains.compensated ? fold(true) : fold(false);
          });
    }

    template <class Surveyed>
    __device__ __forceinline__ void hand_in_surveys(Surveyed surveyed) const {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const LineSurvey<double> survey = merge_lanes(surveys_[j].widened(), 4);
        if (lane_id() % 4 == 0) surveyed(static_cast<int>(threadIdx.x) + j, survey);
      }
    }

   private:
    struct Line {
      double centre;
      double top;
    };

    __device__ static double2* own_pair(int pair) { return pair_at(pair, static_cast<int>(threadIdx.x)); }

    // What the look multiplies. `step` counts in the stage.
    template <bool kOfColumn>
    __device__ __forceinline__ auto factor_of(T stored, const Line& line, int step) const {
      constexpr bool kWeighs = kOfColumn && kPreparing == Preparing::weighted;
      const double f = kWeighs ? __shfl_sync(kAllLanes, frequency_, step) : 1;
      const double a = kWeighs ? __shfl_sync(kAllLanes, reliability_, step) : 1;
      if constexpr (kSplit) {
        // Adding -0 changes nothing, so the compiler leaves it out.
        Estimate element =
            kPreparing == Preparing::raw ? Estimate{stored, -0.0} : centred(stored, line.centre);
        if constexpr (kWeighs) element = weighed(element, f, a);
        return Slices<double, kOfColumn>(element.high, element.low, line.top);
      } else if constexpr (kPreparing == Preparing::raw) {
        return double{stored};
      } else {
        const double element = fma(scaled_down(stored), 0x1p896, -line.centre);
        return kWeighs ? f * a * element : element;
      }
    }

    // The patches of one depth, which begins at `first_step` of the stage.
    __device__ __forceinline__ void use(const Packet<T>* patches, int first_step) {
      const Packet<T>* row_patches = patches + (warp_id() / kWarpsAcross * kDown * kLookThreads);
      const Packet<T>* column_patches =
          patches + RowCopier::kPackets + (warp_id() % kWarpsAcross * kAcross * kLookThreads);
      const int step = first_step + (lane_id() % 4 * kSize);
#pragma unroll
      for (int across = 0; across < kAcross; ++across) {
        const Square<T> b(column_patches + (across * kLookThreads), panel_.columns.lies_along_lines);
        if constexpr (kSurveys && kPreparing == Preparing::raw) {
#pragma unroll
          for (int n = 0; n < 16; ++n) surveys_[n % 4].add(b.of[n % 4][n / 4]);
        }
#pragma unroll
        for (int down = 0; down < kDown; ++down) {
          const Square<T> a(row_patches + (down * kLookThreads), panel_.rows.lies_along_lines);
#pragma unroll
          for (int n = 0; n < kSize * kSize * kSize / 4; ++n) {
            const int j = n % kSize;
            const int i = 2 * (n / kSize % (kSize / 2));
            const int k = 2 * (n / (kSize * kSize / 2));
            const auto row = [&](int r, int s) {
              return factor_of<false>(a.of[i + r][k + s], rows_[(down * kSize) + i + r], 0);
            };
            const auto column = [&](int s) {
              return factor_of<true>(b.of[j][k + s], columns_[(across * kSize) + j], step + k + s);
            };
            multiply((((down * kSize) + i) * 4) + (across * kSize) + j, row(0, 0), row(0, 1), row(1, 0),
                     row(1, 1), column(0), column(1));
          }
        }
      }
    }

    // Two steps of two rows and of a column.
    template <class Row, class Column>
    __device__ __forceinline__ void multiply(int pair, Row a00, Row a01, Row a10, Row a11, Column b0,
                                             Column b1) {
      if constexpr (kSplit) {
        const auto add = [&](double2* sums, int r, int c) {
          multiply_fragment(sums[pair], sums[pair + 4], {a00.of[r], a01.of[r]}, {a10.of[r], a11.of[r]},
                            {b0.of[c], b1.of[c]});
        };
        add(chain_, 2, 0);
        add(exact_[0], 0, 0);
        add(exact_[1], 1, 0);
        add(chain_, 3, 1);
      } else {
        multiply_fragment(chain_[pair], chain_[pair + 4], {a00, a01}, {a10, a11}, {b0, b1});
      }
    }

    __device__ __forceinline__ void fold(bool compensated) {
#pragma unroll
      for (int p = 0; p < kPairs; ++p) {
        double2& next = chain_[p];
        if constexpr (kSplit) {
          double2 high = *own_pair(kPairs + p);
          next = {fold_exact_chains(high.x, exact_[0][p].x, exact_[1][p].x, next.x),
                  fold_exact_chains(high.y, exact_[0][p].y, exact_[1][p].y, next.y)};
          *own_pair(kPairs + p) = high;
          exact_[0][p] = exact_[1][p] = {0, 0};
        }
        double2 total = *own_pair(p);
        next = {fold_chain(total.x, next.x, compensated), fold_chain(total.y, next.y, compensated)};
        *own_pair(p) = total;
      }
    }

    const Panel& panel_;
    Line rows_[kLaneRows];
    Line columns_[4];
    double frequency_ = 0;  // of the step that has this lane's number
    double reliability_ = 0;
    FloatSurvey surveys_[4];
    double2 chain_[kPairs];
    double2 exact_[2][kPairs];
  };
};

}  // namespace onefold::cuda
