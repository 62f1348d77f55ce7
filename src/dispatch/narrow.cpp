#include "dispatch/narrow.hpp"

#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/narrow.hpp"
#include "cuda/narrow.hpp"
#include "dispatch/views.hpp"

namespace onefold::detail {

void narrow_results(const char* operation, const ArrayView& wide, Operands operands,
                    std::optional<ArrayView> mask, const Query& query, void* result, const Context& context) {
  const ArrayView& input = operands.input;
  if (operands.second) operands.second = broadcast(operation, *operands.second, input.shape, "a factor");
  if (mask) mask = broadcast_mask(operation, *mask, input.shape);
  std::vector<bool> is_reduced(wide.shape.size(), false);
  is_reduced.resize(input.shape.size(), true);
  const Lines lines = plan_lines({operation, input, is_reduced, true, if_any(operands.second), if_any(mask)});
  if (wide.type != DType::float32 || count_of(operation, wide.shape) != lines.count ||
      (lines.count > 0 && !is_c_contiguous(wide)))
    throw ArgumentError(join(operation, ": the float32 results do not fit the input"));
  const auto* floats = static_cast<const float*>(wide.data);
  cuda::Output output{result, 2, lines.count};
  run_in(context, [&] {
    deliver(operation, wide, {{&input, "the input"}}, {&output, 1}, context, [&] {
      // There are no faults: a line with one has no tie.
      const Outputs outputs{query, input.type, Targets::only(output.data)};
      wide.on_device ? cuda::narrow_lines(lines, floats, outputs, context.stream)
                     : cpu::narrow_lines(lines, floats, outputs, cpu::thread_count(context.threads));
    });
  });
}

}  // namespace onefold::detail
