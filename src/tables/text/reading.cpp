#include "tables/text/reading.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "tables/text/number.hpp"

namespace onefold::text {

using detail::join, std::size_t;

namespace {

// Under a header: "------  -----" or "|---|---|".
bool is_rule(std::string_view line) {
  return line.find_first_not_of("-=+|:,; \t") == std::string_view::npos &&
         (line.find("---") != std::string_view::npos || line.find("===") != std::string_view::npos);
}

bool has(std::string_view text, char letter) { return text.find(letter) != std::string_view::npos; }

// Such as "1 2" in a single column: a ragged row, and no name or title.
bool is_several_numbers(const Record& record) {
  return record.cells.size() == 1 &&
         record.text().find_first_not_of("0123456789+-.,;| \t") == std::string_view::npos;
}

// "1, 2, 3" is no table with spaces.
bool splits_lists(const Reading& reading) {
  const auto ends_an_item = [](const Cell& cell) { return cell.text.ends_with(',') || cell.text == ";"; };
  const auto listed = std::ranges::count_if(reading.records, [&](const Record& record) {
    return record.numbers > 0 && std::ranges::any_of(record.cells, ends_an_item);
  });
  return reading.dialect.delimiter == kSpaces && static_cast<size_t>(listed) >= reading.support;
}

// For a head without a number: the first delimiter that is in each row.
Reading reading_of_words(const Head& head, const TableOptions& options) {
  for (const char delimiter : {'\t', ';', '|', ','}) {
    Reading reading(head, options, delimiter, 2, SIZE_MAX);
    if (reading.regular) return reading;
  }
  return {head, options, ',', 1, SIZE_MAX};
}

// Prose above one column can look like a table with spaces, and the short rows of a ragged table like a
// column.
bool is_likelier(const Reading& single, const Reading& table) {
  if (single.support < table.support + (table.regular || single.support < 3 ? 1 : 0)) return false;
  if (!table.header) return true;
  if (single.dialect.delimiter == kNone && table.dialect.delimiter == ',') return false;
  const std::int64_t first_line = single.records[single.header.value_or(0)].line;
  return std::ranges::none_of(table.records, [&](const Record& record) {
    return record.line >= first_line && record.numbers > 0 && table.fits(record);
  });
}

Reading likeliest_reading(const Head& head, const TableOptions& options) {
  std::optional<Reading> best;
  const auto merit = [](const Reading& reading) {
    return std::tuple(reading.header.has_value(), reading.only_numbers);
  };
  for (const char delimiter : {'\t', ';', '|', ',', kSpaces}) {
    if (!has(head.text, delimiter) && (delimiter != kSpaces || !has(head.text, '\t'))) continue;
    Reading reading(head, options, delimiter, 2, SIZE_MAX);
    if (reading.support == 0 || !(reading.header || reading.regular) || splits_lists(reading)) continue;
    if (!best || reading.support > 2 * best->support ||
        (2 * reading.support >= best->support && merit(reading) > merit(*best))) {
      best = std::move(reading);
    }
  }
  // One column is cut at commas, so that a comma further down is refused and not guessed at.
  Reading single(head, options, options.decimal == ',' ? kNone : ',', 1, 1);
  if (single.support > 0 && (!best || is_likelier(single, *best))) return single;
  return best ? std::move(*best) : reading_of_words(head, options);
}

// Lines such as "1,5" are one number or two.
void settle_single_column(const Head& head, const TableOptions& options, Reading& reading,
                          std::vector<std::string>& notes) {
  const char delimiter = reading.dialect.delimiter;
  if ((delimiter != ',' && delimiter != kSpaces) || (reading.header && reading.width > 1)) return;
  Reading whole(head, options, kNone, 1, 1);
  const auto rows = std::span(whole.records).subspan(whole.body);
  const auto is_cut = [&](const Record& row) { return !row.cells[0].quoted && has(row.text(), delimiter); };
  const auto first = std::ranges::find_if(rows, is_cut);
  if (first == rows.end() || std::ranges::any_of(rows, [](const Record& row) { return row.words > 0; }))
    return;

  const auto tail = [&](const Record& row) { return row.text().substr(row.text().find(delimiter) + 1); };
  const bool padded = std::ranges::any_of(rows, [&](const Record& row) {
    return is_cut(row) && tail(row).size() > 1 && tail(row)[0] == '0' && !has(tail(row), '.');
  });
  const bool all_cut = std::ranges::all_of(rows, is_cut);
  const bool named = whole.header && !has(whole.records[*whole.header].text(), delimiter);
  if ((options.decimal && delimiter == ',') || (named && (padded || !all_cut))) {
    reading = std::move(whole);
    return;
  }
  const std::string subject = join("line ", first->line, ", column 0: ", excerpt(first->text()));
  if (delimiter == kSpaces) {
    if (!named) return;
    throw FileError(
        join(subject, " could be one number or several; give --delimiter none or --delimiter space"));
  }
  const bool thousands =
      std::ranges::all_of(rows, [&](const Record& row) { return !is_cut(row) || tail(row).size() == 3; });
  if (named || padded || thousands) {
    throw FileError(join(subject, " could be one number or two; give --decimal , for a decimal comma, ",
                         thousands ? "--decimal . for thousands, " : "", "or --delimiter , for two columns"));
  }
  if (all_cut && reading.width == 2 && !has(first->text(), '.'))
    notes.push_back(join(excerpt(first->text()), " is read as two columns; --decimal , makes it one number"));
}

// So are those of "May 1,5", where no header tells.
void settle_spaces(const Head& head, const TableOptions& options, Reading& reading) {
  if (reading.dialect.delimiter != ',' || reading.header || reading.width < 2 || options.decimal == '.')
    return;
  Reading spaces(head, options, kSpaces, 2, SIZE_MAX);
  const auto rows = std::span(spaces.records).subspan(spaces.body);
  const auto has_other_commas = [](const Record& row) {
    for (size_t k = 0; k < row.cells.size(); ++k) {
      if (has(row.cells[k].text, ',') && !read_number(row.cells[k].text, ',', false)) return true;
    }
    return false;
  };
  if (rows.empty() || spaces.support < reading.support || std::ranges::any_of(rows, has_other_commas)) return;
  if (!options.decimal) {
    throw FileError(join("line ", rows[0].line, ", column 0: ", excerpt(rows[0].text()),
                         " could be separated by spaces or by commas; give --decimal , or --delimiter ,"));
  }
  reading = std::move(spaces);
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

Reading::Reading(const Head& head, const TableOptions& options, char delimiter, size_t least, size_t most)
    : dialect{delimiter, options.comment.value_or('#'), options.quotes} {
  cut(head, options);
  if (records.empty()) return;
  const size_t from = options.header == true ? 1 : 0;
  find_width(from, least, most);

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
    // The head may end inside a cell, whose lines are no rows.
    if (record.cells.back().flaw == Flaw::open_quote && !records.empty() && records.back().numbers > 0)
      return;
    record.broken = record.cells.back().flaw != Flaw::none;
    if (record.broken) record.cells = {{record.text(), next - 1}};
    for (const Cell& cell : record.cells) {
      const CellKind kind = record.kinds.emplace_back(kind_of_cell(cell.text, options));
      if (!cell.text.empty()) record.filled = record.kinds.size();
      record.numbers += kind == CellKind::number ? 1 : 0;
      record.words += kind == CellKind::word ? 1 : 0;
      line += cell.newlines;
    }
    at = record.end = find_end(record.cells.back().end, '\n') + 1;
    if (record.words > 0 && is_rule(record.text()) && (records.empty() || records.back().numbers == 0))
      continue;
    records.push_back(std::move(record));
    comment = nullptr;
    gap = false;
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

// Of the cells in columns of numbers.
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
        (width == 1 && has(above.text(), ' '))) {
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

Reading best_reading(const Head& head, const TableOptions& options, std::vector<std::string>& notes) {
  if (options.delimiter) return {head, options, *options.delimiter, 1, SIZE_MAX};
  Reading reading = likeliest_reading(head, options);
  settle_single_column(head, options, reading, notes);
  settle_spaces(head, options, reading);
  return reading;
}

}  // namespace onefold::text
