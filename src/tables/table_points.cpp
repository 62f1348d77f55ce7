#include "tables/table_points.hpp"

#include <algorithm>
#include <cstring>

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
    const auto named = std::ranges::find(table.names, text::lower_case(name), text::lower_case);
    if (named == table.names.end() || name.empty())
      throw FileError(join(text::excerpt(name), " is neither a file nor a column of ", table.files[0]));
    const TableColumn& column = table.columns[found.emplace_back(named - table.names.begin())];
    if (!column.word.empty()) throw FileError(join(column.word_place, ": ", column.word, " is not a number"));
  }
  return found;
}

std::vector<int> find_coordinates(const State& table, bool are_named, const std::vector<int>& extras,
                                  std::vector<std::string>& notes) {
  std::vector<int> columns = numeric_columns(table, notes);
  const bool has_header = !std::ranges::all_of(table.names, &std::string::empty);
  std::erase_if(columns, [&](int column) {
    if (has(extras, column)) return true;
    const bool is_empty = table.columns[column].reals.count == 0;
    const bool is_index = has_header && column == 0 && table.names[0].empty();
    if (are_named || (!is_empty && !is_index)) return false;
    notes.push_back(join(table.files[0], ": column ", table.numbers[column], " is left out, since it ",
                         is_empty ? "is empty" : "has no name, like an index"));
    return true;
  });
  if (columns.empty()) throw FileError(join(table.files[0], ": no column of numbers is left for the points"));
  return columns;
}

void follow_order(const State& table, const text::Names& order, std::vector<int>& columns) {
  if (order.size() != columns.size()) return;
  std::vector<int> ordered;
  for (const std::string& name : order) {
    const auto found = std::ranges::find(columns, text::lower_case(name),
                                         [&](int column) { return text::lower_case(table.names[column]); });
    if (name.empty() || found == columns.end() || has(ordered, *found)) return;
    ordered.push_back(*found);
  }
  columns = ordered;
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
                        const text::Names& order, const Resources& resources) {
  const bool are_named = !options.columns.empty();
  for (const std::string& name : extras) {
    if (are_named && !std::ranges::count(options.columns, name)) options.columns.push_back(name);
  }
  source.spool();
  const Tables tables({source}, options, resources);
  const State& table = tables.state();
  if (table.length == 0) source.fail("it has a header and no rows of numbers");
  TablePoints points;
  points.notes = tables.notes();
  const std::vector<int> extra_columns = find_extras(table, extras);
  std::vector<int> columns = find_coordinates(table, are_named, extra_columns, points.notes);
  follow_order(table, order, columns);
  std::string listed;
  for (const int column : columns) {
    points.names.push_back(table.names[column]);
    if (points.names.size() <= 12)
      listed += join(listed.empty() ? "" : ", ", text::excerpt(column_name(table, column)));
  }
  if (!are_named && columns.size() > 1 && !points.names[0].empty()) {
    points.notes.push_back(join(source.name(), ": the coordinates are ", listed,
                                columns.size() > 12 ? ", ..." : "", "; --columns chooses others"));
  }

  columns.insert(columns.end(), extra_columns.begin(), extra_columns.end());
  for (const int column : columns) points.types.push_back(tables.type_of(column));
  points.memory =
      detail::allocate_on_host(8.0 * static_cast<double>(table.length) * columns.size(), source.name());
  auto* const values = static_cast<std::uint64_t*>(points.memory.get());
  const std::vector<int> present = fill(tables, columns, values);
  const auto whole = static_cast<int>(columns.size());
  points.rows = std::ranges::count(present, whole);
  points.incomplete_rows = table.length - points.rows;
  if (points.incomplete_rows == 0) return points;

  std::uint64_t* kept = values;
  for (int64_t column = 0; column < whole; ++column) {
    for (int64_t row = 0; row < table.length; ++row) {
      if (present[row] == whole) *kept++ = values[(column * table.length) + row];
    }
  }
  const auto first =
      std::ranges::find_if(present, [&](int count) { return count != whole; }) - present.begin();
  points.notes.push_back(join(source.name(), ": ", points.incomplete_rows, " of the ", table.length, " rows ",
                              points.incomplete_rows == 1 ? "has" : "have",
                              " a missing value, starting with row ", first,
                              "; they are left out, so i and j count only the others"));
  return points;
}

}  // namespace onefold::io
