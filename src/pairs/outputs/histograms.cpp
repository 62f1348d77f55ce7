// Histograms of distances, and variograms.
#include "base/float_mode.hpp"
#include "bins/edges.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/error.hpp"
#include "pairs/outputs/bins.hpp"
#include "pairs/outputs/search.hpp"

namespace onefold {

std::vector<double> even_edges(std::int64_t bins, double low, double high) {
  return detail::even_edges("edges", low, high, bins);
}

namespace detail {

PairHistogram pair_histogram(const PairJob& job, std::vector<double> edges,
                             const PairHistogramOptions& options) {
  const DefaultFloatMode mode;
  const FramePlan framed = plan_search(job, "a histogram", true);
  BinJob bins = bin_job(std::move(edges), options.labels, framed.plan);
  bins.values = finite_values(options.weights, framed.plan, "weight");
  if (options.weights.first) bins.term = Term::product;
  return bin_pairs(job, framed, bins).histogram;
}

Variogram pair_variogram(const PairJob& job, const PerPoint& values, std::vector<double> edges) {
  const DefaultFloatMode mode;
  const FramePlan framed = plan_search(job, "a variogram", false);
  if (!values.first) throw ArgumentError("pairs: a variogram needs a value for each point");
  BinJob bins = bin_job(std::move(edges), {}, framed.plan);
  bins.term = Term::squared_difference;
  bins.values = finite_values(values, framed.plan, "value");
  PairHistogram found = bin_pairs(job, framed, bins).histogram;
  return {std::move(found.sums), std::move(found.counts), std::move(found.edges), found.outside};
}

}  // namespace detail
}  // namespace onefold
