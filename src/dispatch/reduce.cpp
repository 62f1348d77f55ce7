// Reductions that need no plan: checks the call and picks the back end.
#include "dispatch/reduce.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cpu/reduce/whole.hpp"
#include "cuda/backend.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/views.hpp"
#include "reduce/moments.hpp"

namespace onefold::detail {
namespace {

WholeReduction checked(WholeReduction reduction, const Options& options) {
  check_elements(reduction.name, reduction.input);
  reduction.query = with_options(reduction.name, reduction.query, reduction.input.type, options);
  if (reduction.input.count == 0 && needs_an_element(reduction.query))
    throw ArgumentError(join(reduction.name, ": the input is empty"));
  return reduction;
}

}  // namespace

void reduce_whole(const WholeReduction& reduction, const Options& options, void* result,
                  const Context& context) {
  const WholeReduction call = checked(reduction, options);
  if (call.input.on_device)
    return (context.to_host ? cuda::reduce_to_host : cuda::reduce_into)(call, result, context.stream);
  Totals totals = cpu::reduce(call.input, call.query.pass(), context.threads);
  put_totals(outputs_at(call.query, call.input.type, result), 0, totals);
}

std::shared_ptr<void> reduce_to_scalar(const WholeReduction& reduction, const Options& options,
                                       Stream stream) {
  return cuda::reduce_to_scalar(checked(reduction, options), stream);
}

void queue_reduction(const char* name, const ArrayView& input, std::vector<bool> is_reduced,
                     const Query& query, void* result, Device gpu, Stream stream) {
  extent_of(name, input, "the input");  // or throws
  const Outputs outputs{query, input.type, Targets::only(result), nullptr, watched_paths()};
  const bool is_whole = std::ranges::count(is_reduced, false) == 0 && is_c_contiguous(input);
  const auto queue = [&] {
    if (is_whole)
      return cuda::reduce_whole({input.data, count_of(name, input.shape), input.type, true}, outputs, stream);
    cuda::reduce_lines(plan_lines({name, input, std::move(is_reduced), query.wants_any(kOfPositions)}),
                       outputs, stream);
  };
  cuda::with_device(gpu, std::cref(queue));
}

}  // namespace onefold::detail
