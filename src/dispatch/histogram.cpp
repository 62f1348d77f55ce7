// Histograms: checks a call, settles the edges and picks the back end.
#include "onefold/histogram.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "bins/edges.hpp"
#include "cpu/bins/histogram.hpp"
#include "cpu/reduce/groups.hpp"
#include "dispatch/handover.hpp"
#include "dispatch/views.hpp"
#include "select/sort_key.hpp"

namespace onefold::detail {
namespace {

constexpr const char* kName = "histogram";

std::vector<bool> every_axis(const ArrayView& array) { return std::vector<bool>(array.shape.size(), true); }

// The least and the greatest of the values that count, as sort keys. Each step waits for the stream.
class DataRange {
 public:
  DataRange(bool skip_nan, const Context& context) : skip_nan_(skip_nan), context_(context) {}

  bool is_empty() const { return least > greatest; }

  void include(const ArrayView& values, const std::optional<ArrayView>& mask) {
    uint64_t found[3] = {0, 0, 1};
    Query query;
    query.want(kMin, 0);
    query.want(kMax, 8);
    if (mask) query.want(kCount, 16);
    ReducePlan(kName, {values}, {.mask = mask}, query, {.skip_nan = skip_nan_})
        .run(Targets::in_struct(query, found), Context::on_host(context_.threads, context_.stream));
    const DType type = values.type;
    if (found[2] == 0 || (skip_nan_ && is_nan_bits(type, load_bits(type, found, 0)))) return;
    least = lesser(least, sort_key(type, load_bits(type, found, 0)));
    greatest = greater(greatest, sort_key(type, load_bits(type, found + 1, 0)));
  }

  // Leaves out each value whose weight is skipped.
  void include(const ArrayView& values, const std::optional<ArrayView>& mask, const ArrayView& weights) {
    int64_t skipped = 0;
    if (skip_nan_ && is_float(weights.type)) {
      ReducePlan(kName, {weights}, all_axes(), query_for(kName, "missing", weights.type), {.skip_nan = true})
          .run(Targets::only(&skipped), Context::on_host(context_.threads, context_.stream));
    }
    skipped == 0 ? include(values, mask) : include_in_pieces(values, mask, weights);
  }

  uint64_t least = UINT64_MAX;
  uint64_t greatest = 0;

 private:
  // Counting the weights along no axis gives each a 1 or a 0, whose low byte serves as a mask.
  void include_in_pieces(const ArrayView& values, const std::optional<ArrayView>& mask,
                         const ArrayView& weights) {
    constexpr int64_t kMostInPiece = 1 << 21;
    if (count_of(kName, values.shape) > kMostInPiece) {
      const auto axis = std::ranges::max_element(values.shape) - values.shape.begin();
      const int64_t length = values.shape[axis];
      for (const int half : {0, 1}) {
        const auto cut = [&](const ArrayView& array) {
          return sliced(array, axis, half * length / 2, (half + 1) * length / 2, 1);
        };
        include_in_pieces(cut(values), mask ? std::optional(cut(*mask)) : std::nullopt, cut(weights));
      }
      return;
    }
    const ReducePlan counting(kName, {weights}, {.kind = Over::Kind::axes, .mask = mask},
                              query_for(kName, "count", weights.type), {.skip_nan = true});
    const Array<int64_t> counts = counting.allocate<int64_t>(context_.stream);
    counting.run(Targets::only(counts.data()), {.stream = context_.stream, .threads = context_.threads});
    ArrayView admitted = counts.untyped();
    admitted.type = DType::uint8;
    for (int64_t& stride : admitted.strides) stride *= sizeof(int64_t);
    include(values, admitted);
  }

  bool skip_nan_;
  const Context& context_;
};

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
    const GpuCopies copies =
        cross_bus(kName, operands_.input, {if_any(operands_.second), if_any(mask_)}, context);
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
  const auto& [values, weights] = operands_;
  DataRange range(skip_nan_, context);
  weights ? range.include(values, mask_, *weights) : range.include(values, mask_);
  if (range.is_empty()) return;
  edges_ = edges_around(kName, values.type, bits_of_sort_key(values.type, range.least),
                        bits_of_sort_key(values.type, range.greatest), bins());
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
