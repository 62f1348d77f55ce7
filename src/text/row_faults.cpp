// Why a row is refused, and the lines that would be lost without a word.
#include <algorithm>

#include "base/text.hpp"
#include "text/rows.hpp"

namespace onefold::text {

using detail::join, std::size_t;

void RowParser::refuse(size_t column, const std::string& cause, bool is_word) {
  fault = {lines + newlines_, join(layout_.column_text(column), ": ", cause), is_word};
}

// Of the rows from `from_row` on, whose text starts at `first`. They come before any other fault.
void RowParser::check_weights(std::int64_t from_row, std::int64_t first_line, const char* first) {
  const double* weights = lanes_[*layout_.weights].values;
  for (std::int64_t row = from_row; weights != nullptr && row < rows; ++row) {
    if (!(weights[row] < 0)) continue;
    fault = {
        first_line + std::count(first, starts_[row], '\n'),
        join(layout_.column_text(*layout_.weights), ": the weight is negative, and a variance takes none")};
    return;
  }
}

void RowParser::refuse_word(std::string_view text, size_t column) {
  const std::string& notation = layout_.columns[column].notation;
  const std::string subject =
      join(excerpt(text), " is not a number", notation.empty() ? "" : " written with " + notation);
  // Counting an accountant's (3.5) or 3.5- as missing would leave out all the losses.
  const bool is_bracketed = text.starts_with('(') && text.ends_with(')');
  const std::string_view inside = text.substr(is_bracketed ? 1 : 0, text.size() - (is_bracketed ? 2 : 1));
  if ((is_bracketed || text.ends_with('-')) && read_number(split_notation(inside).plain, layout_.mark, true))
    return refuse(
        column,
        join(subject, "; save negative numbers with a minus sign in front, or choose other --columns"));
  refuse(column,
         join(subject, "; --missing ", excerpt(text),
              " counts it as missing, and --columns chooses other columns",
              column == 0 ? "; --skip-footer leaves out lines at the end" : ""),
         true);
}

// A wrong shape explains a wrong cell, so it comes first.
void RowParser::explain_failure(const char* row, bool is_all) {
  const Dialect& dialect = layout_.dialect;
  std::vector<Cell> cells = split_row(row, limit_, dialect, 2 * kMostColumns);
  if (cells.size() > lanes_.size() &&
      dialect.starts_trailing_comment(dialect.skip_blanks(cells[lanes_.size() - 1].end)))
    cells.resize(lanes_.size());
  newlines_ = 0;
  const bool has_escape =
      !dialect.backslashes && std::string_view(row, find_end(row, '\n')).find('\\') != std::string_view::npos;
  const std::string_view escapes = has_escape ? "; --backslashes reads \\ as an escape" : "";
  if (const Flaw flaw = cells.back().flaw; flaw != Flaw::none) {
    fault = std::nullopt;
    if (flaw == Flaw::open_quote && !is_all) return;
    for (size_t k = 0; k + 1 < cells.size(); ++k) newlines_ += cells[k].newlines;
    const bool open = flaw == Flaw::open_quote || cells.back().newlines > 0;
    return refuse(cells.size() - 1,
                  join(open ? "a quote is opened and not closed" : "text follows the closing quote", escapes,
                       "; --no-quotes reads quotes as plain text"));
  }
  const bool has_lines = std::ranges::any_of(cells, &Cell::newlines);
  if (has_lines && refuse_swallowed_rows(row, cells.back().end)) return;
  size_t count = cells.size();
  while (count > lanes_.size() && cells[count - 1].text.empty()) --count;
  const bool has_number = std::ranges::any_of(
      cells, [&](const Cell& cell) { return read_number(cell.text, layout_.mark, true).has_value(); });
  if (fault && (count == lanes_.size() || (count < lanes_.size() && layout_.short_rows))) {
    if (layout_.has_header && has_number) fault->may_be_header = false;
    return;
  }
  refuse(
      std::min(count, lanes_.size()),
      join("the row has ", count, count == 1 ? " cell" : " cells", ", and the table has ", lanes_.size(),
           lanes_.size() == 1 ? " column" : " columns", ", separated by ", delimiter_name(dialect.delimiter),
           "; check --delimiter", dialect.delimiter == ',' && count > lanes_.size() ? " and --decimal" : "",
           ", or leave lines out with --skip-rows or --skip-footer",
           count < lanes_.size() ? kShortRowsAdvice : escapes,
           has_lines ? "; --no-quotes reads quotes as plain text" : ""));
  if (fault) fault->may_start_table = count > 1 && !has_number;
}

// Whether it has a cell for each column, and numbers where they belong: at least one, after the first cell if
// that starts a comment.
bool RowParser::is_full_row(const char* line, const Dialect& dialect) const {
  const char* end = find_end(line, '\n');
  if (dialect.delimiter != kSpaces && std::count(line, end, dialect.delimiter) + 1 < std::ssize(lanes_))
    return false;
  const std::vector<Cell> cells = split_row(line, end + 1, dialect, lanes_.size() + 1);
  if (cells.size() < lanes_.size() || (cells.size() > lanes_.size() && !cells.back().text.empty()))
    return false;
  bool has_number = false;
  for (size_t k = kind_of_line(line, dialect) == LineKind::comment ? 1 : 0; k < lanes_.size(); ++k) {
    if (layout_.columns[k].role != Role::numbers || is_missing(cells[k].text, layout_.missing)) continue;
    if (!read_number(split_notation(cells[k].text).plain, layout_.mark, true)) return false;
    has_number = true;
  }
  return has_number;
}

// Two stray quotes, such as ditto marks, make one cell of all the rows between them. The lines that hold them
// are then full rows, which those of a real cell are not.
bool RowParser::refuse_swallowed_rows(const char* row, const char* end) {
  Dialect plain = layout_.dialect;
  plain.quotes = false;
  const char* last = row + std::string_view(row, end).rfind('\n') + 1;
  if (layout_.quotes_are_given || !is_full_row(last, plain) || !is_full_row(row, plain)) return false;
  newlines_ = 0;
  const std::vector<Cell> cells = split_row(row, limit_, layout_.dialect, lanes_.size());
  refuse(std::ranges::find_if(cells, &Cell::newlines) - cells.begin(),
         "quotes join lines that could be rows; --no-quotes reads them as rows, and --quotes as one cell");
  return true;
}

// "#ff0000,3" and "# of visits,3" may be rows whose first cell is text, and "####,3" one whose first number
// was too wide to show. Among numbers, "#12,3" is a row that was commented out.
void RowParser::check_comment(const char* at) {
  const Dialect& dialect = layout_.dialect;
  const bool is_spaced = dialect.is_blank(dialect.skip_blanks(at)[1]);
  if (layout_.comment_is_given || (is_spaced && dialect.delimiter == kSpaces) || !is_full_row(at, dialect))
    return;
  const std::string_view label = take_cell(at, limit_, dialect).text;
  const bool among_numbers = lanes_[0].values != nullptr;
  const size_t start = std::min(label.find_first_not_of(" \t", 1), label.size());
  newlines_ = 0;
  if (among_numbers && read_number(label.substr(start), layout_.mark, true)) {
    ++commented_rows;
  } else if (!among_numbers || !is_spaced) {
    refuse(0, join(excerpt(label), " could start a comment or a row; give --comment '#' or --comment none"));
  }
}

}  // namespace onefold::text
