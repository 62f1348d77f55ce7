#include "dispatch/pairs/per_point.hpp"

#include <algorithm>
#include <cmath>

#include "base/stop_pacer.hpp"
#include "base/text.hpp"
#include "cuda/pairs.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/search.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

// One for each input, or none.
std::vector<Rows> checked_arrays(const PerPoint& given, const PairPlan& plan, std::string_view name) {
  std::vector<Rows> arrays;
  if (!given.first && !given.second) return arrays;
  if (!given.first || given.second.has_value() == plan.one_input) {
    throw ArgumentError(
        join("pairs: ", plan.one_input ? "one input takes one array" : "two inputs take two arrays", " of ",
             name, "s"));
  }
  for (int side = 0; side < (plan.one_input ? 1 : 2); ++side) {
    const ArrayView& array = side == 0 ? *given.first : *given.second;
    const int64_t count = side == 0 ? plan.a.count : plan.b.count;
    if (array.shape != Shape{count} && array.shape != Shape{count, 1}) {
      throw ArgumentError(join("pairs: ", plan.input_name(side), " has ", count, " points, and its ", name,
                               "s have shape ", shape_text(array.shape)));
    }
    arrays.push_back(rows_of(array, join("the array of ", name, "s")));
  }
  return arrays;
}

// `check(value)` returns what is wrong with it, or nothing.
template <class Check>
BothSides<double> values_of(const PerPoint& given, const PairPlan& plan, std::string_view name, Stream stream,
                            Check check) {
  BothSides<double> sides;
  const std::vector<Rows> arrays = checked_arrays(given, plan, name);
  for (int side = 0; side < std::ssize(arrays); ++side) {
    std::shared_ptr<void> copy;
    Rows rows = arrays[side];
    if ((side == 0 ? given.first : given.second)->on_device) rows = copy_across(rows, false, stream, copy);
    sides[side].reserve(rows.count);
    cpu::StopPacer pacer;
    for (int64_t row = 0; row < rows.count; ++row) {
      pacer.after();
      const double value = sides[side].emplace_back(element_as<double>(rows, row, 0));
      if (const std::string_view fault = check(value); !fault.empty()) {
        throw ArgumentError(join("pairs: the ", name, " of row ", row, " of ", plan.input_name(side), " is ",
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

// They are surveyed and copied as points of one dimension are.
ValuesOnGpu finite_values_on_gpu(const PerPoint& given, const PairSearch& search, std::string_view name) {
  const std::vector<Rows> arrays = checked_arrays(given, search.plan(), name);
  const Device device = choose_device(search.plan(), {.stream = search.stream()});
  ValuesOnGpu found{};
  for (size_t side = 0; side < arrays.size(); ++side) {
    const std::string role = join("the array of ", name, "s");
    if (const Device holder = cuda::device_of_extent(extent_of(arrays[side]), search.stream(), role);
        holder != device)
      throw ArgumentError(
          join("pairs: ", role, " is on ", holder.name(), ", and the job on ", device.name()));
    const Survey survey = search.pair_backend().survey({{arrays[side]}, Preparation::none, INFINITY});
    if (survey.fault != PointFault::none)
      finite_values(given, search.plan(), name, search.stream());  // throws
    const HeldTree copy = search.tree({{arrays[side]}, 0, arrays[side].count}, false);
    found.values[side] = {copy.memory, static_cast<double*>(copy.tree.points.data)};
    found.largest[side] = survey.magnitude;
  }
  if (arrays.size() == 1) found = {{found.values[0], found.values[0]}, {found.largest[0], found.largest[0]}};
  return found;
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
