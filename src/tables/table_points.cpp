#include "tables/table_points.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::io {

using detail::join, std::int64_t, std::size_t;

namespace {

bool has(const std::vector<int>& columns, int column) { return std::ranges::count(columns, column) > 0; }

std::vector<int> find_extras(const State& table, const std::vector<std::string>& extras) {
  std::vector<int> found;
  for (const std::string& name : extras) {
    const auto named = std::ranges::find(table.names, text::name_key(name), text::name_key);
    if (named == table.names.end() || name.empty())
      throw FileError(join(text::excerpt(name), " is neither a file nor a column of ", table.files[0]));
    const TableColumn& column = table.columns[found.emplace_back(named - table.names.begin())];
    if (!column.word.empty()) throw FileError(join(column.word_place, ": ", column.word, " is not a number"));
  }
  return found;
}

std::vector<int> find_coordinates(const Tables& tables, bool are_named, const std::vector<int>& extras,
                                  std::vector<std::string>& notes) {
  const State& table = tables.state();
  std::vector<int> columns = numeric_columns(table, notes);
  const bool has_header = !std::ranges::all_of(table.names, &std::string::empty);
  std::erase_if(columns, [&](int column) {
    if (has(extras, column)) return true;
    const bool is_empty = table.columns[column].reals.count == 0;
    const bool is_index = has_header && column == 0 && table.names[0].empty();
    const std::string& notation = tables.first_column(column).notation;
    if (are_named || (!is_empty && !is_index && notation.empty())) return false;
    std::string reason = is_empty ? "is empty" : "has no name, like an index";
    if (!notation.empty()) reason = join("is written with ", notation, ", and --columns does not name it");
    notes.push_back(
        join(table.files[0], ": column ", table.numbers[column], " is left out, since it ", reason));
    return true;
  });
  if (columns.empty()) throw FileError(join(table.files[0], ": no column of numbers is left for the points"));
  return columns;
}

std::string listed(const Coordinates& coordinates) {
  constexpr size_t kMost = 12;
  std::string text;
  for (size_t k = 0; k < std::min(coordinates.columns.size(), kMost); ++k) {
    const std::string& name = coordinates.all_names[coordinates.columns[k]];
    text +=
        join(k > 0 ? ", " : "", name.empty() ? join("column ", coordinates.columns[k]) : text::excerpt(name));
  }
  return coordinates.columns.size() > kMost ? text + ", ..." : text;
}

// Puts the columns in the order of the first table's. False, with no change, unless they have the same names.
bool follow_names(const Coordinates& first, Coordinates& second) {
  if (first.columns.size() != second.columns.size()) return false;
  std::multimap<std::string, int> unused;
  for (const int column : second.columns) unused.emplace(text::name_key(second.all_names[column]), column);
  std::vector<int> ordered;
  for (const int column : first.columns) {
    const std::string key = text::name_key(first.all_names[column]);
    const auto found = unused.lower_bound(key);
    if (key.empty() || found == unused.end() || found->first != key) return false;
    ordered.push_back(found->second);
    unused.erase(found);
  }
  second.columns = std::move(ordered);
  return true;
}

// Tables that share no name go by place, where the same columns must be left out if they have as many.
bool match_by_place(const Coordinates& first, const Coordinates& second) {
  if (first.all_names == second.all_names) return first.columns == second.columns;
  std::set<std::string> names;
  for (const std::string& name : first.all_names) names.insert(text::name_key(name));
  const auto is_shared = [&](const std::string& name) {
    return !name.empty() && names.contains(text::name_key(name));
  };
  return std::ranges::none_of(second.all_names, is_shared) &&
         (first.all_names.size() != second.all_names.size() || first.columns == second.columns);
}

// Returns how many of the `columns` each row has.
std::vector<int> fill(const Tables& tables, const std::vector<int>& columns, std::uint64_t* values) {
  std::vector<std::vector<int64_t>> places(tables.count());
  for (size_t k = 0; k < columns.size(); ++k) places[columns[k]].push_back(k);
  std::vector<int> present(tables.length());
  tables.scan([&](int /*worker*/, const text::ColumnRun& run, int64_t first_row) {
    const void* numbers = is_float(tables.type_of(run.slot)) ? run.reals.data : run.integers.data;
    for (const int64_t place : places[run.slot]) {
      for (int64_t k = 0; k < run.reals.count; ++k) {
        const int64_t row = first_row + (run.rows == nullptr ? k : run.rows[k]);
        std::memcpy(&values[(place * tables.length()) + row], static_cast<const char*>(numbers) + (8 * k), 8);
        ++present[row];
      }
    }
  });
  return present;
}

}  // namespace

TablePoints read_points(Source source, text::TableOptions options, const std::vector<std::string>& extras,
                        const std::optional<Coordinates>& first, const Resources& resources) {
  const bool are_named = !options.columns.empty();
  for (const std::string& name : extras) {
    if (are_named && !std::ranges::count(options.columns, name)) options.columns.push_back(name);
  }
  source.keep();
  const Tables tables({source}, options, resources);
  const State& table = tables.state();
  if (table.length == 0) source.fail("it has a header and no rows of numbers");
  TablePoints points;
  points.notes = tables.notes();
  const std::vector<int> extra_columns = find_extras(table, extras);
  points.coordinates = {source.name(), table.names,
                        find_coordinates(tables, are_named, extra_columns, points.notes)};
  if (first && !follow_names(*first, points.coordinates) && !are_named &&
      !match_by_place(*first, points.coordinates)) {
    source.fail(join("its coordinates would be ", listed(points.coordinates), ", and those of ", first->file,
                     " are ", listed(*first), "; --columns names the ones to use, or gives their numbers"));
  }
  std::vector<int> columns = points.coordinates.columns;
  if (!are_named && columns.size() > 1 && !table.names[columns[0]].empty()) {
    points.notes.push_back(join(source.name(), ": the coordinates are ", listed(points.coordinates),
                                "; --columns chooses others"));
  }

  columns.insert(columns.end(), extra_columns.begin(), extra_columns.end());
  for (const int column : columns) points.types.push_back(tables.type_of(column));
  points.memory =
      detail::allocate_on_host(8.0 * static_cast<double>(table.length) * columns.size(), source.name());
  auto* const values = static_cast<std::uint64_t*>(points.memory.get());
  const std::vector<int> present = fill(tables, columns, values);
  const auto whole = static_cast<int>(columns.size());
  points.count = std::ranges::count(present, whole);
  const int64_t gaps = points.rows.gaps = table.length - points.count;
  if (gaps == 0) return points;

  std::uint64_t* kept = values;
  for (int64_t column = 0; column < whole; ++column) {
    for (int64_t row = 0; row < table.length; ++row) {
      if (present[row] == whole) *kept++ = values[(column * table.length) + row];
    }
  }
  for (int64_t row = 0; row < table.length; ++row) {
    if (present[row] == whole) points.rows.rows.push_back(row);
  }
  const auto first_gap =
      std::ranges::find_if(present, [&](int count) { return count != whole; }) - present.begin();
  points.notes.push_back(join(source.name(), ": ", gaps, " of the ", table.length, " rows ",
                              gaps == 1 ? "has" : "have", " a missing value, starting with row ", first_gap,
                              "; they are in no pair, and keep their numbers"));
  return points;
}

}  // namespace onefold::io
