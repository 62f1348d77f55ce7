// The state behind a Summary without an axis. It changes only under the GIL, so threads may share one.
#include "dispatch/arguments.hpp"
#include "dispatch/summaries/summary_bytes.hpp"
#include "dispatch/summaries/view_summary.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

// What is merged into it comes after `position`.
void start_state(SummaryState* state, std::string_view type, MaybeNumber position) {
  new (state) SummaryState{parse_dtype(type)};
  if (position) state->add({}, integer_from(*position, "position"), 1, nullptr);
}

SummaryState summarize(const Call& call, const Array& chunk, MaybeArray mask) {
  ViewSummaryJob job{.operation = call.name(),
                     .input = chunk.view,
                     .device = call.device(),
                     .threads = call.threads(),
                     .stream = call.stream()};
  if (mask) job.mask = call.read(**mask, "the mask");
  SummaryState state{chunk.view.type};
  call.run([&] { state = summarize_view(job); });
  return state;
}

nb::list result(const SummaryState& state, Call& call, MaybeText dtype, bool skip_nan, nb::handle ddof) {
  const Query query =
      with_options(call.name(), query_from(call.name(), "describe", state.type, std::nullopt, dtype),
                   state.type, options_from(skip_nan, ddof, std::nullopt));
  Results results(call, query, state.type, {}, true);
  state.put(query, results.targets());
  return results.finish();
}

nb::bytes to_bytes(const SummaryState& state) {
  const std::vector<std::byte> bytes = state.to_bytes();
  return nb::bytes(bytes.data(), bytes.size());
}

SummaryState from_bytes(const nb::bytes& stored) {
  const std::span bytes(static_cast<const std::byte*>(stored.data()), stored.size());
  try {
    return whole_summary_from(bytes);
  } catch (const FileError& error) {
    throw ArgumentError(error.what());
  }
}

}  // namespace

void bind_summaries(nb::module_& module) {
  nb::class_<SummaryState>(module, "State")
      .def("__init__", start_state)
      .def_prop_ro("dtype", [](const SummaryState& state) { return text_of(state.type); })
      .def("merge", merge_promoted)
      .def("result", result)
      .def("to_bytes", to_bytes)
      .def_static("from_bytes", from_bytes);
  module.def("summarize", summarize);
}

}  // namespace onefold::python
