// Exact sums of the terms that a kernel or a functor gives for near pairs: in all, and for each row.
#pragma once

#include <vector>

#include "base/ranks.hpp"
#include "cpu/pairs/near_pairs.hpp"
#include "onefold/exact/estimate.hpp"
#include "pairs/steps.hpp"

namespace onefold::cpu {

// A pair has `components` terms: a functor's, or a kernel's value and then perhaps its gradient.
struct PairTerms {
  int components;
  const detail::SeparationFunctor* functor = nullptr;
  int kernel = 0;       // its place in Kernels
  bool single = false;  // it works in float32
  double inverse_width = 1;
};

// Where a component's sums go: to `first` in all, or with a `stride` to an element for each row.
struct SumTarget {
  void* first = nullptr;  // null if they are not wanted
  int64_t stride = 0;
};

struct TermSums {
  NearPairs near;
  PairTerms terms;
  DType type;
  std::vector<SumTarget> targets;
  int64_t first_row;
  bool halves_totals;  // each pair is met from both ends
};

// Each rank writes the totals, and its own rows. Returns a pair for which a kernel is not finite, if there
// is one; nothing is then written in full.
std::optional<Pair> sum_terms(const TermSums& job, int threads, const detail::Ranks& ranks,
                              const detail::Share& report);

// Out of line, since the SIMD code cannot call a std::function.
void fill_functor_terms(const PairTerms& terms, const detail::PairBatch& batch, double* values);

// Fills in the batch's terms, which lie as its coordinates do.
template <Isa kIsa>
void fill_terms(const PairTerms& terms, const detail::PairBatch& batch, double* values);

// One thread's memory. `lanes` has three vectors of any width for each row and component.
struct TermRoom {
  BatchRoom batches;
  double* values;
  void* lanes;
};

// Writes the estimates of the rows' sums, with the components of each together.
template <Isa kIsa>
void estimate_rows(const NearPairs& near, const PairTerms& terms, const detail::Task& task, uint32_t rows,
                   TermRoom& room, detail::Estimate* estimates);

}  // namespace onefold::cpu
