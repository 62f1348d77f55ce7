// From the name of a reduction to a Query.
#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "reduce/formulas.hpp"

namespace onefold::detail {
namespace {

struct Entry {
  std::string_view name;
  int operands = 1;
  Yields yields = Yields::count;
  Statistic statistic = kCount;
  Pass pass = Pass::terms;
  bool weighs = true;
  bool starts_from_zero = false;
};

template <class... Each>
constexpr auto entries_of(List<Each...> /*list*/) {
  return std::array{Entry{Each::kName, Each::Terms::kOperands, Each::kYields, Each::kStatistic,
                          std::is_same_v<typename Each::Terms, Ends> ? Pass::extremes : Pass::terms,
                          Each::kWeighs, Each::kStartsFromZero}...,
                    Entry{"count"}, Entry{"missing", 1, Yields::count, kMissing},
                    Entry{"describe", 1, Yields::total, kSum}};
}

constexpr auto kEntries = entries_of(Reductions{});

const Entry& entry_for(const char* operation, std::string_view name, int operands) {
  for (const Entry& entry : kEntries) {
    if (entry.name == name && entry.operands == operands) return entry;
  }
  std::vector<std::string_view> names;
  for (const Entry& entry : kEntries) {
    if (entry.operands == operands) names.push_back(entry.name);
  }
  if (operands == 2 && std::ranges::count(kEntries, name, &Entry::name) > 0)
    throw ArgumentError(join(operation, ": ", name, " takes no weights"));
  // A user types a name only for groups, whose front end has taken these two before.
  const size_t known = names.size();
  names.insert(names.end(), {"median", "quantile"});
  const size_t chosen = choose_by_name(name, names, "reduction");
  if (chosen >= known) throw ArgumentError(join(operation, ": ", name, " is a selection, not a reduction"));
  return entry_for(operation, names[chosen], operands);
}

}  // namespace

Query query_for(const char* operation, std::string_view name, DType input, std::optional<DType> second,
                std::optional<DType> type) {
  const Entry& entry = entry_for(operation, name, second ? 2 : 1);
  const auto type_for = [&](Yields yields) {
    return result_type(yields, entry.weighs, input, second.value_or(DType::boolean));
  };
  const DType usual = type_for(entry.yields);
  const bool is_total = entry.yields == Yields::total;
  if (type && !is_total && entry.yields != Yields::rounded)
    throw DTypeError(join(operation, ": ", name, " is never rounded, so it takes no dtype"));
  if (type && *type != usual && *type != DType::float32 && *type != DType::float64) {
    throw DTypeError(join(operation, ": dtype is ", name_of(*type), "; it can be float32 or float64",
                          is_float(usual) ? "" : join(", or ", name_of(usual))));
  }
  Query query{.rounded_type = type && is_float(*type) ? *type : type_for(Yields::rounded),
              .integer_sum = is_total && !is_float(type.value_or(usual)),
              .wide_sum = !type,
              .formula = static_cast<uint8_t>(&entry - kEntries.data()),
              .formula_pass = entry.pass,
              .formula_type = type.value_or(usual),
              .has_initial = entry.starts_from_zero};
  query.want(entry.statistic);
  if (&entry == &kEntries.back())
    query.wanted = kOfSum | (1U << kVar) | (1U << kStd) | kOfExtremes | kOfPositions;
  return query;
}

}  // namespace onefold::detail
