// Sums of floats along rows and down columns.
#include "cpu/lines.hpp"

#include "cpu/simd/vector.hpp"
#include "fold/plain_sum.hpp"

namespace onefold::cpu {
namespace {

using Doubles = Vector<double>;

// A longer row repays a long accumulator, and would have left the cache before it was redone.
constexpr int64_t kLongestRow = 1 << 16;
constexpr int64_t kPiece = 2048;

// With a plain float64 sum of float32 values, its high part alone tells of NaNs and infinities.
ONEFOLD_INLINE bool put_sum(const LineJob& job, int64_t at, int64_t count, const Estimate& sum) {
  Tally tally{count};
  if (!is_finite(sum.high)) {
    if (job.lines.type != DType::float32 || job.outputs.query.skip_nan) return false;
    tally.add_non_finite(sum.high);
  }
  return put_moments<false>(job.outputs, at, tally, sum, {}, {});
}

// Sums the lanes by halves, which is shorter than one after another.
template <class T, int kCount, class Combine>
ONEFOLD_INLINE T fold_lanes(Vector<T, kCount> lanes, Combine combine) {
  if constexpr (kCount == 2) {
    return combine(T{lanes[0]}, T{lanes[1]});
  } else {
    Vector<T, kCount / 2> halves[2];
    __builtin_memcpy(halves, &lanes, sizeof lanes);
    return fold_lanes<T, kCount / 2>(combine(halves[0], halves[1]), combine);
  }
}

ONEFOLD_INLINE Estimate sum_row(const float* row, int64_t count) {
  constexpr int kStep = kLanes<float>;
  Magnitudes<uint32_t> range;
  double sum = 0;
  int64_t k = 0;
  if (count >= kStep) {
    Magnitudes<Vector<uint32_t>> ranges;
    Doubles chains[4] = {};
    const auto add = [&](int chain) {
      ranges.include(load<Vector<uint32_t>>(row + k));
      chains[chain] += load_doubles(row + k);
      chains[chain + 1] += load_doubles(row + k + kLanes<double>);
      k += kStep;
    };
    while (k + (2 * kStep) <= count) {
      prefetch_ahead<2 * kVectorBytes>(row + k);
      add(0);
      add(2);
    }
    if (k + kStep <= count) add(0);
    sum = fold_lanes<double, kLanes<double>>((chains[0] + chains[1]) + (chains[2] + chains[3]),
                                             [](auto a, auto b) { return a + b; });
    range = {fold_lanes<uint32_t, kStep>(ranges.largest, [](auto a, auto b) { return lane_max(a, b); }),
             fold_lanes<uint32_t, kStep>(ranges.smallest, [](auto a, auto b) { return lane_min(a, b); })};
  }
  // The bound tells the compiler that vectorising this would not pay.
  for (int left = 0; left < kStep - 1 && k < count; ++left, ++k) {
    range.include(bit_cast<uint32_t>(row[k]));
    sum += row[k];
  }
  if (range.is_exact(log_ceiling(count))) return {sum};
  return {sum, 0, static_cast<double>(count * count) * 0x1p-53 * bit_cast<float>(range.largest)};
}

ONEFOLD_INLINE Estimate sum_row(const double* row, int64_t count) {
  constexpr int kStep = kLanes<double>;
  Estimate sum;
  int64_t k = 0;
  if (count >= 4 * kStep) {
    Estimated<Doubles> lanes;
    for (; k + kStep <= count; k += kStep) {
      prefetch_ahead<kVectorBytes>(row + k);
      lanes.add(load_doubles(row + k));
    }
    for (int lane = 0; lane < kStep; ++lane) sum.merge({lanes.high[lane], lanes.low[lane], lanes.lost[lane]});
  }
  for (; k < count; ++k) sum.add(row[k]);
  return sum;
}

// In pieces, since the error bound of a plain sum grows with the square of its length.
template <class T>
Estimate sum_long_row(const T* row, int64_t count) {
  Estimate sum;
  for (int64_t k = 0; k < count; k += kPiece) sum.merge(sum_row(row + k, lesser(kPiece, count - k)));
  return sum;
}

template <class T>
__attribute__((flatten)) void sum_rows(const LineJob& job, int64_t first, int64_t end) {
  const Lines& lines = job.lines;
  const PlainOutput plain(job.outputs);
  const T* const data = static_cast<const T*>(lines.data);
  for (int64_t k = first; k < end; ++k) {
    const Line line = lines.line(k);
    if (line.length() <= kLongestRow) {
      const T* row = data + line.start.input + line.first;
      const Estimate sum =
          line.length() <= kPiece ? sum_row(row, line.length()) : sum_long_row(row, line.length());
      if (plain.takes(sum, line.length())) {
        plain.put(line.start.result, line.length(), sum.high);
        continue;
      }
      if (put_sum(job, line.start.result, line.length(), sum)) continue;
    }
    reduce_line(job, line);
  }
}

// This many rows are added between two visits to the columns' sums.
constexpr int kLogBand = 3;
constexpr int kBand = 1 << kLogBand;

template <class V>
ONEFOLD_INLINE void update(ColumnSums& sums, int column, auto change) {
  Estimated<V> sum{load<V>(sums.high + column), load<V>(sums.low + column), load<V>(sums.lost + column)};
  change(sum);
  __builtin_memcpy(sums.high + column, &sum.high, sizeof(V));
  __builtin_memcpy(sums.low + column, &sum.low, sizeof(V));
  __builtin_memcpy(sums.lost + column, &sum.lost, sizeof(V));
}

// With kPlain, a band of float32 values is summed in plain doubles, and any error of that only bounded:
// close enough to round to float32.
template <class T, bool kPlain>
ONEFOLD_INLINE void add_band(const T* band, int rows, const ColumnBlock& block, ColumnSums& sums) {
  constexpr int kStep = kLanes<T>;
  const int64_t stride = block.stride;
  const int64_t ahead =
      stride * greater<int64_t>(kBand, kPrefetchBytes / sizeof(T) / block.columns) * sizeof(T);
  int column = 0;
  for (; column + kStep <= block.columns; column += kStep) {
    const T* top = band + column;
    for (int row = 0; row < rows; ++row) {
      __builtin_prefetch(reinterpret_cast<const char*>(top + (row * stride)) + ahead, 0, 2);
    }
    if constexpr (kPlain) {
      Magnitudes<Vector<uint32_t>> range;
      Doubles halves[2] = {};
      for (int row = 0; row < rows; ++row) {
        range.include(load<Vector<uint32_t>>(top + (row * stride)));
        for (int k = 0; k < 2; ++k) halves[k] += load_doubles(top + (row * stride) + (k * kLanes<double>));
      }
      float doubtful[kStep];
      const Vector<uint32_t> bits = range.is_exact(kLogBand) ? 0 : range.largest;
      __builtin_memcpy(doubtful, &bits, sizeof bits);
      for (int k = 0; k < 2; ++k) {
        update<Doubles>(sums, column + (k * kLanes<double>), [&](auto& sum) {
          sum.add(halves[k]);
          sum.lost += load_doubles(doubtful + (k * kLanes<double>)) * (kBand * kBand * 0x1p-53);
        });
      }
    } else {
      for (int k = 0; k < kStep; k += kLanes<double>) {
        update<Doubles>(sums, column + k, [&](auto& sum) {
          for (int row = 0; row < rows; ++row) sum.add(load_doubles(top + (row * stride) + k));
        });
      }
    }
  }
  if (column + kLanes<double> <= block.columns) {
    update<Doubles>(sums, column, [&](auto& sum) {
      for (int row = 0; row < rows; ++row) sum.add(load_doubles(band + (row * stride) + column));
    });
    column += kLanes<double>;
  }
  for (; column < block.columns; ++column) {
    update<double>(sums, column, [&](auto& sum) {
      for (int row = 0; row < rows; ++row) sum.add(band[(row * stride) + column]);
    });
  }
}

template <class T, bool kPlain>
__attribute__((flatten)) void add_bands(const ColumnBlock block, ColumnSums& sums) {
  const T* data = static_cast<const T*>(block.data);
  int64_t row = 0;
  for (; row + kBand <= block.rows; row += kBand)
    add_band<T, kPlain>(data + (row * block.stride), kBand, block, sums);
  for (; row < block.rows; ++row) add_band<T, false>(data + (row * block.stride), 1, block, sums);
}

}  // namespace

template <>
void sum_float_rows<kThisTarget>(const LineJob& job, int64_t first, int64_t end) {
  job.lines.type == DType::float32 ? sum_rows<float>(job, first, end) : sum_rows<double>(job, first, end);
}

template <>
void add_columns<kThisTarget>(const LineJob& job, const ColumnBlock& block, ColumnSums& sums) {
  if (job.lines.type == DType::float64) return add_bands<double, false>(block, sums);
  if (job.outputs.query.rounded_type == DType::float64) return add_bands<float, false>(block, sums);
  add_bands<float, true>(block, sums);
}

template <>
__attribute__((flatten)) bool put_columns<kThisTarget>(const LineJob& job, const Line& line,
                                                       const ColumnSums& sums, int first, int end) {
  const int64_t apart = job.lines.kept.loops[0].stride.result;
  const PlainOutput plain(job.outputs);
  bool certain = true;
  for (int k = first; k < end; ++k) {
    const int64_t at = line.start.result + (k * apart);
    const Estimate sum{sums.high[k], sums.low[k], sums.lost[k]};
    if (plain.takes(sum, line.length())) {
      plain.put(at, line.length(), sum.high);
    } else {
      certain &= put_sum(job, at, line.length(), sum);
    }
  }
  return certain;
}

}  // namespace onefold::cpu
