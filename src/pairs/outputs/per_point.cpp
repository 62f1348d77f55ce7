#include "pairs/outputs/per_point.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "cpu/stop_pacer.hpp"
#include "dispatch/placed_pairs.hpp"
#include "onefold/error.hpp"
#include "pairs/point_tree.hpp"

namespace onefold::detail {
namespace {

// `check(value)` returns what is wrong with it, or nothing.
template <class Check>
BothSides<double> values_of(const PerPoint& given, const PairPlan& plan, std::string_view name, Stream stream,
                            Check check) {
  BothSides<double> sides;
  if (!given.first && !given.second) return sides;
  if (!given.first || given.second.has_value() == plan.one_input) {
    throw ArgumentError(
        join("pairs: ", plan.one_input ? "one input takes one array" : "two inputs take two arrays", " of ",
             name, "s"));
  }
  for (int side = 0; side < (plan.one_input ? 1 : 2); ++side) {
    const ArrayView& array = side == 0 ? *given.first : *given.second;
    const int64_t count = side == 0 ? plan.a.count : plan.b.count;
    const char* input = plan.one_input ? "the input" : (side == 0 ? "the first input" : "the second input");
    if (array.shape != Shape{count} && array.shape != Shape{count, 1}) {
      throw ArgumentError(join("pairs: ", input, " has ", count, " points, and its ", name, "s have shape ",
                               shape_text(array.shape)));
    }
    std::shared_ptr<void> copy;
    Rows rows = rows_of(array, join("the array of ", name, "s"));
    if (array.on_device) rows = copy_across(rows, false, stream, copy);
    cpu::StopPacer pacer;
    for (int64_t row = 0; row < count; ++row) {
      pacer.after();
      const double value = sides[side].emplace_back(element_as<double>(rows, row, 0));
      if (const std::string_view fault = check(value); !fault.empty()) {
        throw ArgumentError(join("pairs: the ", name, " of row ", row, " of ", input, " is ",
                                 number_text(value), "; ", fault));
      }
    }
  }
  if (plan.one_input) sides[1] = sides[0];
  return sides;
}

}  // namespace

BothSides<double> finite_values(const PerPoint& given, const PairPlan& plan, std::string_view name,
                                Stream stream) {
  return values_of(given, plan, name, stream,
                   [](double value) { return is_finite(value) ? "" : "it must be finite"; });
}

BothSides<double> values_with_gaps(const PerPoint& given, const PairPlan& plan, Stream stream) {
  return values_of(given, plan, "value", stream,
                   [](double value) { return std::isinf(value) ? "it must be finite" : ""; });
}

BothSides<uint32_t> molecules_of(const PerPoint& given, const PairPlan& plan, Stream stream) {
  const BothSides<double> numbers = values_of(given, plan, "molecule", stream, [](double value) {
    return value >= -1 && value < 0x1p53 && std::trunc(value) == value
               ? ""
               : "it must be a whole number from 0 to 2^53 - 1, or -1 for none";
  });
  std::vector<double> known = numbers[0];
  if (!plan.one_input) known.insert(known.end(), numbers[1].begin(), numbers[1].end());
  // Numbers that are small enough serve as they are.
  const bool renumbers = !known.empty() && std::ranges::max(known) >= kNoIndex;
  if (renumbers) std::ranges::sort(known);
  BothSides<uint32_t> molecules;
  for (int side = 0; side < 2; ++side) {
    for (const double number : numbers[side]) {
      const int64_t place =
          renumbers ? std::ranges::lower_bound(known, number) - known.begin() : static_cast<int64_t>(number);
      molecules[side].push_back(number < 0 ? kNoIndex : static_cast<uint32_t>(place));
    }
  }
  return molecules;
}

BothSides<std::vector<uint32_t>> indices_by_label(const PerPoint& given, const PairPlan& plan,
                                                  Stream stream) {
  const BothSides<double> labels = values_of(given, plan, "label", stream, [](double value) {
    return value >= 0 && value < kMostLabels && std::trunc(value) == value
               ? ""
               : "it must be a whole number from 0 to 255";
  });
  BothSides<std::vector<uint32_t>> lists;
  for (int side = 0; side < 2; ++side) {
    for (uint32_t row = 0; row < labels[side].size(); ++row) {
      const auto label = static_cast<std::size_t>(labels[side][row]);
      lists[side].resize(greater(lists[side].size(), label + 1));
      lists[side][label].push_back(row);
    }
  }
  return lists;
}

}  // namespace onefold::detail
