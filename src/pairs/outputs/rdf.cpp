// g(r): a histogram of distances over that of an ideal gas.
#include <algorithm>
#include <numbers>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "dispatch/placed_pairs.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/error.hpp"
#include "onefold/reduce.hpp"
#include "pairs/outputs/bins.hpp"
#include "pairs/outputs/search.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

void check_rdf(const PairJob& job, const FramePlan& framed, std::span<const double> edges) {
  if (framed.boxes.empty()) throw ArgumentError("pairs: g(r) needs a periodic box");
  if (job.rows || (job.upper && job.b))
    throw ArgumentError("pairs: g(r) takes all the pairs, so neither rows nor upper");
  if (edges.front() < 0)
    throw ArgumentError(join("pairs: g(r) starts at ", number_text(edges.front()), ", below 0"));
  if (const auto past = past_half_box(framed, edges.back()))
    throw ArgumentError(join("pairs: g(r) ends at ", number_text(edges.back()), ", ", *past));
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
  explicit IdealGas(const FramePlan& framed) : dimensions_(framed.plan.a.dimensions) {
    for (const BoxRun& run : framed.boxes) densities_.push_back(run.box->volume());
    least_volume_ = std::ranges::min(densities_);
    for (double& density : densities_) density = least_volume_ / density;
  }

  // `pairs` has those of each run of frames.
  double pairs_in_smallest_box(const std::vector<double>& pairs) const {
    return onefold::dot(pairs, densities_);
  }

  double share(double inner, double outer) const {
    return shell_volume(dimensions_, inner, outer) / least_volume_;
  }

 private:
  int dimensions_;
  double least_volume_;
  std::vector<double> densities_;
};

Rdf normalise(const FramePlan& framed, const BinJob& bins, Binned binned) {
  const PairPlan& plan = framed.plan;
  auto& [found, coincident] = binned;
  const IdealGas gas(framed);
  const int64_t length = found.shape.back();
  const int64_t histograms = std::ssize(found.counts) / length;
  std::vector<double> g(found.counts.size());
  std::vector<double> pairs(framed.boxes.size());
  for (int64_t histogram = 0; histogram < histograms; ++histogram) {
    const int64_t s = bins.labels ? histogram / found.shape[1] : 0;
    const int64_t t = bins.labels ? histogram % found.shape[1] : 0;
    const int64_t rows = bins.labels ? std::ssize((*bins.labels)[0][s]) : plan.a.count;
    const int64_t columns = bins.labels ? std::ssize((*bins.labels)[1][t]) : plan.b.count;
    for (int64_t run = 0; run < std::ssize(pairs); ++run) {
      const int64_t dropped = bins.drops_coincident ? coincident[(run * histograms) + histogram] : 0;
      pairs[run] = static_cast<double>((framed.boxes[run].frames * rows * columns) - dropped);
    }
    const double all = gas.pairs_in_smallest_box(pairs) * (plan.one_input && s == t ? 0.5 : 1);
    for (int64_t bin = 0, at = histogram * length; bin < length; ++bin, ++at) {
      const double ideal = all * gas.share(found.edges[bin], found.edges[bin + 1]);
      g[at] = ideal > 0 ? static_cast<double>(found.counts[at]) / ideal : quiet_nan<double>();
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
    BinJob bins = bin_job(std::move(edges), labels, framed.plan, context.stream);
    bins.drops_coincident = !framed.plan.one_input;
    check_rdf(pairs.job(), framed, bins.edges);
    found = normalise(framed, bins, bin_pairs(pairs, bins, context));
  });
  return found;
}

}  // namespace onefold::detail
