// Reductions by segment and by group, adding by index, and the labels of keys.
#include "dispatch/views.hpp"
#include "onefold/core/group_calls.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

nb::list reduce_by_keys(Call& call, const Array& x, MaybeArray weights, MaybeArray mask, const Array& keys,
                        bool are_labels, MaybeNumber groups, std::optional<int64_t> axis,
                        std::string_view name, MaybeText dtype, bool skip_nan, nb::handle ddof,
                        MaybeNumber initial) {
  Query query = query_from(call.name(), name, x.view.type, weights, dtype);
  query.wide_sum = false;
  const ReducePlan plan(call.name(), operands_of(call, x, weights, "the weights"),
                        over_keys(call, mask, keys, are_labels, groups, axis), query,
                        options_from(skip_nan, ddof, initial));
  Results results(call, query, x.view.type, plan.shape(), false);
  call.without_gil([&](const Context& context) { plan.run(results.targets(), context); });
  return results.finish();
}

// The target is the call's input, and may be its `out` too.
nb::list add_by_index(Call& call, const Array& target, const Array& index, const Array& source,
                      int64_t axis) {
  const ArrayView& rows = call.read(index, "the index");
  const ArrayView& added = call.read(source, "the source");
  void* result = call.result(target.view.shape, target.view.type);
  call.without_gil(
      [&](const Context& context) { index_add(target.view, rows, added, axis, result, context); });
  return call.finish();
}

nb::list count_labels(Call& call, const Array& labels, MaybeArray weights, nb::handle minlength) {
  const Operands given = operands_of(call, labels, weights, "the weights");
  int64_t count = integer_from(minlength, "minlength");
  call.without_gil([&](const Context& context) { count = bin_count(given.input, count, context); });
  void* result = call.result({count}, weights ? DType::float64 : DType::int64);
  call.without_gil(
      [&](const Context& context) { bincount(given.input, given.second, count, result, context); });
  return call.finish();
}

int32_t* labels_for(Call& call, const Shape& shape) {
  return static_cast<int32_t*>(call.result(shape, DType::int32));
}

// The labels, and the distinct keys.
nb::list label_numbers(Call& call, const Array& keys, MaybeArray mask) {
  const auto admitted = mask ? std::optional(call.read(**mask, "the mask")) : std::nullopt;
  int32_t* labels = labels_for(call, keys.view.shape);
  const auto allocate = [&](int64_t count) { return call.result({count}, keys.view.type); };
  call.without_gil(
      [&](const Context& context) { label_keys(keys.view, admitted, labels, allocate, context); });
  return call.finish();
}

nb::list with_places(Call& call, const std::function<std::vector<int64_t>(const Context&)>& label) {
  std::vector<int64_t> places;
  call.without_gil([&](const Context& context) { places = label(context); });
  call.copy_result({std::ssize(places)}, DType::int64, places.data());
  return call.finish();
}

// Each row of a matrix of bytes is a key. The labels, and the first place of each distinct one.
nb::list label_rows(Call& call, const Array& bytes) {
  const ArrayView& rows = bytes.view;
  if (rows.on_device || rows.type != DType::uint8 || rows.shape.size() != 2 || !is_c_contiguous(rows))
    throw ArgumentError("group_by: texts must be a contiguous matrix of bytes on the host");
  int32_t* labels = labels_for(call, {rows.shape[0]});
  const auto text = [data = static_cast<const char*>(rows.data), width = rows.shape[1]](int64_t k) {
    return std::string_view(data + (k * width), width);
  };
  return with_places(
      call, [&](const Context& context) { return label_texts(rows.shape[0], text, labels, context); });
}

nb::list label_both(Call& call, const Array& first, const Array& second) {
  int32_t* labels = labels_for(call, first.view.shape);
  return with_places(
      call, [&](const Context& context) { return label_together(first.view, second.view, labels, context); });
}

}  // namespace

void bind_groups(nb::module_& module) {
  module.def("reduce_by_keys", reduce_by_keys);
  module.def("index_add", add_by_index);
  module.def("bincount", count_labels);
  module.def("label_numbers", label_numbers);
  module.def("label_rows", label_rows);
  module.def("label_both", label_both);
}

}  // namespace onefold::python
