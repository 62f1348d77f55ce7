// Exact sums of the terms that a kernel or a functor gives for near pairs: in all, and for each row.
//
// Each row is estimated, and summed again in digits where its rounding is in doubt. A total takes the rows'
// estimates exactly, so it is in doubt only by what they lost; then every row is summed in digits.
#pragma once

#include <vector>

#include "base/ranks.hpp"
#include "onefold/exact/exact.hpp"
#include "onefold/exact/spilling_sum.hpp"
#include "onefold/pair_sums.hpp"
#include "pairs/near_pairs.hpp"

namespace onefold::detail {

// A pair has `components` terms: a functor's, or a kernel's value and then perhaps its gradient.
struct PairTerms {
  int components;
  const SeparationFunctor* functor = nullptr;
  int kernel = 0;       // its place in Kernels
  bool single = false;  // it works in float32
  double inverse_width = 1;
};

// Where a component's sums go: in all to `first` on the host, or with a `stride` to an element for each row,
// where the work runs.
struct SumTarget {
  void* first = nullptr;  // null if they are not wanted
  int64_t stride = 0;

  ONEFOLD_INLINE bool is_total() const { return first != nullptr && stride == 0; }
};

struct TermSums {
  NearPairs near;
  PairTerms terms;
  DType type;
  std::vector<SumTarget> targets;
  int64_t first_row;
  bool halves_totals;  // each pair is met from both ends
  bool has_cutoff;     // else the pairs past the radius add nothing, and need not be left out
};

struct DigitSum {
  ValueSum finite = {};
  double non_finite = 0;  // the sum of those terms
  double lost = 0;        // as an Estimate's

  ONEFOLD_INLINE void add(double term) {
    if (is_finite(term)) return deposit(finite, term, UnsharedAdd{});
    non_finite += term;
  }

  ONEFOLD_INLINE void merge(const DigitSum& other) {
    finite.merge(other.finite);
    non_finite += other.non_finite;
    lost += other.lost;
  }

  // The bits of the sum over 2^halvings. Uses up the digits.
  ONEFOLD_INLINE uint64_t round(DType type, int halvings = 0) {
    const FloatFormat format = format_of(type);
    if (is_nan(non_finite)) return format.nan();
    if (non_finite != 0) return format.infinity() | (non_finite < 0 ? format.sign() : 0);
    Unrounded value = unrounded(Exact::of(finite, finite.used()));
    value.exponent -= halvings;
    return round_to(format, value);
  }
};

// From this rank's part of a component's total. False if its rounding is in doubt.
bool write_total(const TermSums& job, int component, DigitSum total, const Ranks& ranks);

}  // namespace onefold::detail
