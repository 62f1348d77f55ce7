#include "pairs/wide_tree.hpp"

namespace onefold::detail {

WideTree WideTree::over(const PointTree& points, int log_fan) {
  WideTree tree{points.points.dimensions, log_fan, greater(points.height - 1, 0) / log_fan};
  for (int level = 0; level <= tree.top; ++level)
    tree.first_family[level + 1] = tree.first_family[level] + points.nodes_at((level + 1) * log_fan);
  return tree;
}

bool has_wide_tree(const MetricPlan& metric, int dimensions) {
  const Space space = space_of(metric, lesser(dimensions, kAxes), 0);
  return space.searchable && dimensions <= (space.periodic ? kAxes : WideTree::kMostAxes);
}

GapBound::GapBound(const MetricPlan& metric, const Space& space) {
  const FormulaId formula = metric.formula;
  const double p = formula == FormulaId::minkowski ? metric.in_double.p : 2;
  norm = formula == FormulaId::cityblock || p < 1   ? Norm::sum
         : formula == FormulaId::chebyshev || p > 2 ? Norm::greatest
                                                    : Norm::squares;
  squares_radius = norm == Norm::squares && formula != FormulaId::squared;
  // The margin is far above the relative rounding of a distance and of a gap.
  factor = space.periodic ? space.factor
                          : (1 + 0x1p-20) / (formula == FormulaId::squared ? metric.in_double.factor : 1);
}

}  // namespace onefold::detail
