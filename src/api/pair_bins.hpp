// The one pass behind pair histograms, g(r), variograms and counts within a radius.
#pragma once

#include "api/per_point.hpp"
#include "fused/sinks.hpp"
#include "plan/frame_plan.hpp"

namespace onefold::detail {

struct BinJob {
  std::vector<double> edges;  // checked
  Term term = Term::none;
  BothSides<double> values = {};
  std::optional<BothSides<std::vector<uint32_t>>> labels = std::nullopt;
};

// A bin's `sums` is the sum of its products, or half the mean of its squared differences.
PairHistogram bin_pairs(const PairJob& job, const FramePlan& framed, const BinJob& bins);

}  // namespace onefold::detail
