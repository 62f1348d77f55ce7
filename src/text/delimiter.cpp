#include "text/delimiter.hpp"

#include <algorithm>
#include <span>
#include <tuple>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "text/number.hpp"

namespace onefold::text {

using detail::join, std::size_t;

namespace {

bool has(std::string_view text, char letter) { return text.find(letter) != std::string_view::npos; }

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

bool has_rows_from(const Reading& reading, std::int64_t line) {
  return std::ranges::any_of(reading.records, [&](const Record& record) {
    return record.line >= line && record.numbers > 0 && reading.fits(record);
  });
}

// Lines such as "Note 1 of 20" above another reading's header are its title, however many they are.
bool is_title_of(const Reading& reading, const Reading& table) {
  return table.header && table.regular && !reading.header && !reading.only_numbers &&
         !has_rows_from(reading, table.records[*table.header].line);
}

// Prose above one column can look like a table with spaces, and the short rows of a ragged table like a
// column.
bool is_likelier(const Reading& single, const Reading& table) {
  if (single.support < table.support + (table.regular || single.support < 3 ? 1 : 0)) return false;
  if (!table.header) return true;
  if (single.dialect.delimiter == kNone && table.dialect.delimiter == ',') return false;
  return !has_rows_from(table, single.records[single.header.value_or(0)].line);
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
    if (best && is_title_of(reading, *best)) continue;
    if (!best || reading.support > 2 * best->support ||
        (2 * reading.support >= best->support && merit(reading) > merit(*best))) {
      best = std::move(reading);
    }
  }
  // One column is cut at commas, so that a comma further down is refused and not guessed at.
  Reading single(head, options, options.decimal == ',' ? kNone : ',', 1, 1);
  if (has(head.text, single.dialect.comment)) {
    Reading commented(head, options, kSpaces, 1, 1);
    if (commented.support > single.support && commented.has_trailing_comments) single = std::move(commented);
  }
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

Reading best_reading(const Head& head, const TableOptions& options, std::vector<std::string>& notes) {
  if (options.delimiter) return {head, options, *options.delimiter, 1, SIZE_MAX};
  Reading reading = likeliest_reading(head, options);
  settle_single_column(head, options, reading, notes);
  settle_spaces(head, options, reading);
  return reading;
}

}  // namespace onefold::text
