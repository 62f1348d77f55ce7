// Histograms of distances, and what is made of them.
#include <cmath>
#include <numbers>

#include "api/pair_bins.hpp"
#include "api/pair_search.hpp"
#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "onefold/detail/fused_calls.hpp"
#include "onefold/error.hpp"
#include "plan/edges.hpp"

namespace onefold {

std::vector<double> even_edges(std::int64_t bins, double low, double high) {
  return detail::even_edges("edges", low, high, bins);
}

namespace detail {
namespace {

BinJob bin_job(std::vector<double> edges, const PerPoint& labels, const PairPlan& plan) {
  check_edges("pairs", edges);
  BinJob bins{std::move(edges)};
  if (labels.first || labels.second) bins.labels = indices_by_label(labels, plan);
  return bins;
}

void check_rdf(const PairJob& job, const Box& box, std::span<const double> edges) {
  if (box.dimensions() == 0) throw ArgumentError("pairs: g(r) needs a periodic box");
  if (job.rows || (job.upper && job.b))
    throw ArgumentError("pairs: g(r) takes all the pairs, so neither rows nor upper");
  if (edges.front() < 0)
    throw ArgumentError(join("pairs: g(r) starts at ", number_text(edges.front()), ", below 0"));
  // A tilted box's width is rounded, and may have been worked out another way.
  if (edges.back() > box.least_width() / 2 * (box.is_tilted() ? 1 + 0x1p-48 : 1)) {
    throw ArgumentError(join("pairs: g(r) ends at ", number_text(edges.back()),
                             ", past half the box's least width, ", number_text(box.least_width() / 2)));
  }
}

// Of the box's volume.
double shell_share(const Box& box, double inner, double outer) {
  const int dimensions = box.dimensions();
  double ball = dimensions % 2 == 0 ? 1 : 2;
  for (int d = dimensions; d > 1; d -= 2) ball *= 2 * std::numbers::pi / d;
  // outer^D - inner^D as a product, which does not cancel in a thin shell.
  double sum = 0;
  double power = 1;
  for (int k = 0; k < dimensions; ++k, power *= inner) sum = (sum * outer) + power;
  return ball * (outer - inner) * sum / box.volume();
}

}  // namespace

PairHistogram pair_histogram(const PairJob& job, std::vector<double> edges,
                             const PairHistogramOptions& options) {
  const DefaultFloatMode mode;
  const FramePlan framed = plan_search(job, "a histogram", true);
  BinJob bins = bin_job(std::move(edges), options.labels, framed.plan);
  bins.values = finite_values(options.weights, framed.plan, "weight");
  if (options.weights.first) bins.term = Term::product;
  return bin_pairs(job, framed, bins);
}

Rdf pair_rdf(const PairJob& job, std::vector<double> edges, const PerPoint& labels) {
  const DefaultFloatMode mode;
  const FramePlan framed = plan_search(job, "g(r)", true);
  const PairPlan& plan = framed.plan;
  const BinJob bins = bin_job(std::move(edges), labels, plan);
  const Box& box = std::get<Metric>(job.function).box;
  check_rdf(job, box, bins.edges);
  PairHistogram found = bin_pairs(job, framed, bins);
  const int64_t length = found.shape.back();
  std::vector<double> g(found.counts.size());
  for (int64_t at = 0; at < std::ssize(g); ++at) {
    const int64_t s = bins.labels ? at / length / found.shape[1] : 0;
    const int64_t t = bins.labels ? at / length % found.shape[1] : 0;
    const auto rows = static_cast<double>(bins.labels ? std::ssize((*bins.labels)[0][s]) : plan.a.count);
    const auto columns = static_cast<double>(bins.labels ? std::ssize((*bins.labels)[1][t]) : plan.b.count);
    const double ideal = static_cast<double>(framed.frames) * rows * columns *
                         (plan.one_input && s == t ? 0.5 : 1) *
                         shell_share(box, found.edges[at % length], found.edges[(at % length) + 1]);
    g[at] = ideal > 0 ? static_cast<double>(found.counts[at]) / ideal : quiet_nan<double>();
  }
  return {std::move(g), std::move(found.counts), std::move(found.edges), found.shape, found.outside};
}

Variogram pair_variogram(const PairJob& job, const PerPoint& values, std::vector<double> edges) {
  const DefaultFloatMode mode;
  const FramePlan framed = plan_search(job, "a variogram", false);
  if (!values.first) throw ArgumentError("pairs: a variogram needs a value for each point");
  BinJob bins = bin_job(std::move(edges), {}, framed.plan);
  bins.term = Term::squared_difference;
  bins.values = finite_values(values, framed.plan, "value");
  PairHistogram found = bin_pairs(job, framed, bins);
  return {std::move(found.sums), std::move(found.counts), std::move(found.edges), found.outside};
}

}  // namespace detail
}  // namespace onefold
