// The one pass behind pair histograms, g(r), variograms and counts within a radius.
#pragma once

#include "pairs/frame_plan.hpp"
#include "pairs/outputs/per_point.hpp"
#include "pairs/sinks.hpp"

namespace onefold::detail {

struct BinJob {
  std::vector<double> edges;  // checked
  Term term = Term::none;
  BothSides<double> values = {};
  std::optional<BothSides<std::vector<uint32_t>>> labels = std::nullopt;
  bool drops_coincident = false;  // of two inputs: the pairs at a distance of 0 are in no count
};

struct Binned {
  PairHistogram histogram;
  std::vector<int64_t> coincident;  // the pairs dropped: for each run of frames, from each label to each
};

// Checks the edges and the labels.
BinJob bin_job(std::vector<double> edges, const PerPoint& labels, const PairPlan& plan, Stream stream);

// A bin's `sums` is the sum of its products, or half the mean of its squared differences. It runs inside
// run_waiting().
Binned bin_pairs(const PlannedPairs& pairs, const BinJob& bins, const Context& context);

}  // namespace onefold::detail
