// The inner loop of every register tile: a few rows meet a few vectors of columns.
#pragma once

#include "cpu/simd/lanes.hpp"

namespace onefold::cpu {
namespace {

// Calls `step(n, a, b)` with `row(n / kVectors)` in every lane of a, and vector n % kVectors of the columns
// as b. It is unrolled, so that an array indexed by n stays in registers.
template <int kRows, int kVectors, class R, class Row, class Step>
ONEFOLD_INLINE void step_tile(Row row, const R* columns, Step step) {
#pragma GCC unroll 24
  for (int n = 0; n < kRows * kVectors; ++n)
    step(n, SimdLanes<R>::all(row(n / kVectors)), load<Vector<R>>(columns + (n % kVectors * kLanes<R>)));
}

}  // namespace
}  // namespace onefold::cpu
