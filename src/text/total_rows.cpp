#include "text/total_rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

namespace onefold::text {

using std::int64_t, std::size_t;

namespace {

// The odds against chance that make a row a total. Two numbers are often followed by their sum for a reason,
// as costs and profit are by income, so they need more.
constexpr double kLeastOdds = 400;
constexpr double kLeastOddsOfTwo = 1e5;

// A row without a label where another has one, or a first row that is called a total.
constexpr double kOddsOfLabel = 100;

// A column that does not add up may hold rates or years, but others must then make up for it.
constexpr double kOddsOfMismatch = 1e-4;

// The sums cannot show a row of means, nor the total of a few small numbers.
bool is_total_label(std::string_view text) {
  constexpr std::string_view kLabels[] = {"total", "totals",  "grand total", "all",   "sum",
                                          "mean",  "average", "summe",       "gesamt"};
  return std::ranges::count(kLabels, lower_case(text.substr(0, text.find_last_not_of(':') + 1))) > 0;
}

EndRow::Number number_in(std::string_view cell, const Layout& layout) {
  const std::string text = split_notation(cell).plain;
  const char mark = read_number(text, layout.mark, true) ? layout.mark : other_mark(layout.mark);
  const std::optional<CellNumber> number = read_number(text, mark, true);
  if (!number || is_missing(cell, layout.missing) ||
      std::ranges::count(layout.missing_numbers, number->value) > 0)
    return {NAN, NAN, NAN};
  const size_t end = std::min(text.find_first_of("eEdD"), text.size());
  const std::string_view digits = std::string_view(text).substr(0, end);
  double power = end < text.size() ? std::strtod(&text[end + 1], nullptr) : 0;
  if (const size_t point = digits.find(mark); point != std::string_view::npos)
    power -= static_cast<double>(end - point - 1);
  const auto zeros = std::ranges::count(digits.substr(digits.find_last_of("123456789") + 1), '0');
  return {number->value, std::pow(10, power),
          number->value == 0 ? HUGE_VAL : std::pow(10, power + static_cast<double>(zeros))};
}

// The odds against a column's end being the sum of its other numbers by chance; 1 if the column shows
// nothing. fmin() passes over an `opposite` end that has no number.
double odds_of_total(const EndRow::Number& end, const EndRow::Number& opposite, const TableEnds::Sums& sums,
                     bool is_last) {
  const double total = end.value;
  const double count = sums.count - 1;
  const double others = sums.values - total;
  const double other_squares = sums.squares - (total * total);
  const double noise = 1e-13 * std::sqrt(sums.count * sums.squares);  // of a sum that was made in float64
  const double error = std::abs(others - total);

  // 1, 2, 3 and 1, 2, 4, 8 go on from end to end by a rule of their own, and so do an index and a constant.
  const bool steps_evenly = std::abs(sums.values - (sums.count * (total + opposite.value) / 2)) <= noise;
  const bool doubles = total == opposite.value * std::exp2(count) && others == total - opposite.value;
  if (std::isnan(total) || count < 2 || steps_evenly || doubles) return 1;

  // Each printed number is off by up to half its last place. Many such errors mostly cancel.
  const double rounding =
      std::fmin(end.last_place, opposite.last_place) * std::min(count, 3 * std::sqrt(count));
  if (!(error <= noise + ((end.last_place + rounding) / 2))) return kOddsOfMismatch;
  const bool repeats_one = std::abs(other_squares - (total * total)) <= 1e-9 * other_squares;
  if (repeats_one || !(100 * error < std::abs(total))) return 1;

  // One factor for landing so close to the sum, and one for being so much larger than the other rows. A
  // ranking starts with such a row, so there it shows nothing.
  const double closeness = std::abs(total) / (std::fmin(end.step, opposite.step) + noise + (2 * error));
  return closeness * (is_last ? std::max(count * total * total / other_squares, 1.0) : 1);
}

bool is_sum(const EndRow& end, const EndRow& opposite, const std::vector<TableEnds::Sums>& sums) {
  const bool stands_out = end.label == EndRow::Label::total ||
                          (end.label == EndRow::Label::none && opposite.label == EndRow::Label::word);
  double log_odds = stands_out ? std::log(kOddsOfLabel) : 0;
  double summed = 0;
  std::set<double> totals;  // a copy of a column is no more evidence
  for (size_t k = 0; k < sums.size(); ++k) {
    const double odds =
        odds_of_total(end.numbers[k], opposite.numbers[k], sums[k], end.offset > opposite.offset);
    if (odds > 1 && !totals.insert(end.numbers[k].value).second) continue;
    log_odds += std::log(odds);
    summed += odds > 1 ? sums[k].count - 1 : 0;
  }
  return log_odds >= std::log(summed > 2 || stands_out ? kLeastOdds : kLeastOddsOfTwo);
}

template <class Items>
void put_items(detail::ByteWriter& out, const Items& items) {
  out.put(items.size());
  out.put_text({reinterpret_cast<const char*>(items.data()), items.size() * sizeof items[0]});
}

template <class Items>
void take_items(detail::ByteReader& in, Items& items) {
  items.resize(in.take<size_t>());
  const size_t bytes = items.size() * sizeof items[0];
  in.take_text(bytes).copy(reinterpret_cast<char*>(items.data()), bytes);
}

}  // namespace

EndRow::EndRow(const RowText& row, const Layout& layout)
    : line(row.line),
      lines(std::ranges::count(row.text, '\n')),
      offset(row.offset),
      bytes(std::ssize(row.text)),
      excerpt(text::excerpt(std::string_view(row.text).substr(0, row.text.find_first_of("\r\n")))) {
  const std::string padded = row.text + std::string(kPadding, '\0');
  std::vector<Cell> cells =
      split_row(padded.data(), padded.data() + bytes, layout.dialect, layout.columns.size());
  const auto filled = std::ranges::find_if_not(cells, &std::string_view::empty, &Cell::text);
  if (filled != cells.end() && is_total_label(filled->text)) {
    label = Label::total;
  } else if (std::isnan(number_in(cells[0].text, layout).value)) {
    label = cells[0].text.empty() ? Label::none : Label::word;
  }
  cells.resize(layout.columns.size());
  numbers.resize(std::ranges::max_element(layout.columns, {}, &Column::slot)->slot + 1);
  for (size_t k = 0; k < cells.size(); ++k) {
    if (layout.columns[k].slot >= 0) numbers[layout.columns[k].slot] = number_in(cells[k].text, layout);
  }
}

void TableEnds::append(TableEnds later) {
  last = std::move(later.last);
  for (size_t k = 0; k < sums.size(); ++k) {
    sums[k].count += later.sums[k].count;
    sums[k].values += later.sums[k].values;
    sums[k].squares += later.sums[k].squares;
  }
}

const EndRow* TableEnds::find_total() const {
  if ((last.label == EndRow::Label::total && first.offset != last.offset) || is_sum(last, first, sums))
    return &last;
  return is_sum(first, last, sums) ? &first : nullptr;
}

void TableEnds::put(detail::ByteWriter& out) const {
  for (const EndRow* row : {&first, &last}) {
    for (const int64_t field :
         {row->line, row->lines, row->offset, row->bytes, static_cast<int64_t>(row->label)})
      out.put(field);
    put_items(out, row->excerpt);
    put_items(out, row->numbers);
  }
  put_items(out, sums);
}

TableEnds TableEnds::take(detail::ByteReader& in) {
  TableEnds ends;
  for (EndRow* row : {&ends.first, &ends.last}) {
    for (int64_t* field : {&row->line, &row->lines, &row->offset, &row->bytes}) *field = in.take<int64_t>();
    row->label = static_cast<EndRow::Label>(in.take<int64_t>());
    take_items(in, row->excerpt);
    take_items(in, row->numbers);
  }
  take_items(in, ends.sums);
  return ends;
}

}  // namespace onefold::text
