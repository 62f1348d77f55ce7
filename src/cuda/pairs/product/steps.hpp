// The steps of a search through the float16 filter, and what passes between them. None waits.
#pragma once

#include "cuda/runtime/scratch.hpp"
#include "pairs/sinks.hpp"

namespace onefold::cuda {

using namespace detail;

inline constexpr int kPanel = 128;  // the points on a side of a tile
inline constexpr int kPacketHalves = 8;
inline constexpr int kStagePackets = 4;  // of a point
inline constexpr int kBand = 8;          // the rows that share their marks, and are measured together

// A number that many are divided by, which come of points that are stored as T.
template <class T>
struct Divisor {
  double value = 1;
  double inverse = 1;

  ONEFOLD_INLINE static Divisor of(double value) { return {value, 1 / value}; }

  // What comes of float32 points is far from underflow and overflow. One correction then brings the quotient
  // within an ulp, and by Markstein's theorem a second rounds it correctly.
  ONEFOLD_INLINE double quotient(double dividend) const {
    using L = ScalarLanes<double>;
    if constexpr (sizeof(T) == sizeof(double)) {
      return dividend / value;
    } else {
      const double rough = dividend * inverse;
      const double near = L::fma(L::fma(-rough, value, dividend), inverse, rough);
      return L::fma(L::fma(-near, value, dividend), inverse, near);
    }
  }
};

// It holds the same numbers for either T.
template <class T>
using UnitOf = UnitLength<double, Divisor<T>>;

// Points in float32 or float64, each in whole, aligned packets of 16 bytes.
struct ExactPoints {
  const char* data = nullptr;
  int64_t stride = 0;  // in bytes
  int64_t first = 0;   // the index of the first
  int64_t count = 0;
  int dimensions = 0;
  bool single = false;
  UnitOf<double>* units = nullptr;  // unless the metric takes the points as they are
  bool estimates_units = false;     // for `cosine`, where they are centred and rounded; see half_filter.cuh
};

struct HeldPoints {
  ExactPoints points;
  std::shared_ptr<void> copy;
  std::shared_ptr<void> units;
};

// The indices at the positions: those in `list`, or else `step` apart round the points.
struct PointOrder {
  const uint32_t* list = nullptr;
  int64_t step = 1;
  bool keeps_origin = false;  // as the rows of `dot` do
};

// With room for its own rounding and for that of the row's float64 distances.
struct RowBase {
  double low;
  double high;
};

// Directions and lengths, as in half_filter.cuh, by position. The last panel is filled up with zeros.
struct RoundedPoints {
  uint4* packets = nullptr;  // [panel][packet of a point][point], from `first_held` on
  int64_t first_held = 0;
  RowBase* bases = nullptr;
  float* lengths = nullptr;
  uint32_t* indices = nullptr;  // kNoIndex for a point that pairs with none
  int64_t count = 0;
  int depth = 0;                  // in packets; whole stages
  const double* scale = nullptr;  // and after it the scaled centre, as [half of a packet][packet]

  ONEFOLD_INLINE int64_t panels() const { return divide_up<int64_t>(count, kPanel); }
  ONEFOLD_INLINE uint4* panel(int64_t number) const {
    return packets + ((number - first_held) * depth * kPanel);
  }
};

ONEFOLD_INLINE int depth_of(int dimensions) {
  return divide_up(dimensions, kStagePackets * kPacketHalves) * kStagePackets;
}

// A pair is past the row's radius if its low measure is above `outer`, and within it if its high measure is
// at most `inner`.
struct alignas(16) RowLimits {
  float weight;
  float outer;
  float inner;
  uint32_t index;  // kNoIndex for a row that takes no more columns
};

// A batch of rows and all the columns.
struct Product {
  ExactPoints rows;
  ExactPoints columns;
  RoundedPoints rounded_rows;
  RoundedPoints rounded_columns;
  RowLimits* limits;  // by position, padding included
  double radius;      // of every row, unless it `has_radii`
  double* radii;      // of a search for the nearest, by index from the first row's
  bool has_radii;
  Pairing pairing;   // by index
  bool is_triangle;  // rows take only later indices, and a column's position is its index
  MetricPlan metric;
};

// A column that the filter has not ruled out. Once it is measured, a SignedCandidate takes its place.
struct alignas(16) Listed {
  uint32_t position;
  float length;
  float product;
};

// A row with too many columns in doubt for its shortlist. Rows with one `pivot` have much the same ones.
struct CrowdedRow {
  uint32_t index;
  uint32_t pivot;  // the first position in doubt
  float share;     // of the columns, roughly
};

struct Shortlists {
  Listed* entries;
  uint32_t* sizes;  // past the capacity if some were lost
  int capacity;
  int k;
  int most;  // a row that has more is crowded
  CrowdedRow* crowded;
  uint32_t* crowded_count;
  uint32_t* is_crowded;  // by position
};

// For each band of rows, a bit for each column that any of them is in doubt about.
struct Marks {
  uint32_t* words;
  int64_t words_in_band;

  // The bits lie as a warp holds the products of 64 columns: 16 for each lane of four.
  ONEFOLD_INLINE static uint32_t position_of(int64_t word, int bit) {
    const int lane = (static_cast<int>(word % 2) * 2) + (bit / 16);
    return static_cast<uint32_t>((word / 2 * 64) + (bit % 16 / 2 * 8) + (lane * 2) + (bit % 2));
  }
};

using SignedHeaps = NearestHeaps<SignedCandidate>;

// points.cu
HeldPoints exact_points(const Rows& rows, int64_t first, int64_t count, cudaStream_t stream);

// Those points as the metric takes them.
HeldPoints with_units(HeldPoints held, Preparation preparation, cudaStream_t stream);

// Of the columns in the lists that are not crowded.
void find_units(const Product& product, const Shortlists& lists, cudaStream_t stream);

// A scale and a centre. That is the point `index`, or for kNoIndex amid the points.
Scratch<double> choose_centre(const ExactPoints& points, uint32_t index, cudaStream_t stream);

// The panels from `to.first_held` to `end_panel`.
void round_points(const ExactPoints& points, const PointOrder& order, const RoundedPoints& to,
                  int64_t end_panel, cudaStream_t stream);

// copies.cu: the indices, with kNoIndex for points that have more than k copies at lower indices.
Scratch<uint32_t> without_spare_copies(const ExactPoints& points, const RoundedPoints& rounded, int k,
                                       cudaStream_t stream);

// tiles.cu. With `sure`, the pairs that are certainly within the radius are counted there, or else marked.
void list_columns(const Product& product, int64_t first_panel, int64_t end_panel, const Shortlists& lists,
                  cudaStream_t stream);
void mark_columns(const Product& product, int64_t first_panel, int64_t end_panel, const Marks& marks,
                  const HitSink* sure, cudaStream_t stream);

// shortlists.cu. `met` columns have been listed.
void set_limits(const Product& product, cudaStream_t stream);
void shorten_lists(const Product& product, const Shortlists& lists, int64_t met, cudaStream_t stream);

// recheck.cu
void finish_lists(const Product& product, const Shortlists& lists, const NearestOutput& out,
                  cudaStream_t stream);
void recheck_marks(const Product& product, const Marks& marks, const HitSink& sink, cudaStream_t stream);
void recheck_marks(const Product& product, const Marks& marks, int k, const NearestOutput& out,
                   cudaStream_t stream);

}  // namespace onefold::cuda
