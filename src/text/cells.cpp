#include "text/cells.hpp"

#include <algorithm>

#include "text/number.hpp"

namespace onefold::text {
namespace {

std::string_view trimmed(const char* first, const char* end, const Dialect& dialect) {
  while (first < end && (dialect.is_blank(*first) || *first == '\n')) ++first;
  while (first < end && (dialect.is_blank(end[-1]) || end[-1] == '\n')) --end;
  return {first, end};
}

// The first `sign` or newline that no backslash escapes.
const char* find_plain(const char* at, char sign, const Dialect& dialect) {
  if (!dialect.backslashes) return find_end(at, sign);
  while (*at != sign && *at != '\n') at += dialect.is_escape(at) ? 2 : 1;
  return at;
}

// `at` is just after a cell of a table with spaces.
const char* before_next_cell(const char* at, const Dialect& dialect) {
  at = dialect.skip_blanks(at);
  return *at == '\n' ? at : at - 1;
}

Cell take_quoted(const char* first, const char* limit, const Dialect& dialect) {
  Cell cell{.text = {}, .end = limit - 1, .quoted = true};
  const char* quote = first;
  while (true) {
    quote = find_plain(quote, '"', dialect);
    if (*quote == '"' && quote[1] != '"') break;
    cell.newlines += *quote == '\n' ? 1 : 0;
    quote += *quote == '"' ? 2 : 1;
    if (quote == limit) {
      cell.flaw = Flaw::open_quote;
      return cell;
    }
  }
  cell.text = trimmed(first, quote, dialect);
  cell.end = dialect.skip_blanks(quote + 1);
  if (*cell.end == '\n' || *cell.end == dialect.delimiter) return cell;
  if (dialect.delimiter == kSpaces && cell.end > quote + 1) {
    --cell.end;
  } else {
    cell.flaw = Flaw::after_quote;
  }
  return cell;
}

// #N/A, #DIV/0! and #NAME?, in any language.
bool is_spreadsheet_error(std::string_view cell) {
  if (cell.size() < 3 || cell.size() > 16 || cell[0] != '#') return false;
  const auto is_prose = [](char letter) { return letter == ' ' || (letter >= 'a' && letter <= 'z'); };
  if (cell.back() == '!' || cell.back() == '?') return std::ranges::none_of(cell, is_prose);
  const std::string lowered = lower_case(cell);
  return lowered == "#na" || lowered == "#nv" || (lowered.size() == 4 && lowered.starts_with("#n/"));
}

}  // namespace

Cell take_cell(const char* at, const char* limit, const Dialect& dialect) {
  at = dialect.skip_blanks(at);
  if (*at == '"' && dialect.quotes) return take_quoted(at + 1, limit, dialect);
  if (dialect.delimiter != kSpaces) {
    const char* end = find_plain(at, dialect.delimiter, dialect);
    return {trimmed(at, end, dialect), end};
  }
  const char* end = at;
  while (*end != '\n' && !dialect.is_blank(*end)) end += dialect.is_escape(end) ? 2 : 1;
  return {{at, end}, before_next_cell(end, dialect)};
}

std::vector<Cell> split_row(const char* at, const char* limit, const Dialect& dialect, std::size_t most) {
  std::vector<Cell> cells;
  while (true) {
    const Cell& cell = cells.emplace_back(take_cell(at, limit, dialect));
    if (cell.flaw != Flaw::none || *cell.end == '\n' || cells.size() == most) return cells;
    at = cell.end + 1;
  }
}

std::string name_in(const Cell& cell, const Dialect& dialect) {
  std::string name;
  for (std::size_t k = 0; k < cell.text.size(); ++k) {
    const bool is_pair = (cell.quoted && cell.text[k] == '"') || dialect.is_escape(&cell.text[k]);
    if (is_pair && k + 1 < cell.text.size()) ++k;
    name += cell.text[k];
  }
  return name;
}

LineKind kind_of_line(const char* at, const Dialect& dialect) {
  at = dialect.skip_blanks(at);
  if (*at == '\n') return LineKind::blank;
  if (*at == dialect.comment) {
    const bool is_cell = is_spreadsheet_error(trimmed(at, find_end(at, dialect.delimiter), dialect));
    return is_cell ? LineKind::row : LineKind::comment;
  }
  while (*at != '\n' && (*at == dialect.delimiter || dialect.is_blank(*at))) ++at;
  return *at == '\n' ? LineKind::delimiters : LineKind::row;
}

std::string delimiter_name(char delimiter) {
  switch (delimiter) {
    case ',': return "commas";
    case ';': return "semicolons";
    case '\t': return "tabs";
    case kSpaces: return "spaces";
    default: return excerpt({&delimiter, 1});
  }
}

}  // namespace onefold::text
