// Quantiles and histograms.
#include <nanobind/stl/pair.h>

#include "onefold/histogram.hpp"
#include "select/method_names.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

nb::list select(Call& call, const Array& x, MaybeArray weights, Over over, const std::vector<double>& q,
                Shape shape, std::string_view method_name, MaybeText dtype, bool skip_nan) {
  const QuantileMethod method = method_named(method_name);
  const DType type = query_from(call.name(), "mean", x.view.type, std::nullopt, dtype).rounded_type;
  const ReducePlan plan(call.name(), operands_of(call, x, weights, "the weights"), std::move(over),
                        {.rounded_type = type}, {.skip_nan = skip_nan});
  shape.insert(shape.end(), plan.shape().begin(), plan.shape().end());
  void* result = call.result(shape, type);
  call.without_gil([&](const Context& context) { plan.select(q, result, context, method); });
  return call.finish();
}

nb::list quantiles(Call& call, const Array& x, MaybeArray weights, MaybeArray mask,
                   std::optional<Shape> axis_list, bool keepdims, const std::vector<double>& q, Shape shape,
                   std::string_view method, MaybeText dtype, bool skip_nan) {
  return select(call, x, weights, over_axes(call, std::move(axis_list), keepdims, mask), q, std::move(shape),
                method, dtype, skip_nan);
}

nb::list select_by_keys(Call& call, const Array& x, MaybeArray weights, MaybeArray mask, const Array& keys,
                        bool are_labels, MaybeNumber groups, std::optional<int64_t> axis,
                        const std::vector<double>& q, Shape shape, std::string_view method, MaybeText dtype,
                        bool skip_nan) {
  return select(call, x, weights, over_keys(call, mask, keys, are_labels, groups, axis), q, std::move(shape),
                method, dtype, skip_nan);
}

nb::list count_in_bins(Call& call, const Array& x, MaybeArray weights, MaybeArray mask, nb::handle bins,
                       std::optional<std::pair<double, double>> range, bool density, bool skip_nan) {
  BinRule rule = nb::isinstance<nb::list>(bins) ? BinRule(nb::cast<std::vector<double>>(bins))
                                                : BinRule(integer_from(bins, "bins"));
  rule.range = range;
  if (mask) rule.mask = call.read(**mask, "where");
  HistogramCall histogram(operands_of(call, x, weights, "the weights"), rule,
                          density ? BinValue::density : BinValue::total, {.skip_nan = skip_nan});
  void* result = call.result({histogram.bins()}, weights || density ? DType::float64 : DType::int64);
  std::vector<double> edges;
  call.without_gil([&](const Context& context) { edges = std::move(histogram).run(result, context); });
  call.copy_result({std::ssize(edges)}, DType::float64, edges.data());
  return call.finish();
}

}  // namespace

void bind_distributions(nb::module_& module) {
  module.def("quantiles", quantiles);
  module.def("select_by_keys", select_by_keys);
  module.def("histogram", count_in_bins);
}

}  // namespace onefold::python
