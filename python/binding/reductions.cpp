// Reductions and dot products.
#include <algorithm>
#include <bit>

#include "dispatch/arguments.hpp"
#include "dispatch/narrow.hpp"
#include "dispatch/reduce.hpp"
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
  if (query.integer_sum) return python_int(bytes);
  const DType type = query.type_of(static_cast<Statistic>(std::countr_zero(query.wanted)), *loan.type);
  return scalar_of(scalar_types[text_of(type)], type, bytes);
}

// False unless `axis` is an int or a tuple of them, with none out of range or repeated.
bool mark_axes(nb::handle axis, std::vector<bool>& is_reduced) {
  const auto mark = [&, rank = std::ssize(is_reduced)](nb::handle item) {
    int64_t number = 0;
    if (!PyLong_CheckExact(item.ptr()) || !nb::try_cast(item, number)) return false;
    if (number < 0) number += rank;
    if (number < 0 || number >= rank || is_reduced[number]) return false;
    is_reduced[number] = true;
    return true;
  };
  if (!PyTuple_CheckExact(axis.ptr())) return mark(axis);
  const auto items = nb::borrow<nb::tuple>(axis);
  return std::all_of(items.begin(), items.end(), mark);
}

// The same for a tensor on a GPU, along any axes. It leaves all that might be refused to the general way.
// `empty(shape, strides, types[name])` makes a tensor.
nb::object reduce_tensor(const char* statistic, const nb::capsule& capsule, int64_t storage_offset,
                         int64_t storage_bytes, std::optional<nb::handle> axis, bool keepdims, bool skip_nan,
                         nb::handle ddof, nb::handle empty, const nb::dict& types, uintptr_t stream) {
  const Array x = from_dlpack(capsule);
  const ArrayView& input = x.view;
  Query query = query_for(statistic, statistic, input.type);
  std::vector<bool> is_reduced(input.shape.size(), !axis);
  if (query.integer_sum || query.wants(kFormula) || count_of(statistic, input.shape) == 0 ||
      !x.lies_in_storage(storage_offset, storage_bytes) || (axis && !mark_axes(*axis, is_reduced)))
    return nb::none();
  query = with_options(statistic, query, input.type, options_from(skip_nan, ddof, std::nullopt));
  Shape shape;
  for (size_t k = 0; k < is_reduced.size(); ++k) {
    if (keepdims || !is_reduced[k]) shape.push_back(is_reduced[k] ? 1 : input.shape[k]);
  }
  Shape strides(shape.size(), 1);
  for (size_t k = shape.size(); k > 1; --k) strides[k - 2] = strides[k - 1] * shape[k - 1];
  const DType type = query.type_of(static_cast<Statistic>(std::countr_zero(query.wanted)), input.type);
  nb::object result = empty(tuple_of(shape), tuple_of(strides), types[text_of(type)]);
  static const nb::handle kDataPtr = PyUnicode_InternFromString("data_ptr");
  void* memory = std::bit_cast<void*>(nb::cast<uintptr_t>(result.attr(kDataPtr)()));
  const nb::gil_scoped_release without_gil;
  queue_reduction(statistic, input, std::move(is_reduced), query, memory, x.device,
                  std::bit_cast<Stream>(stream));
  return result;
}

// Results of 16 bits. `wide` has those of float32, in the shape of the first axes of x.
nb::list narrow(Call& call, const Array& wide, const Array& x, MaybeArray second, MaybeArray mask,
                std::string_view statistic, bool skip_nan, int64_t ddof, bool is_bfloat16) {
  Query query = query_from(call.name(), statistic, x.view.type, second, "float32");
  query.skip_nan = skip_nan;
  query.ddof = ddof;
  query.rounded_type = query.formula_type = is_bfloat16 ? DType::bfloat16 : DType::float16;
  const Operands operands = operands_of(call, x, second, "a factor");
  const auto admitted = mask ? std::optional(call.read(**mask, "where")) : std::nullopt;
  void* result = call.result(wide.view.shape, query.rounded_type);
  call.without_gil([&](const Context& context) {
    narrow_results(call.name(), wide.view, operands, admitted, query, result, context);
  });
  return call.finish();
}

}  // namespace

void bind_reductions(nb::module_& module) {
  module.def("reduce", reduce);
  module.def("reduce_small", reduce_small);
  module.def("reduce_tensor", reduce_tensor);
  module.def("narrow", narrow);
  module.def("dot", dot_product);
}

}  // namespace onefold::python
