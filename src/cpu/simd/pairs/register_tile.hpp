// The distances from a few rows to a few vectors of columns, all coordinates in order.
#pragma once

#include "base/stop.hpp"
#include "cpu/pairs/stored.hpp"
#include "cpu/simd/lanes.hpp"

namespace onefold::cpu {
namespace {

// Packed points side by side. A `chosen` lane has its point of `columns`, and any other has `row`.
template <class R>
struct PointLanes {
  const R* row;
  const R* columns;
  decltype(Vector<R>{} < 0) chosen;
  int dimensions;
  int log_row_width;

  ONEFOLD_INLINE int size() const { return dimensions; }
  ONEFOLD_INLINE Vector<R> operator[](int k) const {
    return chosen ? load<Vector<R>>(columns + (int64_t{k} << kLogPackWidth))
                  : SimdLanes<R>::all(row[int64_t{k} << log_row_width]);
  }
};

// Replaces each NaN among a row's distances to a vector of columns by what the careful path gives. The other
// lanes measure from the row to itself, which is the cheapest.
template <class F, class R>
ONEFOLD_INLINE Vector<R> with_care(const MetricParameters<R>& parameters, Vector<R> values, const R* row,
                                   const R* columns, int dimensions, int log_row_width = kLogPackWidth) {
  const auto left_over = ~(SimdLanes<R>::abs(values) >= 0);
  if (!any_lane(left_over)) return values;
  const PointLanes<R> a{row, columns, {}, dimensions, log_row_width};
  const PointLanes<R> b{row, columns, left_over, dimensions, log_row_width};
  return left_over ? F::careful(parameters, a, b) : values;
}

// Eight sums hide the latency of an fma, and fit AVX2's sixteen registers beside the operands; AVX-512 has
// room for twice as many. Every second one is finished by `Other`, which gives the same bits as F. A row's
// coordinates lie 2^kLogRowWidth apart.
template <class F, int kRows, int kVectors, class Other = F, int kLogRowWidth = kLogPackWidth>
struct RegisterTile {
  using R = typename F::R;
  using Real = Vector<R>;

  Real values[kRows][kVectors];

  ONEFOLD_INLINE RegisterTile(const MetricParameters<R>& parameters, const R* const (&rows)[kRows],
                              const R* columns, int dimensions) {
    // Long points make one tile a long job, and with a heavy formula even part of one.
    if (dimensions >= 2048) [[unlikely]]
      poll_stop();
    typename F::State states[kRows][kVectors] = {};
    for (int pass = 0; pass < F::kPasses; ++pass) {
      int k = 0;
      do {
        if (F::kHeavy && k % 1024 == 1023) [[unlikely]]
          poll_stop();
        const int64_t at = int64_t{k} << kLogPackWidth;
#pragma GCC unroll 16
        for (int n = 0; n < kRows * kVectors; ++n) {
          const int r = n / kVectors;
          const int v = n % kVectors;
          F::step(parameters, states[r][v], pass, k, SimdLanes<R>::all(rows[r][int64_t{k} << kLogRowWidth]),
                  load<Real>(columns + at + (v * kLanes<R>)));
        }
      } while (++k < dimensions);
    }
#pragma GCC unroll 16
    for (int n = 0; n < kRows * kVectors; ++n) {
      const auto& state = states[n / kVectors][n % kVectors];
      values[n / kVectors][n % kVectors] =
          n % 2 == 1 ? Other::finish(parameters, state) : F::finish(parameters, state);
    }
  }

  // Any NaN makes the sum one.
  ONEFOLD_INLINE bool needs_care() const {
    Real total = {};
#pragma GCC unroll 16
    for (int n = 0; n < kRows * kVectors; ++n) total += values[n / kVectors][n % kVectors];
    return any_lane(~(SimdLanes<R>::abs(total) >= 0));
  }
};

}  // namespace
}  // namespace onefold::cpu
