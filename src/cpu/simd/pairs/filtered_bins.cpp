// A task of a histogram through the float32 filter.
#include "cpu/pairs/bins.hpp"
#include "cpu/simd/pairs/row_leaf.hpp"
#include "cpu/simd/reduce/window_lanes.hpp"

namespace onefold::cpu {
namespace {

struct FilterLanes : SimdLanes<float> {
  ONEFOLD_INLINE static Real least(Real a, Real b) { return lane_min(b, a); }
  ONEFOLD_INLINE static Real at_most_one(Real x) { return lane_min(x, all(1)); }
};

template <class T>
using LeafCoordinates = T[kAxes][kLeaf];

template <FormulaId kFormula>
class FilteredTask {
  using F = FilterLanes;
  using Doubles = Vector<double>;
  using Tilted = Triclinic<SimdLanes<double>>;
  static constexpr bool kPeriodic = kFormula == FormulaId::orthorhombic;
  static constexpr bool kTilted = kFormula == FormulaId::triclinic;

 public:
  FilteredTask(const PairTasks& tasks, const Task& task, const BinFilter& filter, const FilterTable& table)
      : tasks_(tasks),
        task_(task),
        filter_(filter),
        table_(table),
        leaf_(tasks, task, filter.exact.find.high) {}

  int64_t count() {
    uint32_t rows = leaf_.real;
    int64_t pairs = 0;
    const auto near = [&](const Bounds& bounds) { return (rows = leaf_.near(bounds)) != 0; };
    if (!tasks_.has_work(task_, near)) return 0;
    const TileFilter tile = prepare_rows();
    tasks_.each_leaf(task_, near, [&](int64_t number) {
      count_leaf(tile, rows, number);
      pairs += kLeaf * kLeaf;
    });
    return pairs;
  }

 private:
  ONEFOLD_INLINE void find_offsets(const PointTree& tree, int64_t first,
                                   LeafCoordinates<double>& offsets) const {
    const double* points = tree.points.at<double>(first);
    for (int k = 0; k < kAxes; ++k) {
      for (int lane = 0; lane < kLeaf; lane += kLanes<double>) {
        Vector<double> found = {};
        if (k < tree.points.dimensions) {
          found = BinFilter::offset_of<SimdLanes<double>, kPeriodic>(
              tasks_, k, load<Vector<double>>(points + (k * kLeaf) + lane), origin_[k]);
        }
        store(&offsets[k][lane], found);
      }
    }
  }

  // Of fractional coordinates.
  struct Span {
    double low;
    double high;
  };

  // From the leaf's first point.
  ONEFOLD_INLINE void find_tilted_offsets(const PointTree& tree, int64_t first, uint32_t real,
                                          LeafCoordinates<double>& offsets, Span (&spans)[kAxes]) const {
    const MetricParameters<double>& box = tasks_.metric.in_double;
    const double* points = tree.points.at<double>(first);
    Doubles low[kAxes] = {};
    Doubles high[kAxes] = {};
    for (int lane = 0; lane < kLeaf; lane += kLanes<double>) {
      Doubles lanes = {};
      for (int k = 0; k < kLanes<double>; ++k) lanes[k] = lane + k;
      const auto is_real = lanes < static_cast<double>(__builtin_popcount(real));
      const auto offset = [&](int k) {
        return is_real ? load<Doubles>(points + (k * kLeaf) + lane) - points[k * kLeaf] : Doubles{};
      };
      const auto d =
          Tilted::wrap(box, {offset(0), offset(1), tree.points.dimensions > 2 ? offset(2) : Doubles{}});
      store(offsets[0] + lane, d.x);
      store(offsets[1] + lane, d.y);
      store(offsets[2] + lane, d.z);
      for (int k = 0; k < kAxes; ++k) {
        low[k] = lane_min(low[k], Tilted::dot(d, box.reciprocal[k]));
        high[k] = lane_max(high[k], Tilted::dot(d, box.reciprocal[k]));
      }
    }
    for (int k = 0; k < kAxes; ++k) spans[k] = {least_lane<double>(low[k]), greatest_lane<double>(high[k])};
  }

  // Calls `use(shift)` with the offset of each image of the leaf's first point whose leaf may be in range.
  template <class Use>
  ONEFOLD_INLINE void each_image(int64_t first, const Span (&spans)[kAxes], Use use) const {
    using One = Triclinic<ScalarLanes<double>>;
    const MetricParameters<double>& box = tasks_.metric.in_double;
    const Place anchor = tasks_.columns.coordinates(first);
    const One::State apart =
        One::wrap(box, {anchor.at[0] - origin_[0], anchor.at[1] - origin_[1], anchor.at[2] - origin_[2]});
    // The filter's own test keeps float64's errors far below this part of a bin.
    const double range = filter_.exact.find.high + (0x1p-5 / filter_.exact.find.inverse_step);
    int from[kAxes];
    int to[kAxes];
    for (int k = 0; k < kAxes; ++k) {
      const double reach = range / tasks_.space.periods[k];
      const bool wraps =
          k < tasks_.columns.points.dimensions &&
          One::dot({box.basis[k][0], box.basis[k][1], box.basis[k][2]}, box.reciprocal[k]) != 0;
      const double at = One::dot(apart, box.reciprocal[k]);
      from[k] = wraps ? static_cast<int>(__builtin_ceil(row_spans_[k].low - reach - spans[k].high - at)) : 0;
      to[k] = wraps ? static_cast<int>(__builtin_floor(row_spans_[k].high + reach - spans[k].low - at)) : 0;
    }
    for (int a = from[0]; a <= to[0]; ++a) {
      for (int b = from[1]; b <= to[1]; ++b) {
        const One::State moved = One::moved(One::moved(apart, -a, box.basis[0]), -b, box.basis[1]);
        for (int c = from[2]; c <= to[2]; ++c) use(One::moved(moved, -c, box.basis[2]));
      }
    }
  }

  TileFilter prepare_rows() {
    const Point<double> origin = tasks_.rows.points.point<double>(leaf_.first);
    for (int k = 0; k < origin.size(); ++k) origin_[k] = origin[k];
    LeafCoordinates<double> offsets;
    if constexpr (kTilted) {
      find_tilted_offsets(tasks_.rows, leaf_.first, leaf_.real, offsets, row_spans_);
    } else {
      find_offsets(tasks_.rows, leaf_.first, offsets);
    }
    if (table_.limbs != nullptr)
      each_bit(leaf_.real, [&](int row) {
        row_values_[row] = filter_.exact.row_values[tasks_.rows.indices[leaf_.first + row]];
      });
    double square = 0;
    each_bit(leaf_.real, [&](int row) {
      double sum = 0;
      for (const auto& axis : offsets) sum += axis[row] * axis[row];
      square = greater(square, sum);
    });
    const TileFilter tile(filter_, tasks_, __builtin_sqrt(square));
    for (int k = 0; k < kAxes; ++k) {
      for (int row = 0; row < kLeaf; ++row) {
        rows_[k][row] =
            tile.blind() ? -infinity<float>() : static_cast<float>(offsets[k][row] * tile.scale());
      }
    }
    return tile;
  }

  ONEFOLD_INLINE void count_leaf(const TileFilter tile, uint32_t rows, int64_t number) const {
    const int64_t first = tasks_.columns.first_position(task_.frame, number);
    const uint32_t real = real_lanes(tasks_.columns, number);
    const bool all = tasks_.allows_all(task_, number);
    alignas(64) double values[kLeaf];
    for (int lane = 0; lane < kLeaf && table_.limbs != nullptr; ++lane)
      values[lane] =
          (real >> lane & 1) != 0 ? filter_.exact.column_values[tasks_.columns.indices[first + lane]] : 0;
    LeafCoordinates<double> offsets;
    alignas(64) LeafCoordinates<float> columns;
    const auto narrow = [&](int k, double shift) {
      for (int lane = 0; lane < kLeaf; ++lane)
        columns[k][lane] =
            static_cast<float>((kTilted ? offsets[k][lane] + shift : offsets[k][lane]) * tile.scale());
    };
    const auto allowed = [&](int row) { return all ? real : real & leaf_.allowed(row, first); };
    uint32_t inside[kLeaf];
    if constexpr (kTilted) {
      Span spans[kAxes];
      find_tilted_offsets(tasks_.columns, first, real, offsets, spans);
      uint32_t left[kLeaf];  // a pair in doubt is settled for all its images at once
      each_bit(rows, [&](int row) { left[row] = allowed(row); });
      each_image(first, spans, [&](auto shift) {
        narrow(0, shift.x);
        narrow(1, shift.y);
        narrow(2, shift.z);
        count_columns(tile, rows, first, columns, values, [&](int row) { return left[row]; }, inside);
        each_bit(rows, [&](int row) { left[row] &= ~inside[row]; });
      });
    } else {
      find_offsets(tasks_.columns, first, offsets);
      for (int k = 0; k < kAxes; ++k) narrow(k, 0);
      count_columns(tile, rows, first, columns, values, allowed, inside);
    }
  }

  // Leaves each row's columns that it has counted in `inside`.
  template <class Allowed>
  ONEFOLD_INLINE void count_columns(const TileFilter tile, uint32_t rows, int64_t first,
                                    const LeafCoordinates<float>& columns, const double* values,
                                    Allowed allowed_of, uint32_t* inside) const {
    const int log_copies = table_.log_copies;
    const uint32_t last_code = tile.base() + filter_.cells() - 1;
    F::Bits copies[kLeaf / kLanes<float>];
    for (int lane = 0; lane < kLeaf; ++lane)
      copies[lane / kLanes<float>][lane % kLanes<float>] = lane & ((1 << log_copies) - 1);

    // All are measured before any is counted, so that the square roots overlap.
    alignas(64) uint32_t slots[kLeaf][kLeaf];
    each_bit(rows, [&](int row) {
      const F::Real a[kAxes] = {F::all(rows_[0][row]), F::all(rows_[1][row]), F::all(rows_[2][row])};
      uint32_t doubtful = tile.blind() ? UINT32_MAX : 0;
      uint32_t counted = 0;
#pragma GCC unroll 8
      for (int lane = 0; lane < kLeaf; lane += kLanes<float>) {
        const F::Real b[kAxes] = {load<F::Real>(columns[0] + lane), load<F::Real>(columns[1] + lane),
                                  load<F::Real>(columns[2] + lane)};
        const F::Real measured = tile.measure<F, kPeriodic>(a, b);
        const F::Bits code = tile.high_code<F>(measured);
        doubtful |= lane_bits(code != tile.low_code<F>(measured)) << lane;
        counted |= lane_bits(code != last_code) << lane;
        const F::Bits slot = ((code - tile.base()) << log_copies) + copies[lane / kLanes<float>];
        store(&slots[row][lane], slot);
      }
      const uint32_t allowed = allowed_of(row);
      if ((doubtful & allowed) != 0) settle(tile.blind(), row, first, doubtful & allowed, slots[row]);
      inside[row] = (counted | doubtful) & allowed;
    });
    if (table_.limbs != nullptr) return add_terms(rows, inside, slots, values);
    uint32_t* const counts = table_.counts;
    each_bit(rows, [&](int row) {
      if (inside[row] != UINT32_MAX)
        return each_bit(inside[row], [&](int column) { ++counts[slots[row][column]]; });
#pragma GCC unroll 16
      for (int column = 0; column < kLeaf; column += 2) {
        const auto two = load<uint64_t>(&slots[row][column]);
        ++counts[static_cast<uint32_t>(two)];
        ++counts[two >> 32];
      }
    });
  }

  __attribute__((noinline)) void add_terms(uint32_t rows, const uint32_t* inside,
                                           const uint32_t (*slots)[kLeaf], const double* values) const {
    using Limbs = Vector<int64_t, 2>;
    const bool product = filter_.exact.term == Term::product;
    const int top = table_.top;
    uint32_t* const counts = table_.counts;
    int64_t* const cells = table_.limbs;
    each_bit(rows, [&](int row) {
      if (inside[row] == 0) return;
      alignas(64) Limbs limbs[kLeaf];
      alignas(64) double terms[kLeaf];
      uint32_t spilled = 0;
#pragma GCC unroll 8
      for (int lane = 0; lane < kLeaf; lane += kLanes<double>) {
        const auto other = load<Doubles>(values + lane);
        const Doubles term =
            product ? row_values_[row] * other : (row_values_[row] - other) * (row_values_[row] - other);
        // Two limbs of whole units below 2^top hold most terms exactly, and add up as integers.
        Doubles rest = term;
        Vector<int64_t> parts[2];
        for (int k = 0; k < 2; ++k) {
          BiasedSum<VectorLanes> limb;
          limb.start(top - (k * FilterTable::kLimbBits));
          rest = limb.add(rest);
          limb.drain(top - (k * FilterTable::kLimbBits),
                     [&](Vector<int64_t> units, int) { parts[k] = units; });
        }
        const auto fits = (rest == 0) & (absolute(term) <= power_of_two<double>(top));
        spilled |= lane_bits(~fits) << lane;
        constexpr int kWidth = kLanes<double>;
        store(terms + lane, term);
        // Interleaved, so that one addition takes both limbs of a term.
        store(limbs + lane, shuffled<kWidth>(parts[0] & fits, parts[1] & fits,
                                             [](int k) { return (k / 2) + (k % 2 * kWidth); }));
        store(limbs + lane + (kWidth / 2), shuffled<kWidth>(parts[0] & fits, parts[1] & fits, [](int k) {
                return ((k + kWidth) / 2) + (k % 2 * kWidth);
              }));
      }
      each_bit(spilled & inside[row],
               [&](int column) { table_.add_term(slots[row][column], terms[column]); });
      each_bit(inside[row], [&](int column) {
        const int64_t slot = slots[row][column];
        store(cells + (2 * slot), load<Limbs>(cells + (2 * slot)) + limbs[column]);
        if (++counts[slot] % FilterTable::kLimbTerms == 0) [[unlikely]]
          table_.drain_limbs(slot);
      });
    });
  }

  __attribute__((noinline)) void settle(bool blind, int row, int64_t first, uint32_t columns,
                                        uint32_t* slots) const {
    // Duplicates lie on an edge at 0. No distance is below it, so a high code of the first bin is certain.
    if (!blind && filter_.exact.find.low == 0) {
      for (int lane = 0; lane < kLeaf; lane += kLanes<float>) {
        const F::Bits cells = load<F::Bits>(slots + lane) >> table_.log_copies;
        columns &= ~(lane_bits(cells == static_cast<uint32_t>(filter_.first_cell)) << lane);
      }
    }
    each_bit(columns, [&](int column) {
      slots[column] = cell_of(leaf_.first + row, first + column) << table_.log_copies;
    });
  }

  ONEFOLD_INLINE int cell_of(int64_t row, int64_t column) const {
    if constexpr (!kTilted) return filter_.settle<kPeriodic>(tasks_, row, column);
    const int bin =
        filter_.exact.find(distance<Triclinic>(tasks_.metric.in_double, tasks_.rows.points.point<double>(row),
                                               tasks_.columns.points.point<double>(column)));
    return bin < 0 ? filter_.cells() - 1 : filter_.first_cell + bin;
  }

  const PairTasks& tasks_;
  const Task& task_;
  const BinFilter& filter_;
  const FilterTable& table_;
  RowLeaf leaf_;
  double origin_[kAxes] = {};
  LeafCoordinates<float> rows_;
  Span row_spans_[kAxes] = {};
  double row_values_[kLeaf];
};

}  // namespace

template <>
int64_t filter_task<kThisIsa>(const PairTasks& tasks, const Task& task, const BinFilter& filter,
                              const FilterTable& table) {
  switch (tasks.metric.formula) {
    case FormulaId::orthorhombic:
      return FilteredTask<FormulaId::orthorhombic>(tasks, task, filter, table).count();
    case FormulaId::triclinic: return FilteredTask<FormulaId::triclinic>(tasks, task, filter, table).count();
    default: return FilteredTask<FormulaId::euclidean>(tasks, task, filter, table).count();
  }
}

}  // namespace onefold::cpu
