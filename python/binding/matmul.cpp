// Matrix products, covariances and correlations.
#include "call.hpp"
#include "onefold/core/product_plan.hpp"

namespace onefold::python {

using namespace detail;

namespace {

nb::list multiply(Call& call, const Array& a, const Array& b, MaybeText dtype) {
  return call.run_plan(ProductPlan::matmul(call.read(a, "the input"), call.read(b, "the second input"),
                                           call.chosen_type(dtype)));
}

nb::list correlate(Call& call, const Array& x, MaybeArray y, bool rowvar, MaybeNumber ddof,
                   MaybeArray fweights, MaybeArray aweights, MaybeText dtype) {
  CovOptions options{.rowvar = rowvar};
  if (y) options.y.view = call.read(**y, "y");
  if (fweights) options.fweights.view = call.read(**fweights, "fweights");
  if (aweights) options.aweights.view = call.read(**aweights, "aweights");
  if (ddof) options.ddof = integer_from(*ddof, "ddof");
  const auto plan = ddof ? ProductPlan::cov : ProductPlan::corrcoef;
  return call.run_plan(plan(call.read(x, "the input"), options, call.chosen_type(dtype)));
}

}  // namespace

void bind_matmul(nb::module_& module) {
  module.def("matmul", multiply);
  module.def("correlate", correlate);
}

}  // namespace onefold::python
