// Which pairs there are, and where each goes in the output.
#pragma once

#include "onefold/condensed.hpp"
#include "onefold/dtype.hpp"
#include "onefold/point.hpp"

namespace onefold::detail {

// An input: `count` points, or values if there is one dimension. Strides count elements.
struct Rows {
  const void* data = nullptr;
  DType type = DType::float64;
  int64_t count = 0;
  int dimensions = 1;
  int64_t row_stride = 1;
  int64_t coordinate_stride = 1;

  template <class T>
  ONEFOLD_INLINE Point<T> point(int64_t row) const {
    return {static_cast<const T*>(data) + (row * row_stride), coordinate_stride, dimensions};
  }
};

// Row after row: all `columns` of each, or with `upper` those right of the diagonal.
struct PairOrder {
  int64_t columns = 0;
  bool upper = false;

  ONEFOLD_INLINE int64_t first_column(int64_t row) const { return upper ? row + 1 : 0; }

  // The number of pairs in the rows before `row`.
  ONEFOLD_INLINE int64_t row_start(int64_t row) const {
    return upper ? pair_count(columns) - pair_count(greater<int64_t>(columns - row, 0)) : row * columns;
  }

  ONEFOLD_INLINE Pair pair_at(int64_t index) const {
    return upper ? condensed_pair(index, columns) : Pair{index / columns, index % columns};
  }
};

// The pairs of some rows and columns. The output starts with the pair whose index is `base`.
struct PairBlock {
  PairOrder order;
  int64_t row_first = 0;
  int64_t row_end = 0;
  int64_t column_first = 0;
  int64_t column_end = 0;
  int64_t base = 0;

  ONEFOLD_INLINE int64_t first_column(int64_t row) const {
    return greater(column_first, order.first_column(row));
  }

  // Pair (row, j) is at offset(row) + j in the output.
  ONEFOLD_INLINE int64_t offset(int64_t row) const {
    return order.row_start(row) - order.first_column(row) - base;
  }
};

}  // namespace onefold::detail
