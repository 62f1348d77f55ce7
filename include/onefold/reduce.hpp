// Every reduction. core/reduction.hpp lists the forms of a call, and says what a reduction is made of.
#pragma once

#include "onefold/describe.hpp"
#include "onefold/reductions/count_nonzero.hpp"
#include "onefold/reductions/dot.hpp"
#include "onefold/reductions/extremes.hpp"
#include "onefold/reductions/kurtosis.hpp"
#include "onefold/reductions/mean.hpp"
#include "onefold/reductions/norm.hpp"
#include "onefold/reductions/skew.hpp"
#include "onefold/reductions/sum.hpp"
#include "onefold/reductions/variance.hpp"

namespace onefold::detail {

template <class... Each>
struct List {};

// clang-format off
using Reductions = List<
    Sum, Mean, Variance, Deviation<Variance>, Norm,
    Extreme<kMin>, Extreme<kMax>, Extreme<kArgmin>, Extreme<kArgmax>, PeakToPeak,
    WeightedSum, WeightedMean, WeightedVariance, Deviation<WeightedVariance>, Dot,
    Norm1, NormInf,
    CountNonzero, Any, All,
    Skew,
    Kurtosis>;
// clang-format on

}  // namespace onefold::detail
