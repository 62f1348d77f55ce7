#include "text/layout.hpp"

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "text/delimiter.hpp"
#include "text/heading.hpp"
#include "text/number.hpp"

namespace onefold::text {

using detail::join, std::int64_t, std::size_t;

namespace {

class LayoutFinder {
 public:
  LayoutFinder(const Head& head, const TableOptions& options)
      : head_(head), options_(options), reading_(best_reading(head, options, layout_.notes)) {
    layout_.dialect = reading_.dialect;
    layout_.comment_is_given = options.comment.has_value();
    layout_.quotes_are_given = options.quotes.has_value();
    layout_.short_rows = options.short_rows;
    layout_.missing = options.missing;
  }

  Layout find(const ChooseColumns& choose, const ChooseColumns& choose_keys) {
    if (records().empty()) {
      throw FileError(join("it has no rows, only empty lines and comments",
                           options_.skip_rows > 0 ? " after those that --skip-rows leaves out"
                                                  : "; --comment none reads lines that start with #"));
    }
    if (reading_.width > kMostColumns) {
      throw FileError(join("line ", records()[0].line, ": the limit is ", kMostColumns,
                           " columns; save so wide a table as a .npy file"));
    }
    heading_ = find_heading(reading_, options_, layout_.notes);
    layout_.has_header = !heading_.names.empty();
    heading_.names.resize(reading_.width);
    for (const std::string& name : heading_.names) layout_.columns.push_back({name});
    note_invalid_name();
    if (choose_keys) layout_.keys = choose_keys(heading_.names);
    int slot = 0;
    const std::vector<int> chosen = choose(heading_.names);
    for (const int index : chosen) find_role(index, slot++);
    if (options_.weights) layout_.weights = chosen.back();
    find_mark();
    find_missing_numbers();
    find_start();
    return std::move(layout_);
  }

 private:
  const std::vector<Record>& records() const { return reading_.records; }
  std::span<const Record> rows() const { return std::span(records()).subspan(reading_.body); }

  void note_invalid_name() {
    const auto found = std::ranges::find_if(
        heading_.names, [](const std::string& name) { return escape_invalid(name) != name; });
    if (found == heading_.names.end()) return;
    layout_.notes.push_back(
        join("the name ", excerpt(*found), " is not UTF-8; --encoding names the file's, such as cp1252"));
  }

  // That of the column's first number that has one.
  std::string_view find_notation(size_t index) const {
    for (const Record& row : rows()) {
      if (!reading_.fits(row) || row.kinds[index] != CellKind::number) continue;
      if (const Notated cell = split_notation(row.cells[index].text); !cell.notation.empty())
        return cell.notation;
    }
    return {};
  }

  void find_role(size_t index, int slot) {
    Column& column = layout_.columns[index];
    column.slot = slot;
    column.notation = find_notation(index);
    const bool row_names = heading_.has_row_names && index == 0;
    int64_t numbers = 0;
    int64_t words = 0;
    for (const Record& row : rows()) {
      if (!reading_.fits(row) || row.kinds[index] == CellKind::missing) continue;
      const std::string_view text = row.cells[index].text;
      if (row.kinds[index] == CellKind::number && !row_names &&
          (column.notation.empty() || split_notation(text).notation == column.notation)) {
        ++numbers;
      } else if (words++ == 0) {
        column.word = excerpt(text);
        column.word_line = row.line;
      }
    }
    // Prices in two currencies are text, and so are "true" and "maybe". A first word may be a header, though.
    const bool may_be_name = words == 1 && !layout_.has_header && column.word_line == rows()[0].line;
    const bool is_text = words > numbers || (words > 0 && !column.notation.empty() && !may_be_name);
    column.role = is_text ? Role::text : (numbers > 0 ? Role::numbers : Role::sparse);
    if (!options_.columns.empty()) column.role = Role::numbers;
    if (column.role != Role::numbers) column.notation.clear();
  }

  void find_mark() {
    // For each mark, the numbers that make sense only with it, and whether one of them has thousands.
    int64_t votes[2] = {};
    bool grouped[2] = {};
    bool has_point = false;
    for (const Record& row : rows()) {
      for (size_t k = 0; k < reading_.width && reading_.fits(row); ++k) {
        if (layout_.columns[k].role != Role::numbers || row.kinds[k] != CellKind::number) continue;
        const std::string text = split_notation(row.cells[k].text).plain;
        if (text.find_first_of(".,") == std::string::npos) continue;
        const bool with_comma = read_number(text, ',', true).has_value();
        has_point |= text.find('.') != std::string_view::npos;
        if (with_comma && read_number(text, '.', true)) continue;
        ++votes[with_comma ? 1 : 0];
        grouped[with_comma ? 1 : 0] |= text.find(with_comma ? '.' : ',') != std::string_view::npos;
      }
    }
    const bool comma = votes[1] > votes[0];
    const char delimiter = reading_.dialect.delimiter;
    layout_.mark = options_.decimal.value_or(comma ? ',' : '.');
    layout_.grouped = options_.decimal || grouped[comma ? 1 : 0];
    layout_.point_is_guessed = !options_.decimal && votes[0] + votes[1] == 0 && has_point && delimiter != ',';
    layout_.mark_is_known =
        options_.decimal || votes[0] + votes[1] > 0 || delimiter == ',' || (has_point && delimiter != ';');
  }

  bool has_cell(std::string_view text) const {
    return std::ranges::any_of(
        rows(), [&](const Record& row) { return std::ranges::count(row.cells, text, &Cell::text) > 0; });
  }

  // 98,99 is two markers, and -99,9 one. The table's mark tells, or else which of them it holds.
  bool is_list(const std::string& spelling) const {
    const size_t comma = spelling.find(',');
    if (comma == std::string::npos || has_cell(spelling)) return false;
    if (layout_.mark_is_known && !read_number(spelling, layout_.mark, layout_.grouped)) return true;
    const bool has_item = has_cell(std::string_view(spelling).substr(0, comma));
    if (has_item != layout_.mark_is_known) return has_item;
    throw FileError(join("--missing ", excerpt(spelling),
                         " could be one number or a list; write a number with a "
                         "point and no thousands, and give each of a list a --missing of its own"));
  }

  void find_missing_numbers() {
    for (const std::string& spelling : options_.missing) {
      if (kind_of_cell(spelling, {}) != CellKind::number || !is_list(spelling)) continue;
      std::erase(layout_.missing, spelling);
      for (const std::string_view item : split_list(spelling)) layout_.missing.emplace_back(item);
    }
    for (const std::string& spelling : layout_.missing) {
      auto number = read_number(spelling, layout_.mark, layout_.grouped);
      if (!number) number = read_number(spelling, other_mark(layout_.mark), false);
      if (number) layout_.missing_numbers.push_back(number->value);
    }
  }

  // Just after the header, or the rule under it: a comment before the first row may be a row itself.
  void find_start() {
    const char* start = reading_.body > 0 ? records()[reading_.body - 1].end : head_.begin();
    const char* first_row = rows().empty() ? head_.end() : rows()[0].first;
    for (const char* at = start; at < first_row; at = find_end(at, '\n') + 1) {
      if (kind_of_line(at, reading_.dialect) == LineKind::row) start = find_end(at, '\n') + 1;
    }
    layout_.first_byte = start - head_.begin();
    layout_.first_line = head_.first_line + std::count(head_.begin(), start, '\n');
    if (!rows().empty()) layout_.row_bytes = (rows().back().end - first_row) / std::ssize(rows());
  }

  const Head& head_;
  const TableOptions& options_;
  Layout layout_;
  Reading reading_;
  Heading heading_;
};

}  // namespace

std::string Layout::column_text(size_t index) const {
  const bool named = index < columns.size() && !columns[index].name.empty();
  return join("column ", index, named ? join(" (", excerpt(columns[index].name), ")") : "");
}

std::string too_long_a_row() {
  return join("column 0: the row is longer than ", detail::size_text(kMostRowBytes),
              ", which is the limit; if a quote in it is not closed, --no-quotes reads quotes as plain text");
}

Layout find_layout(const Head& head, const TableOptions& options, const ChooseColumns& choose,
                   const ChooseColumns& choose_keys) {
  return LayoutFinder(head, options).find(choose, choose_keys);
}

}  // namespace onefold::text
