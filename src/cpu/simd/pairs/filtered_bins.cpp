// A task of a histogram through the float32 filter.
#include "cpu/simd/pairs/row_leaf.hpp"

namespace onefold::cpu {
namespace {

struct FilterLanes : SimdLanes<float> {
  ONEFOLD_INLINE static Real least(Real a, Real b) { return lane_min(b, a); }
  ONEFOLD_INLINE static Real at_most_one(Real x) { return lane_min(x, all(1)); }
};

template <class T>
using LeafCoordinates = T[kAxes][kLeaf];

template <bool kPeriodic>
class FilteredTask {
  using F = FilterLanes;

 public:
  FilteredTask(const PairTasks& tasks, const Task& task, const BinFilter& filter, FilterTable table)
      : walk_(tasks),
        task_(task),
        filter_(filter),
        table_(table),
        leaf_(tasks, task, filter.exact.find.high) {}

  int64_t count() {
    uint32_t rows = leaf_.real;
    int64_t pairs = 0;
    const auto near = [&](const Bounds& bounds) { return (rows = leaf_.near(bounds)) != 0; };
    if (!walk_.has_work(task_, near)) return 0;
    const TileFilter tile = prepare_rows();
    walk_.each_leaf<false>(task_, near, [&](int64_t number) {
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
              walk_, k, load<Vector<double>>(points + (k * kLeaf) + lane), origin_[k]);
        }
        __builtin_memcpy(&offsets[k][lane], &found, sizeof found);
      }
    }
  }

  TileFilter prepare_rows() {
    const Point<double> origin = walk_.rows.points.point<double>(leaf_.first);
    for (int k = 0; k < origin.size(); ++k) origin_[k] = origin[k];
    LeafCoordinates<double> offsets;
    find_offsets(walk_.rows, leaf_.first, offsets);
    double square = 0;
    each_bit(leaf_.real, [&](int row) {
      double sum = 0;
      for (const auto& axis : offsets) sum += axis[row] * axis[row];
      square = greater(square, sum);
    });
    const TileFilter tile(filter_, walk_, __builtin_sqrt(square));
    for (int k = 0; k < kAxes; ++k) {
      for (int row = 0; row < kLeaf; ++row) {
        rows_[k][row] =
            tile.blind() ? -infinity<float>() : static_cast<float>(offsets[k][row] * tile.scale());
      }
    }
    return tile;
  }

  ONEFOLD_INLINE void count_leaf(const TileFilter tile, uint32_t rows, int64_t number) const {
    const int64_t first = walk_.columns.first_position(task_.frame, number);
    LeafCoordinates<double> offsets;
    find_offsets(walk_.columns, first, offsets);
    alignas(64) LeafCoordinates<float> columns;
    for (int k = 0; k < kAxes; ++k) {
      for (int lane = 0; lane < kLeaf; ++lane)
        columns[k][lane] = static_cast<float>(offsets[k][lane] * tile.scale());
    }
    const uint32_t real = real_lanes(walk_.columns, number);
    const bool all = walk_.allows_all(task_, number);
    const int log_copies = table_.log_copies;
    const uint32_t last_code = tile.base() + filter_.cells() - 1;
    F::Bits copies[kLeaf / kLanes<float>];
    for (int lane = 0; lane < kLeaf; ++lane)
      copies[lane / kLanes<float>][lane % kLanes<float>] = lane & ((1 << log_copies) - 1);

    // All are measured before any is counted, so that the square roots overlap.
    alignas(64) uint32_t slots[kLeaf][kLeaf];
    uint32_t inside[kLeaf];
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
        __builtin_memcpy(&slots[row][lane], &slot, sizeof slot);
      }
      const uint32_t allowed = all ? real : real & leaf_.allowed(row, first);
      if ((doubtful & allowed) != 0) settle(tile.blind(), row, first, doubtful & allowed, slots[row]);
      inside[row] = (counted | doubtful) & allowed;
    });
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
      slots[column] = filter_.settle<kPeriodic>(walk_, leaf_.first + row, first + column)
                      << table_.log_copies;
    });
  }

  const PairTasks& walk_;
  const Task& task_;
  const BinFilter& filter_;
  FilterTable table_;
  RowLeaf leaf_;
  double origin_[kAxes] = {};
  LeafCoordinates<float> rows_;
};

}  // namespace

template <>
int64_t filter_task<kThisIsa>(const PairTasks& tasks, const Task& task, const BinFilter& filter,
                              FilterTable table) {
  return filter.periodic ? FilteredTask<true>(tasks, task, filter, table).count()
                         : FilteredTask<false>(tasks, task, filter, table).count();
}

}  // namespace onefold::cpu
