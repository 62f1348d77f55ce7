// Bins the pairs of some frames: sorts their points into trees, and picks the kernel for each two.
#pragma once

#include "dispatch/pairs/bin_totals.hpp"
#include "dispatch/pairs/molecules.hpp"
#include "dispatch/pairs/search.hpp"

namespace onefold::detail {

struct BinWork {
  const BinJob& bins;
  const Molecules& molecules;
  BinPass pass;
  BinTotals& totals;
};

// What all the frames of a pass share, where the work runs.
struct PlacedBins : BinWork {
  PlacedBins(const BinWork& work, const PairSearch& search, const FramePlan& framed);

  std::vector<BoxRun> runs;
  std::shared_ptr<double> edges;
  std::shared_ptr<double> zeros;  // the edges of the bin of coincident points
  std::shared_ptr<double> values[2];
  std::shared_ptr<double> axis;
  HistogramSink sink{};                             // without a table
  std::optional<TermWindow> window = TermWindow{};  // none if the terms rule out a filter
};

// `search` has the frames, which are `share` of the progress. `runs` has the number of their one run, or on a
// GPU perhaps that of each frame; their boxes then have one formula.
void bin_frames(const PlacedBins& placed, const PairSearch& search, std::span<const int64_t> runs,
                ProgressMeter& progress, double share);

}  // namespace onefold::detail
