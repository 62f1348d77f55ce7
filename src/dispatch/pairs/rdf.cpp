// g(r): a histogram of distances over that of an ideal gas.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "dispatch/pairs/bins.hpp"
#include "dispatch/pairs/molecules.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/search.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/error.hpp"
#include "onefold/reduce.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

void check_rdf(const PairJob& job, const FramePlan& framed, std::span<const double> edges) {
  if (framed.boxes.empty()) throw ArgumentError("pairs: g(r) needs a periodic box");
  if (job.rows || (job.upper && job.b))
    throw ArgumentError("pairs: g(r) takes all the pairs, so neither rows nor upper");
  if (edges.front() < 0)
    throw ArgumentError(join("pairs: g(r) starts at ", number_text(edges.front()), ", below 0"));
  for (const BoxRun& run : framed.boxes) {
    for (int k = 0; k < run.box->dimensions(); ++k) {
      if (std::isinf(run.box->vectors()[k][k]))
        throw ArgumentError("pairs: g(r) needs a density, so no axis of the box can be open");
    }
  }
  if (const auto past = past_half_box(framed, edges.back()); past && job.images != Images::all)
    throw ArgumentError(join("pairs: g(r) ends at ", number_text(edges.back()), ", ", *past,
                             "; to go farther, set images to 'all'"));
}

double shell_volume(int dimensions, double inner, double outer) {
  double ball = dimensions % 2 == 0 ? 1 : 2;
  for (int d = dimensions; d > 1; d -= 2) ball *= 2 * std::numbers::pi / d;
  // outer^D - inner^D as a product, which does not cancel in a thin shell.
  double sum = 0;
  double power = 1;
  for (int k = 0; k < dimensions; ++k, power *= inner) sum = (sum * outer) + power;
  return ball * (outer - inner) * sum;
}

// In each frame, an ideal gas puts into a shell the share of its pairs that the shell has of the box.
// Densities are taken relative to the smallest box and summed exactly, so the frames' order changes no bit,
// and equal boxes give what one box does.
class IdealGas {
 public:
  explicit IdealGas(std::span<const BoxRun> runs) {
    for (const BoxRun& run : runs) densities_.push_back(run.box->volume());
    least_volume_ = std::ranges::min(densities_);
    for (double& density : densities_) density = least_volume_ / density;
  }

  // `pairs` has those of each run of frames.
  double pairs_in_smallest_box(const std::vector<double>& pairs) const {
    return onefold::dot(pairs, densities_);
  }

  double share(double shell) const { return shell / least_volume_; }

 private:
  double least_volume_;
  std::vector<double> densities_;
};

// In one frame, from each label to each, in both orders and with each point itself. Among all the images
// those left out are as none.
std::vector<int64_t> ordered_pairs(const PlannedPairs& pairs, const BinJob& bins) {
  const PairPlan& plan = pairs.framed().plan;
  const Molecules molecules(bins);
  const bool excludes = !bins.molecules[0].empty() && pairs.job().images != Images::all;
  std::vector<int64_t> counts;
  for (size_t s = 0; s < bins.label_count(0); ++s) {
    for (size_t t = 0; t < bins.label_count(1); ++t) {
      int64_t& count = counts.emplace_back(bins.labels ? std::ssize((*bins.labels)[0][s]) *
                                                             std::ssize((*bins.labels)[1][t])
                                                       : plan.a.count * plan.b.count);
      if (!excludes) continue;
      for (const auto& [rows, columns] : molecules.shared_by(s, t))
        count -= std::ssize(rows) * std::ssize(columns);
    }
  }
  return counts;
}

Rdf normalise(const PlannedPairs& planned, const BinJob& bins, Binned binned) {
  const PairPlan& plan = planned.framed().plan;
  auto& [found, coincident] = binned;
  const std::vector<BoxRun> all_runs = runs_of(planned.framed(), planned.job().per_frame);
  const std::vector<int64_t> in_frame = ordered_pairs(planned, bins);
  const bool drops = bins.drops_coincident && planned.job().images != Images::all;
  const int64_t length = found.shape.back();
  const int64_t histograms = std::ssize(in_frame);
  const auto labels = static_cast<int64_t>(bins.label_count(1));
  const int64_t together = planned.job().per_frame ? 1 : std::ssize(all_runs);
  std::vector<double> shells(length);
  for (int64_t bin = 0; bin < length; ++bin)
    shells[bin] = shell_volume(plan.a.dimensions, found.edges[bin], found.edges[bin + 1]);
  std::vector<double> g(found.counts.size());
  std::vector<double> pairs(together);
  for (int64_t first = 0, at = 0; first < std::ssize(all_runs); first += together) {
    const auto runs = std::span(all_runs).subspan(first, together);
    const IdealGas gas(runs);
    for (int64_t histogram = 0; histogram < histograms; ++histogram) {
      for (int64_t run = 0; run < together; ++run) {
        const int64_t dropped = drops ? coincident[((first + run) * histograms) + histogram] : 0;
        pairs[run] = static_cast<double>((runs[run].frames * in_frame[histogram]) - dropped);
      }
      const bool unordered = plan.one_input && histogram / labels == histogram % labels;
      const double all = gas.pairs_in_smallest_box(pairs) * (unordered ? 0.5 : 1);
      for (int64_t bin = 0; bin < length; ++bin, ++at) {
        const double ideal = all * gas.share(shells[bin]);
        g[at] = ideal > 0 ? static_cast<double>(found.counts[at]) / ideal : quiet_nan<double>();
      }
    }
  }
  return {std::move(g), std::move(found.counts), std::move(found.edges), found.shape, found.outside};
}

}  // namespace

Rdf pair_rdf(const PlannedPairs& pairs, std::vector<double> edges, const PerPoint& labels,
             const Context& context) {
  const DefaultFloatMode mode;
  check_search(pairs, "g(r)");
  const FramePlan& framed = pairs.framed();
  Rdf found;
  run_waiting(pairs, context, [&] {
    BinJob bins = bin_job(std::move(edges), labels, pairs, context.stream);
    bins.drops_coincident = !framed.plan.one_input;
    check_rdf(pairs.job(), framed, bins.edges);
    found = normalise(pairs, bins, bin_pairs(pairs, bins, context));
  });
  return found;
}

}  // namespace onefold::detail
