// index_add and bincount: sums by label in which -1 is a bad label like any other.
#include "base/text.hpp"
#include "dispatch/groups/keyed.hpp"
#include "dispatch/groups/keys.hpp"
#include "dispatch/handover.hpp"
#include "dispatch/views.hpp"
#include "onefold/core/group_calls.hpp"

namespace onefold::detail {
namespace {

struct Addition {
  const char* name;
  const char* label;  // what messages call one
  ArrayView source;
  ArrayView labels;
  std::optional<ArrayView> target;
  size_t axis;
  int64_t groups;
  Query query;

  void run(void* result, int64_t results, const Context& context) {
    const GpuCopies copies = cross_bus(name, source, {&labels, if_any(target)}, context);
    const ArrayView* before = if_any(target);
    const Statistic statistic = query.wants(kSum) ? kSum : kCount;
    Faults faults;
    cuda::Output array{result, query.bytes_of(statistic, source.type), results};
    deliver(name, source, {{&labels, target ? "the index" : "the labels"}, {before, "the target"}},
            {&array, 1}, context, [&] {
              KeyedLines keyed =
                  plan_keyed_lines({name, source, labels, true, groups, axis, nullptr, nullptr, before});
              keyed.skips_minus_one = false;
              // A sum of floats has no fault but a bad label, which sorting finds.
              const auto add = [&](const Outputs& outputs, const std::function<void()>& collect_faults) {
                reduce_keyed(name, keyed, {outputs, keyed.lines.second, before != nullptr}, source.on_device,
                             context, is_float(query.rounded_type) ? collect_faults : nullptr);
              };
              const Outputs outputs{query, source.type, Targets::only(array.data), &faults, watched_paths()};
              source.on_device ? cuda::catch_early_faults(name, outputs, results, context, add)
                               : add(outputs, {});
            });
    if (faults.key.found()) {
      throw ArgumentError(join(name, ": ", label, " ", faults.key.place(), " is ",
                               key_text(labels, faults.key.place(), context.stream), ", outside [0, ", groups,
                               ")"));
    }
    if (faults.overflow.found()) {
      throw OverflowError(join(name, ": the sum at index ", faults.overflow.place(), " does not fit in ",
                               name_of(query.rounded_type)));
    }
  }
};

void check_labels(const char* name, const char* role, const ArrayView& labels) {
  // As an index, bools would be meant as a mask.
  if (is_float(labels.type) || (labels.type == DType::boolean && std::string_view(name) == "index_add"))
    throw ArgumentError(join(name, ": ", role, " must be of integers, not of ", name_of(labels.type)));
  if (labels.shape.size() != 1)
    throw ArgumentError(
        join(name, ": ", role, " must have one dimension, not shape ", shape_text(labels.shape)));
}

// Those of the target's own elements are read before they are written.
void check_apart(const ArrayView& target, const ArrayView& index, const ArrayView& source,
                 const void* result) {
  const size_t bytes = count_of("index_add", target.shape) * size_of(target.type);
  for (const Beside read : {Beside{&target, "the target"}, {&index, "the index"}, {&source, "the source"}}) {
    const bool is_in_place = read.array == &target && target.data == result && is_c_contiguous(target);
    if (!is_in_place && overlaps("index_add", read, result, bytes))
      throw ArgumentError(join("index_add: the result overlaps ", read.role));
  }
}

}  // namespace

void index_add(const ArrayView& target, const ArrayView& index, const ArrayView& source, int64_t axis,
               void* result, const Context& context) {
  constexpr const char* kName = "index_add";
  check_labels(kName, "the index", index);
  const size_t along = checked_axis(kName, axis, target.shape.size());
  Shape expected = target.shape;
  expected[along] = index.shape[0];
  if (!source.shape.empty() && source.shape != expected) {
    throw ArgumentError(join(kName, ": the source has shape ", shape_text(source.shape), "; with ",
                             index.shape[0], " indices along axis ", along, " of ", shape_text(target.shape),
                             " it must have ", shape_text(expected)));
  }
  if (target.type == DType::boolean || (!is_float(target.type) && is_float(source.type))) {
    throw DTypeError(
        join(kName, ": a target of ", name_of(target.type), " cannot hold a sum of ", name_of(source.type)));
  }
  check_apart(target, index, source, result);
  Query query{.rounded_type = target.type};
  query.want(kSum);
  run_in(context, [&] {
    Addition{kName,
             "index",
             broadcast(kName, source, expected, "the source"),
             index,
             target,
             along,
             target.shape[along],
             query}
        .run(result, count_of(kName, target.shape), context);
  });
}

int64_t bin_count(const ArrayView& labels, int64_t least, const Context& context) {
  check_labels("bincount", "the labels", labels);
  if (least < 0) throw ArgumentError(join("bincount: minlength is ", least, "; it must not be negative"));
  bool cannot_wait = false;
  if (labels.on_device && least > 0) {
    deliver("bincount", labels, {}, {}, Context::queued({context.stream}),
            [&] { cannot_wait = cuda::defers_faults(context); });
  }
  if (cannot_wait) return least;
  const Over counted = with_group_count("bincount", {.kind = Over::Kind::groups, .keys = labels}, context);
  return std::max(counted.group_count.value_or(0), least);
}

void bincount(const ArrayView& labels, const std::optional<ArrayView>& weights, int64_t count, void* result,
              const Context& context) {
  constexpr const char* kName = "bincount";
  check_labels(kName, "the labels", labels);
  if (weights && weights->shape != labels.shape) {
    throw ArgumentError(join(kName, ": the labels have shape ", shape_text(labels.shape), " and the weights ",
                             shape_text(weights->shape)));
  }
  Query query;
  query.want(weights ? kSum : kCount);
  run_in(context, [&] {
    Addition{kName, "label", weights.value_or(labels), labels, std::nullopt, 0, count, query}.run(
        result, count_of(kName, {count}), context);
  });
}

}  // namespace onefold::detail
