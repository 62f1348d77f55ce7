#include "plan/metric_plan.hpp"

#include <array>
#include <cmath>

#include "base/text.hpp"
#include "cpu/float_mode.hpp"
#include "onefold/error.hpp"
#include "plan/box.hpp"

namespace onefold {
namespace {

constexpr std::array<std::string_view, 9> kMetricNames = {"euclidean",   "sqeuclidean", "cityblock",
                                                          "chebyshev",   "minkowski",   "cosine",
                                                          "correlation", "hamming",     "jaccard"};
constexpr std::array<std::string_view, 6> kOpNames = {"add", "subtract", "multiply", "absdiff", "min", "max"};

}  // namespace

std::string_view name_of(MetricKind kind) { return kMetricNames.at(static_cast<std::size_t>(kind)); }
std::string_view name_of(Op operation) { return kOpNames.at(static_cast<std::size_t>(operation)); }

MetricKind parse_metric(std::string_view name) {
  return static_cast<MetricKind>(detail::choose_by_name(name, kMetricNames, "metric"));
}

Op parse_op(std::string_view name) {
  return static_cast<Op>(detail::choose_by_name(name, kOpNames, "operation"));
}

namespace detail {
namespace {

FormulaId formula_of(const Metric& metric) {
  switch (metric.kind) {
    case MetricKind::euclidean:
      if (metric.box.dimensions() == 0) return FormulaId::euclidean;
      return metric.box.is_tilted() ? FormulaId::triclinic : FormulaId::orthorhombic;
    case MetricKind::cityblock: return FormulaId::cityblock;
    case MetricKind::chebyshev: return FormulaId::chebyshev;
    case MetricKind::hamming: return FormulaId::hamming;
    case MetricKind::jaccard: return FormulaId::jaccard;
    case MetricKind::minkowski:
      if (metric.p == 1) return FormulaId::cityblock;
      if (metric.p == 2) return FormulaId::euclidean;
      return std::isinf(metric.p) ? FormulaId::chebyshev : FormulaId::minkowski;
    default: return FormulaId::squared;
  }
}

Preparation preparation_of(MetricKind kind) {
  if (kind == MetricKind::jaccard) return Preparation::booleans;
  if (kind == MetricKind::cosine) return Preparation::unit_length;
  return kind == MetricKind::correlation ? Preparation::centred_unit_length : Preparation::none;
}

template <class R>
void set_parameters(const Metric& metric, int dimensions, MetricParameters<R>& parameters) {
  // Past these every result is what it is at them, and p and its inverse stay finite in float32.
  const double p = greater(lesser(metric.p, 1e30), 1e-30);
  parameters.dimensions = static_cast<R>(dimensions);
  parameters.factor = metric.kind == MetricKind::sqeuclidean ? 1 : 0.5;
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
  const cpu::DefaultFloatMode mode;
  MetricPlan plan{formula_of(metric), preparation_of(metric.kind), single};
  if (plan.formula == FormulaId::minkowski || plan.formula == FormulaId::triclinic) plan.cost = 32;
  if (single) set_parameters(metric, dimensions, plan.in_float);
  set_parameters(metric, dimensions, plan.in_double);
  return plan;
}

}  // namespace detail
}  // namespace onefold
