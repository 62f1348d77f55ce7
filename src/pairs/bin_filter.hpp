// Decides most even bins in float32, for Euclidean distances in up to three dimensions, open or in an upright
// box. The rest are redone in float64, so every pair lands where its float64 distance says.
//
// The proof. Lengths are in bins, and u = 2^-24. A tile of rows has an origin, and lies within R of it.
// A pair at distance t has offsets a and b from the origin (to the nearest image), with |a| <= R and
// |b| <= t + R. We compute s = sqrt(|a - b|^2) + c, where c lines the bins up with the integers.
// The errors are at most:
//
//   rounding a and b to float32            u (t + 2R)
//   a - b                                  u t           in a box u (t + 2R), as it is not yet wrapped
//   in a box, L - |a - b|                  2u (t + 2R)   from rounding L; it is chosen only where
//                                                        L <= 2 |a - b|, and is then exact (Sterbenz)
//   the sum of squares, seen in its root   1.5u t
//   the root                               2u t          PTX's bound for sqrt.approx, which a test checks
//   rounding c, and adding it              u c + u (t + c)
//   rounding the last factor               u (t + c)
//   float64: the offsets, the distance itself, and edges that are not quite even: E
//
// That is 7.5u t + u (2R + 3c) + E, or in a box 9.5u t + u (8R + 3c) + E. Whole bins are added to c until
// c > 1.25 R + E / u + 1, which brings the total strictly below e (t + c) for e = 8u, or 10u in a box; what
// is left over covers the terms in u^2 and any underflow. Rounding is monotonic, so where s (1 - e) and
// s (1 + e) round to the same integer, t + c lies strictly inside that integer's bin.
#pragma once

#include <optional>
#include <span>

#include "pairs/sinks.hpp"

namespace onefold::detail {

// A GPU's cell with a sum is a fixed-point number in 32-bit words. The last has the count, above a field in
// which a term takes kTopBits and a sign. A term with bits below `lowest` goes to the exact table instead.
struct TermWindow {
  static constexpr int kTopBits = 7;
  static constexpr int kMostWords = 4;
  static constexpr int kMostBits = kTopBits + (32 * (kMostWords - 1));

  int words = 1;  // without sums
  int lowest = 0;
};

// Its table has a cell for every step from distance 0 on, with one spare at the start. The last takes all
// that is beyond the range.
struct BinFilter {
  HistogramSink exact;
  int first_cell;  // of bin 0
  double offset;   // c, less its whole bins
  double error;    // E / u
  bool periodic;
  TermWindow window = {};  // on a GPU
  int top = 0;             // every term is below 2^top

  ONEFOLD_INLINE int cells() const { return first_cell + exact.find.bins + 1; }

  // The cell of a pair that was in doubt.
  template <bool kPeriodic>
  ONEFOLD_INLINE int settle(const PairTasks& tasks, int64_t row, int64_t column) const {
    const Place own = tasks.rows.coordinates(row);
    const Place other = tasks.columns.coordinates(column);
    const Point<double> a(own.at, 1, kAxes);
    const Point<double> b(other.at, 1, kAxes);
    const auto& parameters = tasks.metric.in_double;
    const int bin = exact.find(kPeriodic ? distance<Orthorhombic>(parameters, a, b)
                                         : distance<Euclidean>(parameters, a, b));
    return bin < 0 ? cells() - 1 : first_cell + bin;
  }

  // From `origin` to the nearest image of `coordinate`.
  template <class L, bool kPeriodic>
  ONEFOLD_INLINE static typename L::Real offset_of(const PairTasks& tasks, int axis,
                                                   typename L::Real coordinate, double origin) {
    return kPeriodic ? Orthorhombic<L>::wrap(tasks.metric.in_double, axis, coordinate - origin)
                     : coordinate - origin;
  }
};

// The filter for one tile of rows. Lengths are scaled so that the last cell is at 1, since a GPU clamps to
// that for free.
class TileFilter {
 public:
  // `radius` is R, in the points' own unit.
  ONEFOLD_INLINE TileFilter(const BinFilter& filter, const PairTasks& tasks, double radius) {
    const double wanted = (1.25 * radius * filter.exact.find.inverse_step) + filter.error + 2;
    blind_ = !(wanted < kMostAdded);
    const int added = blind_ ? 1 : static_cast<int>(wanted) + 1;
    const double last = added - 2 + filter.cells();
    const double margin = (filter.periodic ? 10 : 8) * 0x1p-24;
    scale_ = filter.exact.find.inverse_step / last;
    offset_ = static_cast<float>((added + filter.offset) / last);
    below_ = static_cast<float>(last * (1 - margin));
    above_ = static_cast<float>(last * (1 + margin));
    base_ = bit_cast<uint32_t>(float{kWhole}) + added - 1;
    for (int k = 0; k < kAxes; ++k) lengths_[k] = static_cast<float>(tasks.space.periods[k] * scale_);
  }

  // The tile is too wide for float32 to tell bins apart: put its rows at infinity, and doubt every pair.
  ONEFOLD_INLINE bool blind() const { return blind_; }

  ONEFOLD_INLINE double scale() const { return scale_; }

  // A cell's number plus this is its code.
  ONEFOLD_INLINE uint32_t base() const { return base_; }

  // `F` is float32 lanes, with `least(a, b)` and `at_most_one(x)`.
  template <class F, bool kPeriodic>
  ONEFOLD_INLINE typename F::Real measure(const typename F::Real (&a)[kAxes],
                                          const typename F::Real (&b)[kAxes]) const {
    typename F::Real sum{};
    ONEFOLD_UNROLL
    for (int k = 0; k < kAxes; ++k) {
      auto difference = a[k] - b[k];
      if constexpr (kPeriodic) difference = F::least(F::abs(difference), lengths_[k] - F::abs(difference));
      sum = k == 0 ? difference * difference : F::fma(difference, difference, sum);
    }
    return F::at_most_one(F::sqrt(sum) + offset_);
  }

  // The code of a measure's cell, if the two agree.
  template <class F>
  ONEFOLD_INLINE typename F::Bits low_code(typename F::Real measured) const {
    return bit_cast<typename F::Bits>(F::fma(measured, F::all(below_), F::all(kWhole)));
  }
  template <class F>
  ONEFOLD_INLINE typename F::Bits high_code(typename F::Real measured) const {
    return bit_cast<typename F::Bits>(F::fma(measured, F::all(above_), F::all(kWhole)));
  }

  // Together they keep e s below a quarter, so the clamped value is never in doubt.
  static constexpr int kMostAdded = 1 << 17;
  static constexpr int kMostCells = 1 << 18;

 private:
  static constexpr float kWhole = 0x1p23F;  // adding it leaves the nearest integer in the last bits

  double scale_;
  float offset_;
  float below_;
  float above_;
  float lengths_[kAxes];
  uint32_t base_;
  bool blind_;
};

// `edges` are on the host; `placed_edges` are the same where the work runs.
BinFinder bin_finder(std::span<const double> edges, const double* placed_edges);

// For terms below 2^top, of the rows' and the columns' values. None if a sample says that many would not fit.
std::optional<TermWindow> term_window(Term term, std::span<const double> rows,
                                      std::span<const double> columns, int top);

// None where the filter does not apply, or needs more than `most_cells`. `magnitude` bounds every coordinate.
// In a tilted box each image of a leaf is measured as in open space.
std::optional<BinFilter> bin_filter(const HistogramSink& exact, const MetricPlan& metric, int dimensions,
                                    double magnitude, int most_cells);

}  // namespace onefold::detail
