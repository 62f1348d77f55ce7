// The points of a register tile: a few rows, and a few vectors of packed columns.
#pragma once

#include "base/stop.hpp"
#include "cpu/pairs/stored.hpp"
#include "cpu/simd/tile_step.hpp"

namespace onefold::cpu {
namespace {

// Eight sums hide the latency of an fma, and fit AVX2's sixteen registers beside the operands; AVX-512 has
// room for twice as many. A row's coordinates lie 2^kLogRowWidth apart.
template <class R, int kRows, int kVectors, int kLogRowWidth = kLogPackWidth>
struct TilePoints {
  static constexpr int kCount = kRows * kVectors;
  using Values = Vector<R>[kCount];  // row after row

  const R* rows[kRows];
  const R* columns;
  int dimensions;

  // Coordinate k of the row and of the columns that value n is for.
  ONEFOLD_INLINE Vector<R> row_at(int n, int64_t k) const {
    return SimdLanes<R>::all(rows[n / kVectors][k << kLogRowWidth]);
  }

  ONEFOLD_INLINE Vector<R> columns_at(int n, int64_t k) const {
    return load<Vector<R>>(columns + (k << kLogPackWidth) + (n % kVectors * kLanes<R>));
  }

  // Calls `step(n, k, a, b)` for each value, and for all coordinates in order.
  template <bool kHeavy = false, class Step>
  ONEFOLD_INLINE void each_step(Step step) const {
    int k = 0;
    do {
      // With a heavy formula, even part of a tile can be a long job.
      if (kHeavy && k % 1024 == 1023) [[unlikely]]
        poll_stop();
      step_tile<kRows, kVectors>(
          [&](int r) __attribute__((always_inline)) { return rows[r][int64_t{k} << kLogRowWidth]; },
          columns + (int64_t{k} << kLogPackWidth),
          [&](int n, Vector<R> a, Vector<R> b) __attribute__((always_inline)) { step(n, k, a, b); });
    } while (++k < dimensions);
  }

  // Takes all of a Formula's steps. It polls first, before there are registers to save.
  template <class F>
  ONEFOLD_INLINE void fold(const MetricParameters<R>& parameters, typename F::State (&states)[kCount]) const {
    if (dimensions >= 2048) [[unlikely]]
      poll_stop();
#pragma GCC unroll 16
    for (auto& state : states) state = typename F::State{};
    for (int pass = 0; pass < F::kPasses; ++pass) {
      each_step<F::kHeavy>([&](int n, int k, Vector<R> a, Vector<R> b) __attribute__((always_inline)) {
        F::step(parameters, states[n], pass, k, a, b);
      });
    }
  }
};

}  // namespace
}  // namespace onefold::cpu
