// Prefix sums and rolling statistics. Their plan judges whether `out` may overlap the input.
#include "onefold/core/scan_plan.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

nb::list cumsum(Call& call, const Array& x, MaybeArray mask, std::optional<Shape> axis_list,
                MaybeArray offsets, bool exclusive, MaybeText dtype, bool skip_nan) {
  Over over = over_axes(call, std::move(axis_list), false, mask);
  if (offsets) {
    over.kind = Over::Kind::segments;
    over.keys = call.read(**offsets, "the offsets");
  }
  return call.run_plan(
      ScanPlan::cumsum(x.view, std::move(over), exclusive, call.chosen_type(dtype), {.skip_nan = skip_nan}));
}

nb::list rolling(Call& call, const Array& x, MaybeArray mask, std::string_view name, nb::handle length,
                 int64_t axis, MaybeNumber min_count, bool center, MaybeText dtype, bool skip_nan,
                 nb::handle ddof) {
  Rolling window{.length = integer_from(length, "window"), .axis = axis, .center = center};
  if (min_count) window.min_count = integer_from(*min_count, "min_count");
  if (mask) window.mask = call.read(**mask, "where");
  return call.run_plan(ScanPlan::rolling(name, x.view, window, call.chosen_type(dtype),
                                         options_from(skip_nan, ddof, std::nullopt)));
}

}  // namespace

void bind_scans(nb::module_& module) {
  module.def("cumsum", cumsum);
  module.def("rolling", rolling);
}

}  // namespace onefold::python
