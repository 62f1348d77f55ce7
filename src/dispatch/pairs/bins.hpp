// What lies behind pair histograms, g(r), variograms and counts within a radius.
#pragma once

#include "dispatch/pairs/per_point.hpp"
#include "pairs/frame_plan.hpp"
#include "pairs/sinks.hpp"

namespace onefold::detail {

// The displacements d with (d . axis)^2 >= threshold * d^2.
struct Cone {
  std::vector<double> axis;
  double threshold = 0;
};

struct BinJob {
  std::vector<double> edges;  // checked
  Term term = Term::none;
  BothSides<double> values = {};
  std::optional<BothSides<std::vector<uint32_t>>> labels = std::nullopt;
  bool drops_coincident = false;       // of two inputs: the pairs at a distance of 0 are in no count
  BothSides<uint32_t> molecules = {};  // in one of them, the nearest images are in no count
  std::optional<Cone> cone = std::nullopt;

  // Of the rows or of the columns. Without labels, all the points have label 0.
  size_t label_count(int side) const { return labels ? (*labels)[side].size() : 1; }
};

struct Binned {
  PairHistogram histogram;
  // The pairs dropped: for each of runs_of() the frames, from each label to each.
  std::vector<int64_t> coincident;
};

// Checks the edges, the labels and the job's molecules.
BinJob bin_job(std::vector<double> edges, const PerPoint& labels, const PlannedPairs& pairs, Stream stream);

// A bin's `sums` is the sum of its products, or half the mean of its squared differences. It runs inside
// run_waiting().
Binned bin_pairs(const PlannedPairs& pairs, const BinJob& bins, const Context& context);

}  // namespace onefold::detail
