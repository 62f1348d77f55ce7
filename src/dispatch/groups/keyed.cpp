#include "dispatch/groups/keyed.hpp"

#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/lines.hpp"
#include "cuda/arrays.hpp"
#include "groups/sum_table.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

// A row of up to a GPU's memory sector is cheaper to add where it lies than to sort.
constexpr int kNarrowRowBytes = 32;

const GroupBackend& backend_for(bool on_device) {
  return on_device ? cuda::group_backend() : cpu::group_backend();
}

// Most groups are empty, and a state for each would take more memory than sorting.
bool is_sparse(const KeyedLines& keyed) {
  return keyed.groups > (2 * keyed.rows()) + 4096 && keyed.can_sort();
}

bool suits_sum_table(const KeyedLines& keyed) {
  const Lines& lines = keyed.lines;
  return keyed.columns() * size_of(lines.type) <= kNarrowRowBytes && lines.kept.depth == 1 &&
         lines.reduced.depth == 1 && keyed.results() <= SumTable::kMostCells &&
         keyed.rows() <= SumTable::kMostRows && !is_sparse(keyed);
}

std::shared_ptr<void> sort_rows(const char* operation, const GroupBackend& backend, KeyedLines& keyed,
                                Fault& fault, const Context& context) {
  if (keyed.lines.bounds == nullptr && !keyed.can_sort()) {
    throw ArgumentError(join(operation, ": there are ", keyed.rows(), " labels and ", keyed.groups,
                             " groups; this call takes fewer than 2^32 - 1 of each"));
  }
  return backend.sort_rows(keyed, fault, context);
}

// The segments of one column are those of a vector.
void reduce_segments(KeyedLines& keyed, const Outputs& outputs, bool on_device, const Context& context) {
  Lines lines = keyed.lines;
  lines.count = keyed.groups;
  if (on_device) return cuda::reduce_lines(lines, outputs, context.stream);  // which checks the offsets
  cpu::group_backend().sort_rows(keyed, outputs.faults->key, context);
  if (!outputs.faults->key.found()) cpu::reduce_lines(lines, outputs, cpu::thread_count(context.threads));
}

}  // namespace

void reduce_keyed(const char* operation, KeyedLines keyed, const SumOutput& output, bool on_device,
                  const Context& context, const std::function<void()>& sorted) {
  const GroupBackend& backend = backend_for(on_device);
  const Outputs& outputs = output.outputs;
  const Lines& lines = keyed.lines;
  const bool has_labels = lines.bounds == nullptr;
  const bool is_sum = SumOutput::serves(outputs.query);
  if (has_labels && is_sum && keyed.columns() > 0 && suits_sum_table(keyed) &&
      backend.sum_in_table(keyed, output, context))
    return note(outputs.paths, Path::sum_table);
  if (keyed.columns() == 1 && !has_labels) return reduce_segments(keyed, outputs, on_device, context);
  if (keyed.columns() == 1 && keyed.skips_minus_one && !is_sparse(keyed) &&
      backend.reduce_in_states(operation, keyed, outputs, context))
    return;
  const auto memory = sort_rows(operation, backend, keyed, outputs.faults->key, context);
  if (sorted) sorted();
  if (keyed.results() == 0) return;
  note(outputs.paths, Path::sorted_rows);
  // The CPU's kernel for sums is fast only along rows of floats.
  const bool are_float_rows =
      is_float(lines.type) && lines.mask == nullptr && lines.kept.loops[0].stride.input == 1;
  if (output.has_target || (is_sum && (on_device || are_float_rows)))
    return backend.sum_rows(keyed, output, context);
  backend.reduce_in_stages(keyed, outputs, context);
}

void select_keyed(const char* operation, KeyedLines keyed, const QuantileOutputs& outputs, Faults& faults,
                  bool on_device, const Context& context) {
  const GroupBackend& backend = backend_for(on_device);
  const auto memory = sort_rows(operation, backend, keyed, faults.key, context);
  if (keyed.results() > 0 && outputs.q_count > 0) backend.select(keyed, outputs, faults, context);
}

}  // namespace onefold::detail
