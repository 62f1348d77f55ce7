// Reductions, quantiles, dot products and histograms.
#include <nanobind/stl/pair.h>

#include <bit>

#include "base/text.hpp"
#include "cuda/runtime/handover.hpp"
#include "dispatch/view_summary.hpp"
#include "dispatch/views.hpp"
#include "onefold/dot.hpp"
#include "onefold/histogram.hpp"
#include "onefold/reduce_over.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

// What a reduction is asked, beside its arrays.
struct Request {
  Wanted wanted;
  Options options;
};

Over over_axes(const Call& call, std::optional<Shape> list, bool keepdims, MaybeArray mask) {
  Over over = list ? axes(std::move(*list)) : all_axes();
  over.keeps_dims = keepdims;
  if (mask) over.mask = call.read(**mask, "where");
  return over;
}

ArrayReduction plan(Call& call, const ArrayView& input, Over over, const Options& options,
                    Delivery delivery) {
  if (over.mask) over.mask = call.beside_work(*over.mask);
  if (over.kind == Over::Kind::segments || over.kind == Over::Kind::groups)
    over.keys = call.beside_work(over.keys);
  return {call.name(), call.beside_work(input), std::move(over), options, delivery};
}

nb::list reduce_to_arrays(Call& call, const ArrayView& input, const Over& over, const Request& request) {
  call.run([&] {
    const ArrayReduction reduction = plan(call, input, over, request.options, call.delivery());
    Targets targets{};
    for (const Statistic each : request.wanted.statistics)
      targets.of[each] = call.result(reduction.shape(), request.wanted.type_of(each));
    reduction.run(request.wanted.query, targets);
  });
  return call.finish();
}

Reduction whole(const Call& call, const ArrayView& input, const Wanted& wanted) {
  const Elements elements{input.data, count_of(call.name(), input.shape), input.type, input.on_device};
  return {call.name(), elements, wanted.query, wanted.result_bytes};
}

nb::list reduce_through_host(Call& call, const ArrayView& input, const Over& over, const Request& request) {
  const auto& [wanted, options] = request;
  Fields fields;
  call.run([&] {
    const Query& query = request.wanted.query;
    if (call.crosses_bus() && count_of(call.name(), input.shape) > 0) {
      const SummaryState state =
          summarize_view({call.name(), input, over.mask, call.device(),
                          query.wants(kArgmin) || query.wants(kArgmax), call.threads()});
      if (state.totals.count == 0 && needs_an_element(input.type, query, request.options))
        refuse_all_masked(call.name(), input.type);
      state.result(query, request.options, fields.bytes);
    } else if (!over.mask && is_c_contiguous(input)) {
      reduce_to_host(whole(call, input, request.wanted), request.options, fields.bytes, call.stream());
    } else {
      Targets targets{};
      for (const Statistic each : request.wanted.statistics)
        targets.of[each] = fields.bytes + query.offsets[each];
      plan(call, input, over, request.options, {call.stream(), true, true}).run(query, targets, true);
    }
  });
  wanted.add_results(call, fields);
  return call.finish();
}

// One launch. Several statistics come out of it side by side, and their arrays are made while it runs.
nb::list reduce_on_gpu(Call& call, const ArrayView& input, const Shape& shape, const Request& request) {
  const Wanted& wanted = request.wanted;
  const Reduction reduction = whole(call, input, wanted);
  if (wanted.statistics.size() == 1) {
    void* result = call.result(shape, wanted.type_of(wanted.statistics.front()));
    call.run([&] { reduce_into(reduction, request.options, result, call.stream()); });
    return call.finish();
  }
  std::shared_ptr<void> slot;
  call.run([&] { slot = reduce_to_scalar(reduction, request.options, call.stream()); });
  std::vector<cuda::FieldCopy> copies;
  for (const Statistic each : wanted.statistics) {
    const DType type = wanted.type_of(each);
    copies.push_back({call.result(shape, type), wanted.query.offsets[each], size_of(type)});
  }
  call.run([&] { cuda::scatter_fields(slot.get(), copies, call.stream()); });
  return call.finish();
}

nb::list reduce(Call& call, const Array& x, MaybeArray mask, std::optional<Shape> axis_list, bool keepdims,
                std::string_view statistic, MaybeText dtype, bool skip_nan, nb::handle ddof,
                MaybeNumber initial) {
  const ArrayView& input = call.read(x, "the input");
  const Over over = over_axes(call, std::move(axis_list), keepdims, mask);
  const Request request{{call.name(), statistic, input.type, dtype},
                        options_from(call, skip_nan, ddof, initial)};
  if (over.kind == Over::Kind::all_axes) {
    if (call.results_on_gpu() && !request.wanted.query.integer_sum && !over.mask && is_c_contiguous(input))
      return reduce_on_gpu(call, input, Shape(keepdims ? input.shape.size() : 0, 1), request);
    if (!keepdims && !call.has_out() && (!call.results_on_gpu() || request.wanted.has_int128()))
      return reduce_through_host(call, input, over, request);
  }
  return reduce_to_arrays(call, input, over, request);
}

// A small, contiguous NumPy array with no options, or else None. The general way costs more than such a sum.
nb::object reduce_small(nb::handle x, const char* statistic, const nb::dict& scalar_types) {
  constexpr Py_ssize_t kMostBytes = 64 << 10;  // microseconds, so the GIL stays
  const BufferLoan loan(x);
  const Py_buffer& buffer = loan.buffer;
  if (!loan.type || buffer.len > kMostBytes || PyBuffer_IsContiguous(&buffer, 'C') == 0 ||
      reinterpret_cast<uintptr_t>(buffer.buf) % buffer.itemsize != 0) {
    return nb::none();
  }
  const Wanted wanted(statistic, statistic, *loan.type, std::nullopt);
  Fields fields;
  reduce_to_host(
      {statistic, {buffer.buf, buffer.len / buffer.itemsize, *loan.type}, wanted.query, wanted.result_bytes},
      {}, fields.bytes);
  return wanted.scalar(fields, scalar_types);
}

// The same for a GPU's array, and a statistic of its own type. False if it is not contiguous, empty, or
// not all in its storage.
bool reduce_capsule(const char* statistic, const nb::capsule& capsule, int64_t storage_offset,
                    int64_t storage_bytes, uintptr_t result, uintptr_t stream) {
  const Array x = from_dlpack(capsule);
  if (!is_c_contiguous(x.view) || !x.lies_in_storage(storage_offset, storage_bytes)) return false;
  const Elements input{x.view.data, count_of(statistic, x.view.shape), x.view.type, true};
  if (input.count == 0) return false;
  const Wanted wanted(statistic, statistic, input.type, std::nullopt);
  const nb::gil_scoped_release without_gil;
  cuda::reduce_unchecked(input, wanted.query, std::bit_cast<void*>(result), x.device,
                         std::bit_cast<Stream>(stream));
  return true;
}

nb::list reduce_by_keys(Call& call, const Array& x, const Array& keys, bool are_labels, MaybeNumber groups,
                        std::string_view statistic, MaybeText dtype, bool skip_nan, nb::handle ddof,
                        MaybeNumber initial) {
  Over over{.kind = are_labels ? Over::Kind::groups : Over::Kind::segments,
            .keys = call.read(keys, are_labels ? "the labels" : "the offsets")};
  if (groups) over.group_count = integer_from(*groups, "groups");
  return reduce_to_arrays(
      call, call.read(x, "the input"), over,
      {{call.name(), statistic, x.view.type, dtype}, options_from(call, skip_nan, ddof, initial)});
}

nb::list quantiles(Call& call, const Array& x, MaybeArray mask, std::optional<Shape> axis_list, bool keepdims,
                   const std::vector<double>& q, Shape shape, MaybeText dtype, bool skip_nan) {
  const ArrayView& input = call.read(x, "the input");
  const Over over = over_axes(call, std::move(axis_list), keepdims, mask);
  const DType type = Wanted(call.name(), "mean", input.type, dtype).query.rounded_type;
  call.run([&] {
    const ArrayReduction reduction =
        plan(call, input, over, {.skip_nan = skip_nan, .threads = call.threads()}, call.delivery());
    shape.insert(shape.end(), reduction.shape().begin(), reduction.shape().end());
    reduction.select(q, type, call.result(shape, type));
  });
  return call.finish();
}

nb::list dot_product(Call& call, const Array& x, const Array& y, MaybeText dtype, bool skip_nan) {
  call.read(x, "the input");
  call.read(y, "the second input");
  const Wanted wanted(call.name(), "sum", x.view.type, dtype);
  const bool through_host = wanted.query.integer_sum;
  Fields fields;
  call.run([&] {
    detail::dot(call.beside_work(x.view), call.beside_work(y.view), wanted.query,
                {.skip_nan = skip_nan, .threads = call.threads()},
                through_host ? fields.bytes : call.result({}, wanted.type_of(kSum)),
                through_host ? Delivery{call.stream(), true, true} : call.delivery());
  });
  if (through_host) wanted.add_results(call, fields);
  return call.finish();
}

nb::list count_in_bins(Call& call, const Array& x, MaybeArray weights, nb::handle bins,
                       std::optional<std::pair<double, double>> range, bool skip_nan) {
  BinRule rule = nb::isinstance<nb::list>(bins) ? BinRule(nb::cast<std::vector<double>>(bins))
                                                : BinRule(integer_from(bins, "bins"));
  rule.range = range;
  if (weights) call.read(**weights, "the weights");
  const Options options{.skip_nan = skip_nan, .threads = call.threads()};
  call.run([&] {
    const ArrayView input = call.beside_work(x.view);
    const std::vector<double> edges = edges_for(input, rule, options, call.stream());
    void* counts = call.result({std::ssize(edges) - 1}, weights ? DType::float64 : DType::int64);
    call.copy_result({std::ssize(edges)}, DType::float64, edges.data());
    if (!weights) return count_bins(input, edges, options, static_cast<int64_t*>(counts), call.delivery());
    weigh_bins(input, call.beside_work((*weights)->view), edges, options, static_cast<double*>(counts),
               call.delivery());
  });
  return call.finish();
}

}  // namespace

void bind_reductions(nb::module_& module) {
  module.def("reduce", reduce);
  module.def("reduce_small", reduce_small);
  module.def("reduce_capsule", reduce_capsule);
  module.def("reduce_by_keys", reduce_by_keys);
  module.def("quantiles", quantiles);
  module.def("dot", dot_product);
  module.def("histogram", count_in_bins);
}

}  // namespace onefold::python
