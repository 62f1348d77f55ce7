#include "pairs/metric_plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"
#include "pairs/box.hpp"

namespace onefold {
namespace {

constexpr auto kMetricNames = [] {
  std::array<std::string_view, std::size(detail::kMetrics)> names;
  std::ranges::transform(detail::kMetrics, names.begin(), &detail::NamedMetric::name);
  return names;
}();

// SciPy's and scikit-learn's.
constexpr std::pair<MetricKind, std::array<std::string_view, 5>> kAliases[] = {
    {metric::euclidean, {"l2", "euclid", "eu", "e"}},
    {metric::sqeuclidean, {"sqeuclid", "sqe"}},
    {metric::cityblock, {"manhattan", "l1", "cblock", "cb", "c"}},
    {metric::chebyshev, {"infinity", "chebychev", "cheby", "cheb", "ch"}},
    {metric::minkowski, {"pnorm", "mi", "m", "p"}},
    {metric::cosine, {"cos"}},
    {metric::correlation, {"co"}},
    {metric::hamming, {"matching", "hamm", "ha", "h"}},
    {metric::jaccard, {"jacc", "ja", "j"}},
};

constexpr std::array<std::string_view, 6> kOpNames = {"add", "subtract", "multiply", "absdiff", "min", "max"};

}  // namespace

std::string_view name_of(MetricKind kind) { return kMetricNames.at(static_cast<std::size_t>(kind)); }
std::string_view name_of(Op operation) { return kOpNames.at(static_cast<std::size_t>(operation)); }

MetricKind parse_metric(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const auto& [kind, aliases] : kAliases) {
    for (const std::string_view alias : aliases) {
      if (!alias.empty() && std::ranges::equal(name, alias, {}, lower)) return kind;
    }
  }
  return static_cast<MetricKind>(detail::choose_by_name(name, kMetricNames, "metric"));
}

Op parse_op(std::string_view name) {
  return static_cast<Op>(detail::choose_by_name(name, kOpNames, "operation"));
}

namespace detail {
namespace {

const NamedMetric& entry_of(const Metric& metric) {
  if (static_cast<std::size_t>(metric.kind) >= std::size(kMetrics))
    throw ArgumentError(join("pairs: there is no metric number ", static_cast<int>(metric.kind)));
  return kMetrics[static_cast<std::size_t>(metric.kind)];
}

// Only euclidean has a box, and only minkowski a p other than 2.
FormulaId formula_of(const Metric& metric) {
  if (metric.box.dimensions() > 0)
    return metric.box.is_tilted() ? FormulaId::triclinic : FormulaId::orthorhombic;
  if (metric.p == 1) return FormulaId::cityblock;
  if (std::isinf(metric.p)) return FormulaId::chebyshev;
  return metric.kind == MetricKind::minkowski && metric.p == 2 ? FormulaId::euclidean
                                                               : entry_of(metric).formula;
}

template <class R>
void set_parameters(const Metric& metric, int dimensions, MetricParameters<R>& parameters) {
  // Past these every result is what it is at them, and p and its inverse stay finite in float32.
  const double p = greater(lesser(metric.p, 1e30), 1e-30);
  parameters.dimensions = static_cast<R>(dimensions);
  parameters.factor = metric.kind == MetricKind::sqeuclidean || metric.kind == MetricKind::dot ? 1 : 0.5;
  parameters.p = static_cast<R>(p);
  parameters.inverse_p = static_cast<R>(1 / p);
  set_box(metric.box, parameters);
}

}  // namespace

MetricPlan plan_metric(const Metric& metric, int dimensions, bool single) {
  if (!(metric.p > 0))
    throw ArgumentError(join("pairs: p is ", number_text(metric.p), "; it must be above 0"));
  if (metric.p != 2 && metric.kind != MetricKind::minkowski) {
    throw ArgumentError(join("pairs: p belongs to minkowski, and the metric is ", name_of(metric.kind)));
  }
  if (const int box = metric.box.dimensions(); box > 0) {
    if (metric.kind != MetricKind::euclidean) {
      throw ArgumentError(join("pairs: a box needs the euclidean metric, not ", name_of(metric.kind)));
    }
    if (box != dimensions) {
      throw ArgumentError(join("pairs: the box has ", box, " dimensions and the points have ", dimensions));
    }
  }
  const DefaultFloatMode mode;
  MetricPlan plan{formula_of(metric), entry_of(metric).preparation, single};
  if (plan.formula == FormulaId::minkowski || plan.formula == FormulaId::triclinic) plan.cost = 32;
  if (plan.formula == FormulaId::canberra || plan.formula == FormulaId::haversine) plan.cost = 8;
  if (plan.formula == FormulaId::haversine) plan.single = false;
  if (plan.single) set_parameters(metric, dimensions, plan.in_float);
  set_parameters(metric, dimensions, plan.in_double);
  return plan;
}

}  // namespace detail
}  // namespace onefold
