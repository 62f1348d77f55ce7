// Results of 16 bits for PyTorch's operators, from the float32 results of the same call.
#include "cpu/reduce/narrow.hpp"

#include "base/text.hpp"
#include "base/threads.hpp"
#include "cuda/narrow.hpp"
#include "dispatch/views.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

const float* wide_results(const Call& call, const Array& wide, int64_t count) {
  const ArrayView& view = call.read(wide, "the float32 results");
  if (view.type != DType::float32 || count_of(call.name(), view.shape) != count ||
      (count > 0 && !is_c_contiguous(view)))
    throw ArgumentError(join(call.name(), ": the float32 results do not fit the input"));
  return static_cast<const float*>(view.data);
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
  query.rounded_type = query.formula_type = is_bfloat16 ? DType::bfloat16 : DType::float16;
  cuda::Output result{call.result(wide.view.shape, query.rounded_type), 2, lines.count};
  call.without_gil([&](const Context& context) {
    run_in(context, [&] {
      deliver(call.name(), wide.view, {{&x.view, "the input"}}, {&result, 1}, context, [&] {
        // There are no faults: a line with one has no tie.
        const Outputs outputs{query, x.view.type, Targets::only(result.data)};
        wide.view.on_device ? cuda::narrow_lines(lines, results, outputs, context.stream)
                            : cpu::narrow_lines(lines, results, outputs, cpu::thread_count(call.threads()));
      });
    });
  });
  return call.finish();
}

}  // namespace

void bind_narrowing(nb::module_& module) { module.def("narrow", narrow); }

}  // namespace onefold::python
