// Histograms: settles the edges and picks the back end.
#include "onefold/histogram.hpp"

#include "base/text.hpp"
#include "bins/edges.hpp"
#include "cpu/bins/histogram.hpp"
#include "cpu/reduce/groups.hpp"
#include "cpu/threads.hpp"
#include "dispatch/views.hpp"
#include "onefold/core/reduce_plan.hpp"

namespace onefold::detail {
namespace {

constexpr const char* kName = "histogram";

std::vector<bool> every_axis(const ArrayView& array) { return std::vector<bool>(array.shape.size(), true); }

}  // namespace

std::vector<double> edges_for(const ArrayView& values, const BinRule& rule, const Options& options,
                              Stream stream) {
  if (options.initial) throw ArgumentError(join(kName, ": only min and max take an initial value"));
  if (rule.edges) {
    check_edges(kName, *rule.edges);
    return *rule.edges;
  }
  const auto [low, high] = rule.range.value_or(std::pair{0.0, 1.0});
  std::vector<double> edges = even_edges(kName, low, high, rule.count);
  if (rule.range || count_of(kName, values.shape) == 0) return edges;
  Query query;
  query.want(kMin, 0);
  query.want(kMax, 8);
  uint64_t ends[2] = {};
  ReducePlan(kName, {values}, all_axes(), query, options)
      .run(Targets::in_struct(query, ends), Context::on_host(options.threads, stream));
  for (uint64_t& end : ends) end = load_bits(values.type, &end, 0);
  if (options.skip_nan && is_nan_bits(values.type, ends[0])) return edges;
  return edges_around(kName, values.type, ends[0], ends[1], rule.count);
}

void count_bins(const ArrayView& values, const std::vector<double>& edges, const Options& options,
                int64_t* counts, Context context) {
  cuda::Output output{counts, sizeof *counts, std::ssize(edges) - 1};
  deliver(kName, values, {}, {&output, 1}, context, [&] {
    const Lines lines = plan_lines({kName, values, every_axis(values)});
    if (values.on_device)
      return cuda::histogram(lines, edges, static_cast<int64_t*>(output.data), context.stream);
    cpu::histogram(lines, edges, counts, cpu::thread_count(options.threads));
  });
}

// A sum of the weights by group, where the values say which.
void weigh_bins(const ArrayView& values, const ArrayView& weights, const std::vector<double>& edges,
                const Options& options, double* sums, Context context) {
  if (weights.shape != values.shape) {
    throw ArgumentError(join(kName, ": the input has shape ", shape_text(values.shape), " and the weights ",
                             shape_text(weights.shape)));
  }
  cuda::Output output{sums, sizeof *sums, std::ssize(edges) - 1};
  deliver(kName, values, {{&weights, "the weights"}}, {&output, 1}, context, [&] {
    const Lines lines = plan_lines({kName, weights, every_axis(values), false, nullptr, nullptr, &values});
    const BinTable<double> table(edges);
    const Grouping grouping{output.count, table.binning()};
    Faults faults;
    Outputs outputs{.query = {.skip_nan = options.skip_nan}, .type = weights.type, .faults = &faults};
    outputs.query.want(kSum);
    outputs.targets.of[kSum] = output.data;
    if (values.on_device) return cuda::reduce_groups(kName, lines, grouping, outputs, context);
    cpu::reduce_groups(lines, grouping, outputs, cpu::thread_count(options.threads));
  });
}

}  // namespace onefold::detail
