#include "datasets/table_groups.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/text.hpp"
#include "text/letters.hpp"
#include "text/number.hpp"

namespace onefold::io {

using namespace detail;

namespace {

// Integers past 2^53 may round alike, and their bits then tell them apart.
using KeyValue = std::pair<double, uint64_t>;

// Of each key's part. None unless they are all numbers, with one decimal mark.
std::vector<KeyValue> values_of(const KeyIndex& keys, size_t column) {
  for (const char mark : {'.', ','}) {
    std::vector<KeyValue> values;
    for (int64_t key = 0; key < keys.size(); ++key) {
      const auto number = text::read_number(part_of(keys[key], column), mark, false);
      if (!number || std::isnan(number->value)) break;
      values.emplace_back(number->value, std::abs(number->value) >= 0x1p53 ? number->bits : 0);
    }
    if (std::ssize(values) == keys.size()) return values;
  }
  return {};
}

}  // namespace

void GroupedColumn::set_integer_type(DType type) {
  if (type != integers.kind().type) integers.change_type(type, std::identity{});
}

std::vector<int64_t> TableGroups::add_keys(const KeyIndex& others, std::span<const int64_t> their_rows) {
  std::vector<int64_t> targets(others.size());
  for (int64_t key = 0; key < others.size(); ++key) targets[key] = keys.number_of(others[key]);
  rows.resize(size());
  for (int64_t key = 0; key < others.size(); ++key) rows[targets[key]] += their_rows[key];
  for (GroupedColumn& column : columns) {
    column.reals.grow(size());
    column.integers.grow(size());
  }
  return targets;
}

void TableGroups::merge(TableGroups other, int64_t offset, std::span<const int> places) {
  const std::vector<int64_t> targets = add_keys(other.keys, other.rows);
  for (size_t k = 0; k < columns.size(); ++k) {
    GroupedColumn from = std::move(other.columns[places[k]]);
    from.set_integer_type(columns[k].integers.kind().type);
    columns[k].reals.merge(from.reals, targets, offset);
    columns[k].integers.merge(from.integers, targets, offset);
  }
}

std::vector<int64_t> TableGroups::sorted() const {
  std::vector<std::vector<KeyValue>> values;
  values.reserve(names.size());
  for (size_t column = 0; column < names.size(); ++column) values.push_back(values_of(keys, column));
  std::vector<int64_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t first, int64_t second) {
    std::string_view a = keys[first];
    std::string_view b = keys[second];
    for (const std::vector<KeyValue>& of : values) {
      if (!of.empty() && of[first] != of[second]) return of[first] < of[second];
      if (const int sign = take_part(a).compare(take_part(b)); sign != 0) return sign < 0;
    }
    return false;
  });
  return order;
}

std::optional<std::pair<std::string_view, std::string_view>> TableGroups::alike_keys(
    std::span<const int64_t> order) const {
  for (size_t column = 0; column < names.size(); ++column) {
    std::unordered_map<std::string, std::string_view> seen;
    for (const int64_t key : order.first(std::min<size_t>(order.size(), 10'000))) {
      const std::string_view part = part_of(keys[key], column);
      const std::string_view first = seen.try_emplace(text::name_key(part), part).first->second;
      if (first != part) return std::pair{first, part};
    }
  }
  return std::nullopt;
}

std::string TableGroups::name_of(size_t key_column) const {
  return names[key_column].empty() ? join(numbers[key_column]) : names[key_column];
}

}  // namespace onefold::io
