#include "dispatch/pairs/range.hpp"

#include "onefold/error.hpp"
#include "onefold/histogram.hpp"
#include "onefold/summary.hpp"

namespace onefold::detail {

std::vector<double> edges_around_pairs(PairJob job, int64_t bins, const Context& context) {
  edges_for(bins);  // refuses a bad count before the long part
  if (job.images == Images::all) throw ArgumentError("pairs: bins of all images need a range, or edges");
  job.result = DType::float64;
  job.exclude = {};
  Summary<double> distances;
  distances.threads(context.threads);
  const auto add = [&](int64_t /*first*/, const void* values, int64_t count) {
    distances.add(std::span(static_cast<const double*>(values), count));
  };
  pairs_in_chunks(PlannedPairs(std::move(job)), add, context);
  const Description<double> found = distances.result();
  const auto ends = found.count > 0 ? std::vector{found.min, found.max} : std::vector<double>{};
  return histogram(ends, bins).edges;
}

}  // namespace onefold::detail
