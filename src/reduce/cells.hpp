// From a cell of Accumulators to its value.
#pragma once

#include "onefold/exact/cell_table.hpp"
#include "reduce/outputs.hpp"

namespace onefold::detail {

// The table is of sums of T. Writes the outputs' kSum.
template <class T>
ONEFOLD_INLINE void put_cell(const CellTable& table, UsedPlanes used, int64_t cell, const Outputs& outputs) {
  constexpr int kRadix = WordScale<T>::kRadix;
  const WordSpan<kRadix> words{table.at(used.first, cell), table.plane_stride, used.end - used.first,
                               table.lowest + (kRadix * used.first)};
  const int64_t marks = used.has_marks ? *table.at(table.count, cell) : 0;
  if ((marks & kMetOutlier) != 0) outputs.faults->range.report(cell);
  if (outputs.query.integer_sum) {
    int128 sum = 0;
    if (!words.to_integer(sum)) outputs.faults->overflow.report(cell);
    outputs.put_integer_sum(cell, sum);
  } else {
    outputs.put(kSum, cell, words.rounded(format_of(outputs.query.rounded_type), marks));
  }
}

// The words of integers have the radix of float64's, so two kernels serve all.
static_assert(WordScale<int64_t>::kRadix == WordScale<double>::kRadix);

}  // namespace onefold::detail
