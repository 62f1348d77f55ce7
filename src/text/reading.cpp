#include "text/reading.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "text/number.hpp"

namespace onefold::text {

using detail::join, std::size_t;

namespace {

// Under a header: "------  -----" or "|---|---|".
bool is_rule(std::string_view line) {
  return line.find_first_not_of("-=+|:,; \t") == std::string_view::npos &&
         (line.find("---") != std::string_view::npos || line.find("===") != std::string_view::npos);
}

// Such as "1 2" in a single column: a ragged row, and no name or title.
bool is_several_numbers(const Record& record) {
  return record.cells.size() == 1 &&
         record.text().find_first_not_of("0123456789+-.,;| \t") == std::string_view::npos;
}

}  // namespace

CellKind kind_of_cell(std::string_view text, const TableOptions& options) {
  if (is_missing(text, options.missing)) return CellKind::missing;
  const bool number = read_number(text, options.decimal.value_or('.'), true) ||
                      (!options.decimal && read_number(text, ',', true));
  return number ? CellKind::number : CellKind::word;
}

std::string_view Record::text() const {
  const std::string_view whole(first, end);
  const size_t start = whole.find_first_not_of(" \t");
  return whole.substr(start, whole.find_last_not_of(" \t\r\n") + 1 - start);
}

void Record::count_cells() {
  numbers = std::ranges::count(kinds, CellKind::number);
  words = std::ranges::count(kinds, CellKind::word);
  for (filled = cells.size(); filled > 0 && cells[filled - 1].text.empty();) --filled;
}

Reading::Reading(const Head& head, const TableOptions& options, char delimiter, size_t least, size_t most)
    : dialect{delimiter, options.comment.value_or('#'), options.quotes.value_or(true), options.backslashes} {
  cut(head, options);
  if (records.empty()) return;
  const size_t from = options.header == true ? 1 : 0;
  accept_notations(options);
  if (options.short_rows && most > 1) pad_short_rows(from == 1);
  find_width(from, least, most);
  // A cell such as #ff0000 is a comment only past the table's width.
  for (Record& record : records) drop_trailing_comment(record, cut_);

  const auto rows = std::span(records).subspan(from);
  auto first = std::ranges::find_if(rows, [&](const Record& row) {
    return fits(row) && count(row, CellKind::number) > 0 && count(row, CellKind::word) == 0;
  });
  if (first == rows.end())
    first = std::ranges::find_if(rows, [&](const Record& row) { return fits(row) && row.numbers > 0; });
  const auto counted = support > 0 ? std::span(first, rows.end()) : std::span(records);
  regular = cut_ > 0 &&
            2 * std::ranges::count_if(counted, std::bind_front(&Reading::fits, this)) > std::ssize(counted);

  if (options.header ? *options.header : support == 0 && records[0].words > 0) {
    header = 0;
    if (!fits(records[0]) || support == 0) cut_ = width = std::max<size_t>(records[0].filled, 1);
  } else if (!options.header && support > 0) {
    find_header(first - rows.begin());
  }
  if (header) {
    body = *header + 1;
    width = std::max(width, records[*header].filled);
  }
}

void Reading::cut(const Head& head, const TableOptions& options) {
  std::int64_t line = head.first_line;
  const char* comment = nullptr;
  bool gap = false;
  for (const char* at = head.begin(); at < head.end(); ++line) {
    const char* next = find_end(at, '\n') + 1;
    if (const LineKind kind = kind_of_line(at, dialect); kind != LineKind::row) {
      comment = kind == LineKind::comment ? at : nullptr;
      gap = true;
      at = next;
      continue;
    }
    Record record{at, next, line, comment, gap};
    record.cells = split_row(at, head.end(), dialect, kMostColumns + 1);
    const auto mark = std::ranges::find_if(record.cells, [&](const Cell& cell) {
      return cell.text.size() == 1 && !cell.quoted && dialect.starts_trailing_comment(&cell.text[0]);
    });
    const auto is_number = [&](const Cell& cell) {
      return kind_of_cell(cell.text, options) == CellKind::number;
    };
    if (mark != record.cells.end() && std::any_of(record.cells.begin(), mark, is_number))
      drop_trailing_comment(record, mark - record.cells.begin());
    // The head may end inside a cell, whose lines are no rows.
    if (record.cells.back().flaw == Flaw::open_quote && !records.empty() && records.back().numbers > 0)
      return;
    record.broken = record.cells.back().flaw != Flaw::none;
    if (record.broken) record.cells = {{record.text(), next - 1}};
    for (const Cell& cell : record.cells) {
      record.kinds.push_back(kind_of_cell(cell.text, options));
      line += cell.newlines;
    }
    record.count_cells();
    at = record.end = find_end(record.cells.back().end, '\n') + 1;
    if (record.words > 0 && is_rule(record.text()) && (records.empty() || records.back().numbers == 0))
      continue;
    records.push_back(std::move(record));
    comment = nullptr;
    gap = false;
  }
}

void Reading::drop_trailing_comment(Record& record, size_t column) {
  if (column == 0 || column >= record.cells.size()) return;
  const Cell& cell = record.cells[column];
  if (cell.quoted || cell.text.empty() || !dialect.starts_trailing_comment(&cell.text[0])) return;
  record.cells.resize(column);
  record.kinds.resize(std::min(record.kinds.size(), column));
  record.count_cells();
  has_trailing_comments = true;
}

// $5, 12% and TRUE are numbers in a column that has more of them than of plain ones. Above plain ones, 25%
// and 75% are names.
void Reading::accept_notations(const TableOptions& options) {
  std::vector<int> surplus;
  std::vector<std::pair<Record*, size_t>> notated;
  for (Record& record : records) {
    surplus.resize(std::max(surplus.size(), record.cells.size()));
    for (size_t k = 0; k < record.cells.size(); ++k) {
      if (record.kinds[k] == CellKind::number) --surplus[k];
      if (record.kinds[k] != CellKind::word) continue;
      const Notated cell = split_notation(record.cells[k].text);
      if (cell.notation.empty() || kind_of_cell(cell.plain, options) != CellKind::number) continue;
      ++surplus[k];
      notated.emplace_back(&record, k);
    }
  }
  for (const auto& [record, k] : notated) {
    if (surplus[k] <= 0) continue;
    record->kinds[k] = CellKind::number;
    ++record->numbers;
    --record->words;
  }
}

// To the length of the longest row, or of the header.
void Reading::pad_short_rows(bool has_header) {
  const auto first = std::ranges::find_if(records, &Record::numbers);
  const std::span rows(has_header || first == records.begin() ? records.begin() : first - 1, records.end());
  size_t longest = 0;
  for (const Record& row : rows) longest = std::max(longest, row.filled);
  if (longest > kMostColumnsOfShortRows)
    throw FileError(join("--short-rows is for tables of at most ", kMostColumnsOfShortRows, " columns"));
  for (Record& row : std::span(first, records.end())) {
    row.cells.resize(std::max(longest, row.cells.size()), {{}, row.end - 1});
    row.kinds.resize(row.cells.size(), CellKind::missing);
  }
}

void Reading::find_width(size_t from, size_t least, size_t most) {
  const auto rows = std::span(records).subspan(from);
  std::map<size_t, size_t> rows_of_length;
  for (const Record& row : rows) {
    const size_t length = row.cells.size();
    if (row.numbers == 0 || length < least || length > most) continue;
    const size_t count = ++rows_of_length[length];
    if (count > support || (count == support && length == records[0].cells.size())) {
      support = count;
      cut_ = length;
    }
  }
  if (support == 0 && records[0].cells.size() >= least) cut_ = width = records[0].cells.size();

  std::vector<int> numbers(cut_);
  std::vector<int> words(cut_);
  size_t wordless = 0;
  for (const Record& row : rows) {
    if (row.numbers == 0 || row.cells.size() != cut_) continue;
    width = std::max(width, row.filled);
    wordless += row.words == 0 ? 1 : 0;
    for (size_t k = 0; k < cut_; ++k) {
      numbers[k] += row.kinds[k] == CellKind::number ? 1 : 0;
      words[k] += row.kinds[k] == CellKind::word ? 1 : 0;
    }
  }
  only_numbers = 2 * wordless > support;
  for (size_t k = 0; k < cut_; ++k) numeric_.push_back(numbers[k] > 0 && numbers[k] >= words[k]);
}

size_t Reading::count(const Record& record, CellKind kind) const {
  size_t found = 0;
  for (size_t k = 0; k < std::min(numeric_.size(), record.kinds.size()); ++k)
    found += numeric_[k] && record.kinds[k] == kind ? 1 : 0;
  return found;
}

// A spreadsheet pads its title to the table's width.
bool Reading::holds_names(const Record& record) const {
  return fits(record) && !record.broken && !is_several_numbers(record) &&
         count(record, CellKind::number) == 0 && count(record, CellKind::word) > 0 &&
         (record.filled >= width || record.words > 1);
}

void Reading::find_header(size_t first_row) {
  for (size_t k = 0; k < first_row; ++k) {
    if (holds_names(records[k])) header = k;
  }
  // Of two such rows the upper is the header: taking the lower would hide a stray word in the first row.
  while (header && *header > 0 && !records[*header].after_gap) {
    const Record& above = records[*header - 1];
    if (!holds_names(above) || count(above, CellKind::word) < count(records[*header], CellKind::word) ||
        (width == 1 && above.text().find(' ') != std::string_view::npos)) {
      break;
    }
    --*header;
  }
  if (header) return;
  const auto is_title = [&](const Record& record) {
    return record.numbers == 0 && !record.broken && !is_several_numbers(record) && record.words > 0 &&
           (!fits(record) || count(record, CellKind::word) > 0);
  };
  while (is_title(records[body])) ++body;
}

}  // namespace onefold::text
