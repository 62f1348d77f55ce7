// Histograms: checks a call, settles the edges and picks the back end.
#include "onefold/histogram.hpp"

#include "base/text.hpp"
#include "bins/edges.hpp"
#include "cpu/bins/histogram.hpp"
#include "cpu/reduce/groups.hpp"
#include "cpu/threads.hpp"
#include "dispatch/view_summary.hpp"
#include "dispatch/views.hpp"

namespace onefold::detail {
namespace {

constexpr const char* kName = "histogram";

const ArrayView* if_any(const std::optional<ArrayView>& array) { return array ? &*array : nullptr; }

std::vector<bool> every_axis(const ArrayView& array) { return std::vector<bool>(array.shape.size(), true); }

}  // namespace

std::vector<double> edges_for(const BinRule& rule) {
  const auto [low, high] = rule.range.value_or(std::pair{0.0, 1.0});
  if (!rule.edges) return even_edges(kName, low, high, rule.count);
  check_order(kName, low, high);
  check_edges(kName, *rule.edges);
  return *rule.edges;
}

HistogramCall::HistogramCall(Operands operands, const BinRule& rule, BinValue value, const Options& options)
    : operands_(std::move(operands)),
      edges_(edges_for(rule)),
      has_range_(rule.edges || rule.range),
      value_(value),
      skip_nan_(options.skip_nan) {
  const auto& [values, weights] = operands_;
  if (options.initial) throw ArgumentError(join(kName, ": only min and max take an initial value"));
  if (weights && weights->shape != values.shape) {
    throw ArgumentError(join(kName, ": the input has shape ", shape_text(values.shape), " and the weights ",
                             shape_text(weights->shape)));
  }
  if (rule.mask) mask_ = broadcast_mask(kName, *rule.mask, values.shape);
}

std::vector<double> HistogramCall::run(void* result, const Context& context) && {
  run_in(context, [&] {
    std::vector<std::shared_ptr<void>> copies;
    if (!operands_.input.on_device && context.device && context.device->is_gpu()) {
      const auto move = [&](ArrayView& array) { array = copy_to_gpu(kName, array, copies.emplace_back()); };
      move(operands_.input);
      if (operands_.second) move(*operands_.second);
      if (mask_) move(*mask_);
    }
    if (!has_range_ && count_of(kName, operands_.input.shape) > 0) fit_edges_to_data(context);
    cuda::Output output{result, 8, bins()};
    deliver(kName, operands_.input, {{if_any(operands_.second), "the weights"}, {if_any(mask_), "the mask"}},
            {&output, 1}, context, [&] {
              operands_.second ? weigh(*operands_.second, output.data, context) : count(output.data, context);
            });
  });
  return std::move(edges_);
}

// Waits for the stream. Where no element counts, the edges stay those of no data.
void HistogramCall::fit_edges_to_data(const Context& context) {
  const DType type = operands_.input.type;
  uint64_t found[3] = {0, 0, 1};
  Query query;
  query.want(kMin, 0);
  query.want(kMax, 8);
  if (mask_) query.want(kCount, 16);
  ReducePlan(kName, {operands_.input}, {.mask = mask_}, query, {.skip_nan = skip_nan_})
      .run(Targets::in_struct(query, found), Context::on_host(context.threads, context.stream));
  const uint64_t least = load_bits(type, found, 0);
  if (found[2] == 0 || (skip_nan_ && is_nan_bits(type, least))) return;
  edges_ = edges_around(kName, type, least, load_bits(type, found + 1, 0), bins());
}

void HistogramCall::count(void* result, const Context& context) const {
  const ArrayView& values = operands_.input;
  const Lines lines = plan_lines({kName, values, every_axis(values), false, nullptr, if_any(mask_)});
  const int threads = cpu::thread_count(context.threads);
  if (value_ == BinValue::density) {
    auto* densities = static_cast<double*>(result);
    return values.on_device ? cuda::densities(lines, edges_, densities, context.stream)
                            : cpu::densities(lines, edges_, densities, threads);
  }
  auto* counts = static_cast<int64_t*>(result);
  values.on_device ? cuda::histogram(lines, edges_, counts, context.stream)
                   : cpu::histogram(lines, edges_, counts, threads);
}

// A sum of the weights by group, where the values say which.
void HistogramCall::weigh(const ArrayView& weights, void* result, const Context& context) const {
  const ArrayView& values = operands_.input;
  const Lines lines =
      plan_lines({kName, weights, every_axis(values), false, nullptr, if_any(mask_), &values});
  const int threads = cpu::thread_count(context.threads);
  const BinTable<double> table(edges_);
  const Grouping grouping{bins(), table.binning()};
  Faults faults;
  Outputs outputs{.query = {.skip_nan = skip_nan_}, .type = weights.type, .faults = &faults};
  outputs.query.want(kSum);
  outputs.targets.of[kSum] = result;
  FinishSums finish;
  if (value_ == BinValue::density) {
    finish = [&, densities = static_cast<double*>(result)](const GroupSums& sums) {
      values.on_device ? cuda::densities(sums, edges_, skip_nan_, densities, context.stream)
                       : cpu::densities(sums, edges_, skip_nan_, densities, threads);
    };
  }
  values.on_device ? cuda::reduce_groups(kName, lines, grouping, outputs, context, finish)
                   : cpu::reduce_groups(lines, grouping, outputs, threads, finish);
}

}  // namespace onefold::detail
