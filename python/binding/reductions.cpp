// Reductions and dot products.
#include <bit>

#include "dispatch/views.hpp"
#include "onefold/reduce.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

// One integer sum is an int, unless the caller has named a place or a shape for it.
nb::list plan_and_run(Call& call, Operands operands, Over over, Query query, const Options& options) {
  // A sum is wide exactly if the caller has chosen no type. Then a float64 `out` chooses it.
  if (query.wide_sum && call.has_out_of(DType::float64)) {
    query.rounded_type = DType::float64;
    if (is_float(query.formula_type)) query.formula_type = DType::float64;
  }
  query.wide_sum &= over.kind == Over::Kind::all_axes && !over.keeps_dims && !call.has_out();
  const DType type = operands.input.type;
  const ReducePlan plan(call.name(), std::move(operands), std::move(over), query, options);
  Results results(call, query, type, plan.shape(), false);
  call.without_gil([&](Context context) {
    context.waits = context.to_host = results.are_on_host();
    plan.run(results.targets(), context);
  });
  return results.finish();
}

nb::list reduce(Call& call, const Array& x, MaybeArray weights, MaybeArray mask,
                std::optional<Shape> axis_list, bool keepdims, std::string_view name, MaybeText dtype,
                bool skip_nan, nb::handle ddof, MaybeNumber initial) {
  return plan_and_run(call, operands_of(call, x, weights, "the weights"),
                      over_axes(call, std::move(axis_list), keepdims, mask),
                      query_from(call.name(), name, x.view.type, weights, dtype),
                      options_from(skip_nan, ddof, initial));
}

// Of two vectors, or with an axis along that.
nb::list dot_product(Call& call, const Array& x, const Array& y, MaybeArray mask, std::optional<int64_t> axis,
                     MaybeText dtype, bool skip_nan) {
  const auto line_up = [&](const ArrayView& first) {
    const ArrayView& second = call.read(y, "the second input");
    return axis ? along_last_axis(call.name(), first, second, *axis) : two_vectors(first, second);
  };
  Operands operands = line_up(call.read(x, "the input"));
  Over over = axis ? axes(-1) : all_axes();
  if (mask) over.mask = line_up(call.read(**mask, "the mask")).input;
  return plan_and_run(call, std::move(operands), std::move(over),
                      query_from(call.name(), "dot", x.view.type, &y, dtype), {.skip_nan = skip_nan});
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
  const Query query = query_for(statistic, statistic, *loan.type);
  if (query.wants(kFormula)) return nb::none();
  alignas(Int128) char bytes[sizeof(Int128)] = {};
  reduce_whole({statistic, {buffer.buf, buffer.len / buffer.itemsize, *loan.type}, query, sizeof bytes}, {},
               bytes, {});
  if (query.integer_sum) return integer_of(bytes);
  const DType type = query.type_of(static_cast<Statistic>(std::countr_zero(query.wanted)), *loan.type);
  return scalar_of(scalar_types[text_of(type)], type, bytes);
}

// The same for a GPU's array, and a statistic of its own type. False if it is not contiguous, empty, or
// not all in its storage.
bool reduce_capsule(const char* statistic, const nb::capsule& capsule, int64_t storage_offset,
                    int64_t storage_bytes, uintptr_t result, uintptr_t stream) {
  const Array x = from_dlpack(capsule);
  if (!is_c_contiguous(x.view) || !x.lies_in_storage(storage_offset, storage_bytes)) return false;
  const Elements input{x.view.data, count_of(statistic, x.view.shape), x.view.type, true};
  if (input.count == 0) return false;
  const Outputs outputs =
      outputs_at(query_for(statistic, statistic, input.type), input.type, std::bit_cast<void*>(result));
  const nb::gil_scoped_release without_gil;
  run_in({.device = x.device}, [&] { cuda::reduce_whole(input, outputs, std::bit_cast<Stream>(stream)); });
  return true;
}

}  // namespace

void bind_reductions(nb::module_& module) {
  module.def("reduce", reduce);
  module.def("reduce_small", reduce_small);
  module.def("reduce_capsule", reduce_capsule);
  module.def("dot", dot_product);
}

}  // namespace onefold::python
