#include "tables/text/layout.hpp"

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "tables/text/number.hpp"
#include "tables/text/reading.hpp"

namespace onefold::text {

using detail::join, std::int64_t, std::size_t;

namespace {

bool is_unit(std::string_view text) {
  constexpr std::string_view kUnits =
      " - 1 s ms us ns sec min h hr d day days yr year years m km cm mm um nm g kg mg t l ml v mv kv a ma w "
      "kw mw"
      " kwh j kj n kn nm pa hpa kpa mpa bar mbar psi hz khz mhz k c f degc degf deg degrees rad rpm db ppm "
      "ppb"
      " mol ohm ev kev mev gev lb ft in usd eur utc count counts seconds meters metres volt volts percent ";
  // An accountant's negative number.
  if (text.starts_with('(') && text != "(1)" &&
      text.find_first_not_of("0123456789.,() ") == std::string_view::npos &&
      text.find_first_of("0123456789") != std::string_view::npos)
    return false;
  if (text.empty() || (text.starts_with('(') && text.ends_with(')')) ||
      (text.starts_with('[') && text.ends_with(']'))) {
    return true;
  }
  if (text[0] >= '0' && text[0] <= '9' && text != "1" && !text.starts_with("1/")) return false;
  // The degree and micro signs end in the same byte in UTF-8 and Latin-1.
  return (text.size() <= 12 && text[0] != '#' &&
          text.find_first_of("/%^\xb0\xb5") != std::string_view::npos) ||
         kUnits.find(join(" ", lower_case(text), " ")) != std::string_view::npos;
}

bool is_year(int64_t number) { return number >= 1500 && number <= 2200; }

// The row's numbers, if they are all whole and rise. Years may fall instead.
std::vector<int64_t> rising_integers(const Record& row) {
  std::vector<int64_t> values;
  for (size_t k = 0; k < row.cells.size(); ++k) {
    if (row.kinds[k] != CellKind::number) continue;
    const auto number = read_number(row.cells[k].text, '.', false);
    if (!number || number->kind != NumberKind::int64 || number->bits > INT32_MAX) return {};
    values.push_back(static_cast<int64_t>(number->bits));
  }
  if (!values.empty() && values.front() > values.back() && is_year(values.front()))
    std::ranges::reverse(values);
  return std::ranges::adjacent_find(values, std::greater_equal()) == values.end() ? values
                                                                                  : std::vector<int64_t>{};
}

bool counts_from_zero(const std::vector<int64_t>& values) {
  return !values.empty() && values.back() + 1 == std::ssize(values);
}

// Years, or evenly spaced labels such as wavelengths.
bool is_series(const Record& row) {
  const std::vector<int64_t> values = rising_integers(row);
  if (values.size() >= (row.words > 0 ? 1 : 2) && is_year(values.front()) && is_year(values.back()))
    return true;
  const auto uneven = [&](int64_t a, int64_t b) { return b - a != values[1] - values[0]; };
  return values.size() >= 4 && std::ranges::adjacent_find(values, uneven) == values.end();
}

bool has_only_fractions(const Record& row) {
  for (size_t k = 0; k < row.cells.size(); ++k) {
    if (row.kinds[k] == CellKind::number && row.cells[k].text.find_first_of(".,e") == std::string_view::npos)
      return false;
  }
  return true;
}

class LayoutFinder {
 public:
  LayoutFinder(const Head& head, const TableOptions& options)
      : head_(head), options_(options), reading_(best_reading(head, options, layout_.notes)) {
    layout_.dialect = reading_.dialect;
    layout_.comment_is_given = options.comment.has_value();
    layout_.missing = options.missing;
  }

  Layout find(const ChooseColumns& choose) {
    if (records().empty()) {
      throw FileError(join("it has no rows, only empty lines and comments",
                           options_.skip_rows > 0 ? " after those that --skip-rows leaves out"
                                                  : "; --comment none reads lines that start with #"));
    }
    if (reading_.width > kMostColumns) {
      throw FileError(join("line ", records()[0].line, ": the limit is ", kMostColumns,
                           " columns; save so wide a table as a .npy file"));
    }
    if (!reading_.header && !options_.header) look_for_odd_header();
    if (reading_.header && names_.empty()) take_names(records()[*reading_.header].cells);
    note_title();
    skip_units();
    layout_.has_header = !names_.empty();
    names_.resize(reading_.width);
    for (const std::string& name : names_) layout_.columns.push_back({name});
    int slot = 0;
    for (const int index : choose(names_)) find_role(index, slot++);
    find_mark();
    find_start();
    return std::move(layout_);
  }

 private:
  const std::vector<Record>& records() const { return reading_.records; }
  std::span<const Record> rows() const { return std::span(records()).subspan(reading_.body); }

  void take_names(std::span<const Cell> cells) {
    for (const Cell& cell : cells) names_.push_back(name_in(cell));
  }

  void look_for_odd_header() {
    const Record& first = rows()[0];
    if (reading_.body > 0 && reading_.fits(first) && take_header_of_other_width(records()[reading_.body - 1]))
      return;
    if (first.comment != nullptr && take_commented_header(first)) return;
    if (rows().size() < 2 || !reading_.fits(first)) return;

    const std::vector<int64_t> labels = rising_integers(first);
    const auto others = rows().subspan(1);
    if (counts_from_zero(labels) && labels.size() + 1 == reading_.width && first.cells[0].text.empty() &&
        others[0].kinds[0] != CellKind::missing && labels.size() > 1) {
      reading_.header = reading_.body++;  // pandas: an index, and columns without names
      return;
    }
    const bool numbered = counts_from_zero(labels) && std::ranges::all_of(others, has_only_fractions);
    if ((numbered && labels.size() > 1) || (is_series(first) && std::ranges::none_of(others, is_series))) {
      throw FileError(join("line ", first.line, ", column 0: ", excerpt(first.text()),
                           " could be the columns' names or the first row; give --header or --no-header",
                           reading_.body > 0 ? join(", with --skip-rows ", first.line - 1) : ""));
    }
    if (numbered) {
      layout_.notes.push_back(join("line ", first.line, ", ", excerpt(first.text()),
                                   ", is read as a row; --header makes it the header"));
    }
  }

  bool take_header_of_other_width(const Record& above) {
    if (above.cells.size() + 1 == reading_.width && std::ranges::all_of(above.cells, &Cell::quoted) &&
        rows()[0].cells[0].quoted && (above.words > 1 || !rows()[0].cells[1].quoted)) {
      // R gives the column of row names no name.
      reading_.header = reading_.body - 1;
      has_row_names_ = true;
      names_.emplace_back();
      take_names(above.cells);
      return true;
    }
    if (above.words < 2 || reading_.dialect.delimiter == kSpaces) return false;
    throw FileError(join("line ", rows()[0].line, ", column ", std::min(above.filled, reading_.width),
                         ": the row has ", reading_.width, reading_.width == 1 ? " cell" : " cells",
                         ", and the header on line ", above.line, " has ", above.filled,
                         "; check --delimiter and --decimal, or leave that line out with --skip-rows ",
                         above.line));
  }

  // NumPy and gnuplot write "# x y".
  bool take_commented_header(const Record& first) {
    const char* mark = reading_.dialect.skip_blanks(first.comment);
    std::vector<Cell> cells = split_row(mark + 1, first.first, reading_.dialect, reading_.width + 1);
    if (cells[0].text.empty()) cells[0].text = {mark, 1};
    const auto is_name = [&](const Cell& cell) {
      return cell.flaw == Flaw::none && kind_of_cell(cell.text, options_) == CellKind::word;
    };
    if (cells.size() != reading_.width || !std::ranges::all_of(cells, is_name)) return false;
    if (cells.size() == 1 && (cells[0].text.find(' ') != std::string_view::npos || cells[0].text == "#"))
      return false;
    take_names(cells);
    layout_.notes.push_back(join("the columns' names come from the comment on line ", first.line - 1));
    return true;
  }

  void note_title() {
    const auto title = std::span(records()).first(reading_.header.value_or(reading_.body));
    if (title.empty()) return;
    for (const Record& line : title) {
      if (line.numbers == 0 || line.words > 0) continue;
      const int64_t header = records()[title.size()].line;
      throw FileError(join("line ", line.line, ", column 0: ", excerpt(line.text()),
                           " holds only numbers, yet line ", header, " looks like the header; --skip-rows ",
                           header - 1, " starts there"));
    }
    layout_.notes.push_back(
        title.size() == 1
            ? join("line ", title[0].line, ", ", excerpt(title[0].text()), ", is left out as a title")
            : join("lines ", title[0].line, " to ", title.back().line, " are left out as a title"));
  }

  void skip_units() {
    if (!reading_.header || rows().size() < 2) return;
    const Record& units = rows()[0];
    const auto is_dash = [](const Cell& cell) { return cell.text.empty() || cell.text == "-"; };
    if (units.numbers > 0 || units.words == 0 || rows()[1].numbers == 0 ||
        std::ranges::all_of(units.cells, is_dash) ||
        !std::ranges::all_of(units.cells, is_unit, &Cell::text)) {
      return;
    }
    // Words only above other words are a row whose numbers are missing.
    bool above_number = false;
    for (size_t k = 0; k < std::min(units.kinds.size(), rows()[1].kinds.size()); ++k)
      above_number |= units.kinds[k] == CellKind::word && rows()[1].kinds[k] == CellKind::number;
    if (!above_number) return;
    layout_.notes.push_back(join("line ", units.line, ", ", excerpt(units.text()), ", is left out as units"));
    ++reading_.body;
  }

  void find_role(size_t index, int slot) {
    Column& column = layout_.columns[index];
    column.slot = slot;
    const bool row_names = has_row_names_ && index == 0;
    int64_t numbers = 0;
    int64_t words = 0;
    for (const Record& row : rows()) {
      if (!reading_.fits(row) || row.kinds[index] == CellKind::missing) continue;
      if (row.kinds[index] == CellKind::number && !row_names) {
        ++numbers;
      } else if (words++ == 0) {
        column.word = excerpt(row.cells[index].text);
        column.word_line = row.line;
      }
    }
    column.role = words > numbers ? Role::text : (numbers > 0 ? Role::numbers : Role::sparse);
    if (!options_.columns.empty()) column.role = Role::numbers;
  }

  void find_mark() {
    // For each mark, the numbers that make sense only with it, and whether one of them has thousands.
    int64_t votes[2] = {};
    bool grouped[2] = {};
    bool has_point = false;
    for (const Record& row : rows()) {
      for (size_t k = 0; k < reading_.width && reading_.fits(row); ++k) {
        const std::string_view text = row.cells[k].text;
        if (layout_.columns[k].role != Role::numbers || row.kinds[k] != CellKind::number ||
            text.find_first_of(".,") == std::string_view::npos) {
          continue;
        }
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
    for (const std::string& spelling : options_.missing) {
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
  std::vector<std::string> names_;
  bool has_row_names_ = false;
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

Layout find_layout(const Head& head, const TableOptions& options, const ChooseColumns& choose) {
  return LayoutFinder(head, options).find(choose);
}

}  // namespace onefold::text
