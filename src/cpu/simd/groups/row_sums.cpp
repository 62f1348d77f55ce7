// Sums of a group's rows of floats, a vector of columns at a time.
#include "base/stop.hpp"
#include "cpu/groups/groups.hpp"
#include "cpu/simd/lanes.hpp"

namespace onefold::cpu {
namespace {

using Doubles = Vector<double>;

// This many rows are added between two visits to the sums.
constexpr int kLogBand = 4;
constexpr int kBand = 1 << kLogBand;
constexpr int kStep = 2 * kLanes<double>;

// At least this far ahead, the rows that come later in sorted order are fetched.
constexpr int kAheadBytes = 8192;

template <class T>
ONEFOLD_INLINE Doubles load_any_floats(const T* from) {
  if constexpr (sizeof(T) == 2) {
    uint16_t bits[kLanes<float>] = {};
    __builtin_memcpy(bits, from, kLanes<double> * sizeof(T));
    return to_doubles(half_of<float>(to_floats<T>(load<Vector<uint16_t, kLanes<float>>>(bits)), 0));
  } else {
    return load_doubles(from);
  }
}

template <class T>
struct Band {
  const T* rows[kBand];
  const T* ahead[kBand];
  int count;
  bool is_first;  // the sums have nothing yet
};

// kStep columns from `from` on, to the sums from `to` on.
template <class T>
ONEFOLD_INLINE void add_columns_of(const Band<T>& band, int from, int to, RowSums& sums) {
  Doubles plain[2] = {};
  bool is_exact = false;
  if constexpr (sizeof(T) < 8) {
    Magnitudes<Vector<uint32_t>> range;
    for (int row = 0; row < band.count; ++row) {
      __builtin_prefetch(band.ahead[row] + from, 0, 2);
      const Vector<float> floats = load_floats(band.rows[row] + from);
      range.include_bits(bit_cast<Vector<uint32_t>>(floats));
      for (int k = 0; k < 2; ++k) plain[k] += to_doubles(half_of<float>(floats, k));
    }
    is_exact = !any_lane(!(range.is_exact(kLogBand) && range.largest < 0xff000000U));
  }
  for (int k = 0; k < 2; ++k) {
    const int at = to + (k * kLanes<double>);
    const auto before = [&](const double* field) {
      return band.is_first ? Doubles{} : load_doubles(field + at);
    };
    Estimated<Doubles> sum{before(sums.high), before(sums.low), before(sums.lost)};
    Doubles counts = before(sums.counts) + static_cast<double>(band.count);
    if (is_exact && band.is_first) {
      sum.high = plain[k];
    } else if (is_exact) {
      sum.add(plain[k]);
    } else {
      for (int row = 0; row < band.count; ++row) {
        __builtin_prefetch(band.ahead[row] + from + (k * kLanes<double>), 0, 2);
        const Doubles value = load_any_floats(band.rows[row] + from + (k * kLanes<double>));
        const auto is_number = value == value;  // NOLINT(misc-redundant-expression)
        sum.add(is_number ? value : Doubles{});
        counts -= is_number ? Doubles{} : SimdLanes<double>::all(1);
      }
    }
    store(sums.high + at, sum.high);
    store(sums.low + at, sum.low);
    store(sums.lost + at, sum.lost);
    store(sums.counts + at, counts);
  }
}

template <class T>
__attribute__((flatten)) void add_bands(const KeyedLines& keyed, const ColumnRun columns,
                                        const GroupRows stretch, RowSums& sums) {
  const T* data = static_cast<const T*>(keyed.lines.data) + columns.first.input;
  const int64_t stride = keyed.lines.stride();
  const int64_t last = keyed.lines.bound(keyed.groups) - 1;
  const int least_ahead = lesser<int>(kAheadBytes / (columns.count * sizeof(T)), kBand);
  const int whole = columns.count / kStep * kStep;
  for (int64_t first = stretch.first; first == stretch.first || first < stretch.end; first += kBand) {
    if ((first - stretch.first) % 4096 == 4096 - kBand) poll_stop();
    Band<T> band;
    band.count = static_cast<int>(lesser<int64_t>(kBand, stretch.end - first));
    band.is_first = first == stretch.first;
    for (int row = 0; row < band.count; ++row) {
      band.rows[row] = data + (keyed.row_in(first + row) * stride);
      band.ahead[row] =
          data + (keyed.row_in(lesser(first + row + greater(band.count, least_ahead), last)) * stride);
    }
    for (int column = 0; column < whole; column += kStep) add_columns_of(band, column, column, sums);
    if (whole == columns.count) continue;
    T padded[kBand][kStep];
    for (int row = 0; row < band.count; ++row) {
      for (int k = 0; k < kStep; ++k) padded[row][k] = band.rows[row][lesser(whole + k, columns.count - 1)];
      band.rows[row] = padded[row];
      band.ahead[row] += whole;
    }
    add_columns_of(band, 0, whole, sums);
  }
}

template <class T>
__attribute__((flatten)) int put_vectors(const SumOutput output, const ColumnRun results, int column,
                                         int64_t rows, const RowSums& sums) {
  const T* target = static_cast<const T*>(output.target);
  T* to = static_cast<T*>(output.results()) + results.first.result;
  const int64_t ahead = results.ahead;
  const bool skip_nan = output.outputs.query.skip_nan;
  for (; column + kLanes<double> <= results.count; column += kLanes<double>) {
    const Doubles counts = load_doubles(sums.counts + column);
    __builtin_prefetch(to + column + ahead, 1, 2);
    const Doubles before =
        output.has_target ? load_any_floats(target + results.first.second + column) : Doubles{};
    Doubles value;
    const auto is_rounded = output.round_quickly<Doubles>(
        {load_doubles(sums.high + column), load_doubles(sums.low + column), load_doubles(sums.lost + column)},
        counts, before, value);
    if (any_lane(!is_rounded) || (!skip_nan && any_lane(counts < static_cast<double>(rows)))) break;
    store(to + column, __builtin_convertvector(value, Vector<T, kLanes<double>>));
  }
  return column;
}

}  // namespace

template <>
void add_rows<kThisIsa>(const KeyedLines& keyed, const ColumnRun& columns, const GroupRows& stretch,
                        RowSums& sums) {
  visit(keyed.lines.type, [&]<class T>() {
    if constexpr (Floating<T>) add_bands<T>(keyed, columns, stretch, sums);
  });
}

template <>
int put_rows<kThisIsa>(const SumOutput& output, const ColumnRun& results, int first, int64_t rows,
                       const RowSums& sums) {
  if (output.type() == DType::float32) return put_vectors<float>(output, results, first, rows, sums);
  if (output.type() == DType::float64) return put_vectors<double>(output, results, first, rows, sums);
  return first;
}

}  // namespace onefold::cpu
