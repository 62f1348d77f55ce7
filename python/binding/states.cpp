// States with a shape: those of a Summary with an axis, and of a Dask array's blocks. They change without the
// GIL, so threads that share them need a lock.
#include <nanobind/stl/tuple.h>

#include "dispatch/arguments.hpp"
#include "dispatch/summaries/summary_array.hpp"
#include "dispatch/summaries/summary_bytes.hpp"
#include "dispatch/summaries/view_summary.hpp"
#include "dispatch/views.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

// A statistic, the type of its weights, and skip_nan.
using Purpose = std::tuple<std::string_view, MaybeText, bool>;

Query query_of(const char* operation, const Purpose& purpose, DType type, MaybeText dtype = std::nullopt) {
  const auto parsed = [](MaybeText name) { return name ? std::optional(parse_dtype(*name)) : std::nullopt; };
  const auto& [statistic, weights, skip_nan] = purpose;
  Query query = query_for(operation, statistic, type, parsed(weights), parsed(dtype));
  query.skip_nan = skip_nan;
  return query;
}

StateKind kind_for(const char* operation, const Purpose& purpose, DType type) {
  return {type, query_of(operation, purpose, type), parse_dtype(std::get<1>(purpose).value_or("bool"))};
}

// With `keys`, `groups` is their number or the edges of their bins.
SummaryArray states_of(const Call& call, const Purpose& purpose, const Array& x, MaybeArray weights,
                       MaybeArray mask, MaybeArray nulls, Shape axes, MaybeArray keys, MaybeNumber groups) {
  const StateKind kind = kind_for(call.name(), purpose, x.view.type);
  Chunk chunk{call.name(), operands_of(call, x, weights, "the weights"), std::move(axes)};
  if (weights.has_value() != std::get<1>(purpose).has_value() ||
      (weights && (*weights)->view.type != kind.second_type))
    throw DTypeError("a block of the weights has another type than their array");
  if (mask) chunk.mask = call.read(**mask, "where");
  if (nulls) chunk.nulls = (*nulls)->view;
  std::vector<double> edges;
  if (keys) {
    const ArrayView& view = call.read(**keys, "the labels");
    if (!is_c_contiguous(view)) throw ArgumentError("the labels are not contiguous");
    chunk.keys = {view.data, count_of(call.name(), view.shape), view.type};
    if (nb::isinstance<nb::list>(groups.value()))
      chunk.edges = edges = nb::cast<std::vector<double>>(groups.value());
    chunk.groups = edges.empty() ? integer_from(*groups, "groups") : std::ssize(edges) - 1;
  }
  std::optional<SummaryArray> states;
  call.without_gil([&](const Context& context) { states.emplace(kind, chunk, context); });
  return std::move(*states);
}

nb::list result(const SummaryArray& states, Call& call, const Purpose& purpose, MaybeText dtype,
                nb::handle ddof, MaybeNumber initial, bool is_whole_array, bool gives_an_int) {
  const DType type = states.kind().type;
  Query query = query_of(call.name(), purpose, type, dtype);
  query = with_options(call.name(), query, type, options_from(query.skip_nan, ddof, initial));
  const Shape& shape = states.result_shape(call.name());
  query.wide_sum &= gives_an_int && shape.empty();
  if (!states.kind().merges_with(kind_for(call.name(), purpose, type)))
    throw ArgumentError("the states were made for another statistic");
  if (is_whole_array && needs_an_unmasked_element(type, query) && states.states().totals(0).count == 0)
    refuse_all_masked(call.name(), type);
  Results results(call, query, type, shape, true);
  call.run([&] { states.put(call.name(), query, results.targets(), call.threads()); });
  return results.finish();
}

nb::list densities(const SummaryArray& states, Call& call, const std::vector<double>& edges, bool skip_nan) {
  auto* result = static_cast<double*>(call.result(states.result_shape(call.name()), DType::float64));
  call.run([&] { states.put_densities(edges, skip_nan, result, call.threads()); });
  return call.finish();
}

nb::bytes to_bytes(const SummaryArray& states) {
  const std::vector<std::byte> bytes = states.to_bytes();
  return nb::bytes(bytes.data(), bytes.size());
}

// None for the bytes of a Summary without an axis.
std::optional<SummaryArray> from_bytes(const nb::bytes& stored, const Purpose& purpose) {
  const std::span bytes(static_cast<const std::byte*>(stored.data()), stored.size());
  try {
    if (summary_version(bytes) == kSummaryOfWhole) return std::nullopt;
    return SummaryArray::from_bytes(bytes, kind_for("Summary", purpose, DType::float64));
  } catch (const FileError& error) {
    throw ArgumentError(error.what());
  }
}

}  // namespace

void bind_states(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<SummaryArray>(module, "States")
      .def("__init__",
           [](SummaryArray* states, const Purpose& purpose, std::string_view type, Shape axes) {
             new (states) SummaryArray(kind_for("Summary", purpose, parse_dtype(type)), std::move(axes));
           })
      .def_prop_ro("dtype", [](const SummaryArray& states) { return text_of(states.kind().type); })
      .def_prop_ro("axes", [](const SummaryArray& states) { return tuple_of(states.axes()); })
      .def_prop_ro(
          "shape",
          [](const SummaryArray& states) { return states.shape() ? tuple_of(*states.shape()) : nb::none(); })
      .def_prop_ro("length", &SummaryArray::length)
      .def(
          "merge", [](SummaryArray& states, const SummaryArray& other) { states.merge(other); }, without_gil)
      .def("place_at", [](SummaryArray& states,
                          nb::handle position) { states.place_at(integer_from(position, "position")); })
      .def("place_block", &SummaryArray::place_block, without_gil)
      .def("result", result)
      .def("densities", densities)
      .def("to_bytes", to_bytes)
      .def_static("from_bytes", from_bytes);
  module.def("states_of", states_of);
}

}  // namespace onefold::python
