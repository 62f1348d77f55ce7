// Matrix products, covariances and correlations.
#include "call.hpp"
#include "onefold/core/product_plan.hpp"

namespace onefold::python {

using namespace detail;

namespace {

// Where the caller names no type, a float64 `out` chooses it.
std::optional<DType> chosen_type(const Call& call, MaybeText dtype) {
  if (dtype) return parse_dtype(*dtype);
  return call.has_out_of(DType::float64) ? std::optional(DType::float64) : std::nullopt;
}

nb::list run(Call& call, const ProductPlan& plan) {
  void* result = call.result(plan.shape(), plan.type());
  call.without_gil([&](const Context& context) { plan.run(result, context); });
  return call.finish();
}

nb::list multiply(Call& call, const Array& a, const Array& b, MaybeText dtype) {
  return run(call, ProductPlan::matmul(call.read(a, "the input"), call.read(b, "the second input"),
                                       chosen_type(call, dtype)));
}

nb::list correlate(Call& call, const Array& x, MaybeArray y, bool rowvar, MaybeNumber ddof,
                   MaybeArray fweights, MaybeArray aweights, MaybeText dtype) {
  CovOptions options{.rowvar = rowvar};
  if (y) options.y.view = call.read(**y, "y");
  if (fweights) options.fweights.view = call.read(**fweights, "fweights");
  if (aweights) options.aweights.view = call.read(**aweights, "aweights");
  if (ddof) options.ddof = integer_from(*ddof, "ddof");
  const auto plan = ddof ? ProductPlan::cov : ProductPlan::corrcoef;
  return run(call, plan(call.read(x, "the input"), options, chosen_type(call, dtype)));
}

}  // namespace

void bind_matmul(nb::module_& module) {
  module.def("matmul", multiply);
  module.def("correlate", correlate);
}

}  // namespace onefold::python
