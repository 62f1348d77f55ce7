// Histograms of distances, and variograms.
#include <algorithm>
#include <cmath>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "bins/edges.hpp"
#include "dispatch/pairs/bins.hpp"
#include "dispatch/pairs/near.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/error.hpp"
#include "pairs/box.hpp"

namespace onefold {

std::vector<double> even_edges(std::int64_t bins, double low, double high) {
  return detail::even_edges("edges", low, high, bins);
}

namespace detail {
namespace {

// The points that have a value become the only ones with a label.
void leave_out_gaps(BinJob& bins) {
  bins.labels.emplace();
  for (int side = 0; side < 2; ++side) {
    std::vector<double>& values = bins.values[side];
    std::vector<uint32_t>& present = (*bins.labels)[side].emplace_back();
    for (uint32_t row = 0; row < values.size(); ++row) {
      if (!is_nan(values[row])) present.push_back(row);
    }
    // Any value within the others' range leaves the sums' format as it is.
    std::ranges::replace_if(
        values, [](double value) { return is_nan(value); }, present.empty() ? 0 : double{values[present[0]]});
  }
}

// The axis is scaled only by a power of two, so that on a grid the test is exact at 0, 30, 45, 60 and 90
// degrees.
Cone cone_of(const PlannedPairs& pairs, const VariogramOptions& options) {
  require_euclidean(pairs, "a variogram along a direction");
  Cone cone{options.direction};
  if (const int dimensions = pairs.framed().plan.a.dimensions; std::ssize(cone.axis) != dimensions) {
    throw ArgumentError(
        join("pairs: the direction has ", cone.axis.size(), " coordinates and the points have ", dimensions));
  }
  double largest = 0;
  for (const double coordinate : cone.axis) largest = greater(largest, std::abs(coordinate));
  if (largest == 0 || !std::ranges::all_of(cone.axis, [](double part) { return is_finite(part); }))
    throw ArgumentError("pairs: the direction must be finite, and not zero");
  if (!(options.tolerance >= 0 && options.tolerance <= 90)) {
    throw ArgumentError(join("pairs: the tolerance is ", number_text(options.tolerance),
                             "; it must be from 0 to 90 degrees"));
  }
  for (double& coordinate : cone.axis) {
    coordinate = std::ldexp(coordinate, -std::ilogb(largest));
    cone.threshold += coordinate * coordinate;
  }
  cone.threshold *= (1 + cosine_of_degrees(2 * options.tolerance)) / 2;
  return cone;
}

}  // namespace

PairHistogram pair_histogram(const PlannedPairs& pairs, std::vector<double> edges,
                             const PairHistogramOptions& options, const Context& context) {
  const DefaultFloatMode mode;
  check_search(pairs, "a histogram");
  const PairPlan& plan = pairs.framed().plan;
  PairHistogram found;
  run_waiting(pairs, context, [&] {
    BinJob bins = bin_job(std::move(edges), options.labels, pairs, context.stream);
    bins.values = finite_values(options.weights, plan, "weight", context.stream);
    if (options.weights.first) bins.term = Term::product;
    found = bin_pairs(pairs, bins, context).histogram;
  });
  return found;
}

Variogram pair_variogram(const PlannedPairs& pairs, const PerPoint& values, std::vector<double> edges,
                         const Context& context, const VariogramOptions& options) {
  const DefaultFloatMode mode;
  check_search(pairs, "a variogram");
  if (!values.first) throw ArgumentError("pairs: a variogram needs a value for each point");
  const PairPlan& plan = pairs.framed().plan;
  PairHistogram found;
  run_waiting(pairs, context, [&] {
    BinJob bins = bin_job(std::move(edges), {}, pairs, context.stream);
    bins.term = Term::squared_difference;
    bins.values = options.skip_nan ? values_with_gaps(values, plan, context.stream)
                                   : finite_values(values, plan, "value", context.stream);
    if (options.skip_nan) leave_out_gaps(bins);
    if (!options.direction.empty()) bins.cone = cone_of(pairs, options);
    found = bin_pairs(pairs, bins, context).histogram;
  });
  return {std::move(found.sums), std::move(found.counts), std::move(found.edges), found.outside};
}

}  // namespace detail
}  // namespace onefold
