// Exact sums of the terms that a kernel or a functor gives for near pairs: in all, and for each row.
//
// Each row is estimated, and summed again in digits where its rounding is in doubt. A total takes the rows'
// estimates exactly, so it is in doubt only by what they lost; then every row is summed in digits.
#pragma once

#include <vector>

#include "base/ranks.hpp"
#include "onefold/exact/estimate.hpp"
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

}  // namespace onefold::detail
