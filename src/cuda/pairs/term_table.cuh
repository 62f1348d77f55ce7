// Where a GPU's kernels add the terms of near pairs.
#pragma once

#include "cuda/pairs/near_pairs.cuh"
#include "pairs/term_sums.hpp"

namespace onefold::cuda {

// Each of some rows has a cell, or with few `cells` they take them in turn. A cell has a sum for each
// component: an Estimate, or where there are `digits` an exact sum.
struct TermTable {
  static constexpr unsigned long long kNoFault = UINT64_MAX;

  Stretch rows;  // their positions, from a multiple of any tile's
  int64_t cells;
  // Of each component: high, low and lost; with digits, the sum of the terms that are not finite.
  double* planes;
  unsigned long long* fault;  // the first pair for which a kernel is not finite
  WordTable digits = {};
  FixedPoint format = {};

  __host__ __device__ bool is_exact() const { return digits.words != nullptr; }

  __host__ __device__ double* estimate_at(int component, int64_t cell) const {
    return planes + (3 * cells * component) + cell;
  }

  // What an atomic addition returns gives its error, as for any other.
  __device__ __noinline__ void merge(int component, int64_t position, Estimate held) const {
    const auto add_to = [&](int plane, double term) {
      if (term == 0) return term;
      double before = atomicAdd(estimate_at(component, position - rows.first) + (plane * cells), term);
      return add_with_error(before, term);
    };
    const double rest = add_to(0, held.high);
    const double lost = fabs(add_to(1, held.low));
    add_to(2, held.lost + lost + fabs(add_to(1, rest)));
  }

  __device__ __noinline__ void deposit(int component, int64_t position, double term) const {
    const int64_t sum =
        (component * cells) + (static_cast<uint32_t>(position - rows.first) % static_cast<uint32_t>(cells));
    if (is_finite(term)) return format.add(digits, sum * format.words(), term);
    atomicAdd(planes + sum, term);
  }
};

// Each adds all the terms of the pairs, and waits. The last is false, and does nothing, unless the sum is one
// of a kernel that is kInStep, in open space, with no cutoff or gradient.
void add_kernel_terms(const NearPairs& near, const PairTerms& terms, const TermTable& table,
                      const Share& report, Stream stream);
void add_functor_terms(const NearPairs& near, const PairTerms& terms, const TermTable& table,
                       const Share& report, Stream stream);
bool add_whole_leaves(const TermSums& job, const TermTable& table, const Share& report, Stream stream);

}  // namespace onefold::cuda
