// The distances from a few rows to a few vectors of columns, all coordinates in order.
#pragma once

#include "cpu/pairs.hpp"
#include "cpu/simd/lanes.hpp"

namespace onefold::cpu {
namespace {

// Equal points are at 0, which a formula leaves to its careful path, since it may be an underflow. Telling
// them a vector at a time keeps data with many duplicates off that path.
template <class R>
ONEFOLD_INLINE Vector<R> zero_where_equal(Vector<R> values, const R* row, const R* columns, int dimensions) {
  auto equal = ~(values >= 0);
  for (int k = 0; k < dimensions && any_lane(equal); ++k) {
    const int64_t at = int64_t{k} << kLogPackWidth;
    equal &= row[at] - load<Vector<R>>(columns + at) == 0;
  }
  return equal ? Vector<R>{} : values;
}

// Eight sums hide the latency of an fma, and fit AVX2's sixteen registers beside the operands; AVX-512 has
// room for twice as many. Every second one is finished by `Other`, which gives the same bits as F.
template <class F, int kRows, int kVectors, class Other = F>
struct RegisterTile {
  using R = typename F::R;
  using Real = Vector<R>;

  Real values[kRows][kVectors];

  ONEFOLD_INLINE RegisterTile(const MetricParameters<R>& parameters, const R* const (&rows)[kRows],
                              const R* columns, int dimensions) {
    typename F::State states[kRows][kVectors] = {};
    for (int pass = 0; pass < F::kPasses; ++pass) {
      int k = 0;
      do {
        const int64_t at = int64_t{k} << kLogPackWidth;
#pragma GCC unroll 16
        for (int n = 0; n < kRows * kVectors; ++n) {
          const int r = n / kVectors;
          const int v = n % kVectors;
          F::step(parameters, states[r][v], pass, k, SimdLanes<R>::all(rows[r][at]),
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

  // Distances are not negative, so only a NaN makes their sum one.
  ONEFOLD_INLINE bool needs_care() const {
    Real total = {};
#pragma GCC unroll 16
    for (int n = 0; n < kRows * kVectors; ++n) total += values[n / kVectors][n % kVectors];
    return any_lane(~(total >= 0));
  }
};

}  // namespace
}  // namespace onefold::cpu
