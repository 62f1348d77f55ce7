// Whole-array reductions: checks the call and picks the back end.
#include "onefold/reduce.hpp"

#include "base/text.hpp"
#include "cpu/reduce/whole.hpp"
#include "cuda/backend.hpp"
#include "dispatch/arguments.hpp"
#include "reduce/statistics.hpp"

namespace onefold::detail {
namespace {

Reduction checked(Reduction reduction, const Options& options) {
  check_elements(reduction.name, reduction.input);
  reduction.query = with_options(reduction.name, reduction.query, reduction.input.type, options);
  const Pass pass = pass_for(reduction.query);
  if (reduction.input.count == 0 && (pass == Pass::extremes || pass == Pass::positions) && !options.initial) {
    throw ArgumentError(join(reduction.name, ": the input is empty"));
  }
  return reduction;
}

}  // namespace

void reduce_to_host(const Reduction& reduction, const Options& options, void* result, Stream stream) {
  const Reduction call = checked(reduction, options);
  if (call.input.on_device) return cuda::reduce_to_host(call, result, stream);
  Totals totals = cpu::reduce(call.input, pass_for(call.query), options.threads);
  write_statistics(totals, call.input.type, call.query, result);
}

std::shared_ptr<void> reduce_to_scalar(const Reduction& reduction, const Options& options, Stream stream) {
  return cuda::reduce_to_scalar(checked(reduction, options), stream);
}

void reduce_into(const Reduction& reduction, const Options& options, void* result, Stream stream) {
  cuda::reduce_into(checked(reduction, options), result, stream);
}

}  // namespace onefold::detail
