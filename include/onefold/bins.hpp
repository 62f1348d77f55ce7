// The result of a histogram.
#pragma once

#include <cstdint>
#include <vector>

namespace onefold {

/// Bin k is [edges[k], edges[k + 1]); the last bin also holds its upper edge.
struct Histogram {
  std::vector<std::int64_t> counts;
  std::vector<double> edges;
};

/// The same bins, each with the exact sum of its weights, rounded once.
struct WeightedHistogram {
  std::vector<double> sums;
  std::vector<double> edges;
};

/// The same bins, each with its count or weight over the total and over its width, rounded once.
struct DensityHistogram {
  std::vector<double> densities;
  std::vector<double> edges;
};

}  // namespace onefold
