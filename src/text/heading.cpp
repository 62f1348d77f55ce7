#include "text/heading.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "text/labels.hpp"
#include "text/letters.hpp"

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

// The first line of a table among those of a title: names, and two or more rows of their length that hold
// numbers. A list of keys and values seldom has words only in its first line.
const Record* find_table(std::span<const Record> title) {
  for (size_t first = 0, end = 0; first < title.size(); first = end) {
    const Record& names = title[first];
    for (++end; end < title.size() && !title[end].after_gap && title[end].filled == names.filled;) ++end;
    const auto rows = title.subspan(first + 1, end - first - 1);
    if (names.filled > 1 && names.numbers == 0 && rows.size() >= 2 &&
        std::ranges::all_of(rows, &Record::numbers))
      return &names;
  }
  return nullptr;
}

class HeadingFinder {
 public:
  HeadingFinder(Reading& reading, const TableOptions& options, std::vector<std::string>& notes)
      : reading_(reading), options_(options), notes_(notes) {}

  Heading find() {
    if (!options_.header) look_for_odd_header();
    if (reading_.header && found_.names.empty()) take_names(records()[*reading_.header].cells);
    note_title();
    skip_units();
    return std::move(found_);
  }

 private:
  const std::vector<Record>& records() const { return reading_.records; }
  std::span<const Record> rows() const { return std::span(records()).subspan(reading_.body); }

  void take_names(std::span<const Cell> cells) {
    for (const Cell& cell : cells) found_.names.push_back(name_in(cell, reading_.dialect));
  }

  void look_for_odd_header() {
    // A spreadsheet pads a title's keys and values to the table's width, so that they fit.
    std::vector<const Record*> full;
    for (const Record& row : rows()) {
      const bool may_be_title =
          reading_.count(row, CellKind::number) == 0 || (row.filled <= 2 && reading_.width > 3);
      if (reading_.fits(row) && !(full.empty() && may_be_title)) full.push_back(&row);
    }
    const Labels labels =
        full.size() < 2 ? Labels::no : are_labels(reading_, *full[0], std::span(full).subspan(1));
    if (labels == Labels::surely) {
      reading_.header = full[0] - records().data();
      reading_.body = *reading_.header + 1;
    } else if ((reading_.header || !take_header_from_above()) && labels == Labels::perhaps) {
      refuse_labels(*full[0]);
    }
  }

  [[noreturn]] void refuse_labels(const Record& row) const {
    const std::string subject = join("line ", row.line, ", column 0: ", excerpt(row.text()));
    if (reading_.header) {
      throw FileError(join(subject, " could be more names or the first row; --header --skip-rows ",
                           row.line - 1, " takes the names from it, and --header --skip-rows ",
                           records()[*reading_.header].line - 1, " reads it as a row"));
    }
    throw FileError(join(subject,
                         " could be the columns' names or the first row; give --header or --no-header",
                         &row > records().data() ? join(", with --skip-rows ", row.line - 1) : ""));
  }

  bool take_header_from_above() {
    const Record& first = rows()[0];
    if (reading_.body > 0 && reading_.fits(first) && take_header_of_other_width(records()[reading_.body - 1]))
      return true;
    return first.comment != nullptr && take_commented_header(first);
  }

  // R quotes each row's name, which no other row has, and no number.
  bool have_row_names() const {
    std::set<std::string_view> names;
    for (const Record& row : rows()) {
      if (!reading_.fits(row)) continue;
      if (!row.cells[0].quoted || !names.insert(row.cells[0].text).second) return false;
    }
    return !std::ranges::all_of(rows()[0].cells,
                                [](const Cell& cell) { return cell.quoted || cell.text.empty(); });
  }

  bool take_header_of_other_width(const Record& above) {
    if (above.cells.size() + 1 == reading_.width && std::ranges::all_of(above.cells, &Cell::quoted) &&
        have_row_names()) {
      reading_.header = reading_.body - 1;
      found_.has_row_names = true;
      found_.names.emplace_back();
      take_names(above.cells);
      notes_.emplace_back(
          "the header is one name short, so column 0 is taken for the rows' names, as R writes them");
      return true;
    }
    if (above.words < 2 || reading_.dialect.delimiter == kSpaces) return false;
    throw FileError(join("line ", rows()[0].line, ", column ", std::min(above.filled, reading_.width),
                         ": the row has ", reading_.width, reading_.width == 1 ? " cell" : " cells",
                         ", and the header on line ", above.line, " has ", above.filled,
                         "; check --delimiter and --decimal, or leave that line out with --skip-rows ",
                         above.line, above.filled > reading_.width ? kShortRowsAdvice : ""));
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
    notes_.push_back(join("the columns' names come from the comment on line ", first.line - 1));
    return true;
  }

  void note_title() {
    const auto title = std::span(records()).first(reading_.header.value_or(reading_.body));
    if (title.empty()) return;
    const auto refuse = [&](const Record& line, std::string_view cause) {
      const int64_t header = records()[title.size()].line;
      throw FileError(join("line ", line.line, ", column 0: ", excerpt(line.text()), cause, ", yet line ",
                           header, " looks like the header; --skip-rows ", header - 1, " starts there"));
    };
    for (const Record& line : title) {
      if (line.numbers > 0 && line.words == 0) refuse(line, " holds only numbers");
    }
    if (const Record* names = find_table(title)) refuse(*names, " seems to start a table");
    notes_.push_back(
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
    notes_.push_back(join("line ", units.line, ", ", excerpt(units.text()), ", is left out as units"));
    ++reading_.body;
  }

  Reading& reading_;
  const TableOptions& options_;
  std::vector<std::string>& notes_;
  Heading found_;
};

}  // namespace

Heading find_heading(Reading& reading, const TableOptions& options, std::vector<std::string>& notes) {
  return HeadingFinder(reading, options, notes).find();
}

}  // namespace onefold::text
