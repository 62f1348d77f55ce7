// Results of 16 bits for PyTorch's operators, from the float32 results of the same call.
#include "cpu/reduce/narrow.hpp"

#include "base/text.hpp"
#include "cpu/threads.hpp"
#include "dispatch/views.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

const float* wide_results(const Call& call, const Array& wide, int64_t count) {
  const ArrayView& view = call.read(wide, "the float32 results");
  if (view.on_device) throw ArgumentError(join(call.name(), ": only the CPU rounds to 16 bits"));
  if (view.type != DType::float32 || count_of(call.name(), view.shape) != count ||
      (count > 0 && !is_c_contiguous(view)))
    throw ArgumentError(join(call.name(), ": the float32 results do not fit the input"));
  return static_cast<const float*>(view.data);
}

Outputs outputs_for(Call& call, Query query, const Array& x, const Array& wide, bool is_bfloat16) {
  query.rounded_type = query.formula_type = is_bfloat16 ? DType::bfloat16 : DType::float16;
  return {query, x.view.type, Targets::only(call.result(wide.view.shape, query.rounded_type))};
}

// The lines are the last `reduced` axes.
Lines lines_of(const Call& call, const Array& x, MaybeArray second, MaybeArray mask, size_t reduced) {
  const ArrayView& input = call.read(x, "the input");
  std::optional<ArrayView> factor;
  std::optional<ArrayView> admitted;
  if (second) factor = broadcast(call.name(), call.read(**second, "a factor"), input.shape, "a factor");
  if (mask) admitted = broadcast_mask(call.name(), call.read(**mask, "where"), input.shape);
  std::vector<bool> is_reduced(input.shape.size());
  for (size_t axis = 0; axis < is_reduced.size(); ++axis)
    is_reduced[axis] = axis + reduced >= is_reduced.size();
  return plan_lines(
      {call.name(), input, is_reduced, true, factor ? &*factor : nullptr, admitted ? &*admitted : nullptr});
}

// `wide` has the shape of the first axes of x.
nb::list narrow(Call& call, const Array& wide, const Array& x, MaybeArray second, MaybeArray mask,
                std::string_view statistic, bool skip_nan, int64_t ddof, bool is_bfloat16) {
  const Lines lines = lines_of(call, x, second, mask, x.view.shape.size() - wide.view.shape.size());
  const float* results = wide_results(call, wide, lines.count);
  Query query = query_from(call.name(), statistic, x.view.type, second, "float32");
  query.skip_nan = skip_nan;
  query.ddof = ddof;
  Faults faults;  // which the float32 call has thrown for
  Outputs outputs = outputs_for(call, query, x, wide, is_bfloat16);
  outputs.faults = &faults;
  call.run([&] { cpu::narrow_lines(lines, results, outputs, cpu::thread_count(call.threads())); });
  return call.finish();
}

// Along the last axis.
nb::list narrow_prefixes(Call& call, const Array& wide, const Array& x, MaybeArray mask,
                         const std::vector<int64_t>& offsets, bool exclusive, bool skip_nan,
                         bool is_bfloat16) {
  const Lines lines = lines_of(call, x, std::nullopt, mask, 1);
  const cpu::WidePrefixes prefixes{wide_results(call, wide, lines.count * lines.length), offsets, exclusive};
  Query query = query_from(call.name(), "sum", x.view.type, std::nullopt, "float32");
  query.skip_nan = skip_nan;
  const Outputs outputs = outputs_for(call, query, x, wide, is_bfloat16);
  call.run([&] { cpu::narrow_prefixes(lines, prefixes, outputs, cpu::thread_count(call.threads())); });
  return call.finish();
}

}  // namespace

void bind_narrowing(nb::module_& module) {
  module.def("narrow", narrow);
  module.def("narrow_prefixes", narrow_prefixes);
}

}  // namespace onefold::python
