// Histograms of distances, and variograms.
#include "base/float_mode.hpp"
#include "bins/edges.hpp"
#include "dispatch/placed_pairs.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/error.hpp"
#include "pairs/outputs/bins.hpp"
#include "pairs/outputs/search.hpp"

namespace onefold {

std::vector<double> even_edges(std::int64_t bins, double low, double high) {
  return detail::even_edges("edges", low, high, bins);
}

namespace detail {

PairHistogram pair_histogram(const PlannedPairs& pairs, std::vector<double> edges,
                             const PairHistogramOptions& options, const Context& context) {
  const DefaultFloatMode mode;
  check_search(pairs, "a histogram");
  const PairPlan& plan = pairs.framed().plan;
  PairHistogram found;
  run_waiting(pairs, context, [&] {
    BinJob bins = bin_job(std::move(edges), options.labels, plan, context.stream);
    bins.values = finite_values(options.weights, plan, "weight", context.stream);
    if (options.weights.first) bins.term = Term::product;
    found = bin_pairs(pairs, bins, context).histogram;
  });
  return found;
}

Variogram pair_variogram(const PlannedPairs& pairs, const PerPoint& values, std::vector<double> edges,
                         const Context& context) {
  const DefaultFloatMode mode;
  check_search(pairs, "a variogram");
  if (!values.first) throw ArgumentError("pairs: a variogram needs a value for each point");
  const PairPlan& plan = pairs.framed().plan;
  PairHistogram found;
  run_waiting(pairs, context, [&] {
    BinJob bins = bin_job(std::move(edges), {}, plan, context.stream);
    bins.term = Term::squared_difference;
    bins.values = finite_values(values, plan, "value", context.stream);
    found = bin_pairs(pairs, bins, context).histogram;
  });
  return {std::move(found.sums), std::move(found.counts), std::move(found.edges), found.outside};
}

}  // namespace detail
}  // namespace onefold
