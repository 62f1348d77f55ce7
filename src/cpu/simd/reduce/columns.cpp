// Sums of floats down columns.
#include "cpu/simd/reduce/sum_writer.hpp"

namespace onefold::cpu {
namespace {

using Doubles = Vector<double>;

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
        range.include_bits(load<Vector<uint32_t>>(top + (row * stride)));
        for (int k = 0; k < 2; ++k) halves[k] += load_doubles(top + (row * stride) + (k * kLanes<double>));
      }
      float doubtful[kStep];
      const Vector<uint32_t> bits = range.is_exact(kLogBand) ? 0 : range.largest_bits();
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
void add_columns<kThisIsa>(const LineJob& job, const ColumnBlock& block, ColumnSums& sums) {
  if (job.lines.type == DType::float64) return add_bands<double, false>(block, sums);
  if (job.outputs.query.rounded_type == DType::float64) return add_bands<float, false>(block, sums);
  add_bands<float, true>(block, sums);
}

template <>
__attribute__((flatten)) bool put_columns<kThisIsa>(const LineJob& job, const Line& line,
                                                    const ColumnSums& sums, int first, int end) {
  const int64_t apart = job.lines.kept.loops[0].stride.result;
  const SumWriter writer(job);
  bool certain = true;
  for (int k = first; k < end; ++k) {
    const int64_t at = line.start.result + (k * apart);
    certain &= writer.put(at, line.length(), {sums.high[k], sums.low[k], sums.lost[k]});
  }
  return certain;
}

}  // namespace onefold::cpu
