// A lane's float64 distances, of any metric, from its row to a few columns.
#pragma once

#include "cuda/pairs/kernels.hpp"
#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {
namespace {

constexpr int kColumns = 8;

struct Distances {
  double to[kColumns];
};

template <template <class> class Formula>
__device__ Distances measure_by(const MetricParameters<double>& parameters, const double* row,
                                const double* columns, int dimensions) {
  using F = Formula<ScalarLanes<double>>;
  constexpr int kTogether = kIsHeavy<Formula> ? 2 : kColumns;
  Distances found;
#pragma unroll 1
  for (int first = 0; first < kColumns; first += kTogether) {
    typename F::State states[kTogether] = {};
#pragma unroll
    for (int pass = 0; pass < F::kPasses; ++pass) {
#pragma unroll 1
      for (int k = 0; k < dimensions; ++k) {
        const double a = __ldg(row + (k * kLeaf));
#pragma unroll
        for (int c = 0; c < kTogether; c += 2) {
          const double2 b = __ldg(reinterpret_cast<const double2*>(columns + (k * kLeaf) + first + c));
          F::step(parameters, states[c], pass, k, a, b.x);
          F::step(parameters, states[c + 1], pass, k, a, b.y);
        }
      }
    }
#pragma unroll
    for (int c = 0; c < kTogether; ++c) found.to[first + c] = F::finish(parameters, states[c]);
  }
  return found;
}

struct Measure {
  const PairTasks& tasks;
  const double* row;
  const double* columns;

  template <template <class> class Formula>
  __device__ Distances operator()() const {
    return measure_by<Formula>(tasks.metric.in_double, row, columns, tasks.rows.points.dimensions);
  }
};

struct MeasureWithCare {
  const PairTasks& tasks;
  int64_t row;
  int64_t column;

  template <template <class> class Formula>
  __device__ double operator()() const {
    return Formula<ScalarLanes<double>>::careful(tasks.metric.in_double, tasks.rows.points.point<double>(row),
                                                 tasks.columns.points.point<double>(column));
  }
};

// Out of line, so that the formulas are compiled once and not for each sink.
__device__ __noinline__ Distances measure(const PairTasks& tasks, const double* row, const double* columns) {
  return visit(tasks.metric.formula, Measure{tasks, row, columns});
}

__device__ __noinline__ double measure_with_care(const PairTasks& tasks, int64_t row, int64_t column) {
  return visit(tasks.metric.formula, MeasureWithCare{tasks, row, column});
}

}  // namespace
}  // namespace onefold::cuda
