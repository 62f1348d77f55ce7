// The CPU's sums of the terms of near pairs.
#pragma once

#include "cpu/pairs/near_pairs.hpp"
#include "pairs/steps.hpp"
#include "pairs/term_sums.hpp"

namespace onefold::cpu {

using detail::PairTerms, detail::TermSums;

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
