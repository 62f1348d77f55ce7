#include "text/labels.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "text/number.hpp"

namespace onefold::text {

using std::size_t;

namespace {

bool is_year(double number) { return number >= 1500 && number <= 2200; }

// The patterns in a row's numbers.
class Series {
 public:
  explicit Series(const Record& row) : has_words_(row.words > 0) {
    for (size_t k = 0; k < row.cells.size(); ++k) {
      if (row.kinds[k] != CellKind::number) continue;
      auto number = read_number(row.cells[k].text, '.', false);
      if (!number) number = read_number(row.cells[k].text, ',', false);
      if (!number) continue;
      values_.push_back(number->value);
      wholes_ += number->kind == NumberKind::int64 ? 1 : 0;
    }
    const auto never = [&](auto order) {
      return std::ranges::adjacent_find(values_, order) == values_.end();
    };
    rises_ = never(std::greater_equal());
    is_ordered_ = rises_ || never(std::less_equal());
  }

  size_t size() const { return values_.size(); }
  bool is_whole() const { return wholes_ == size() && size() > 0; }
  bool has_only_fractions() const { return wholes_ == 0; }
  bool has_year() const { return wholes_ > 0 && std::ranges::any_of(values_, is_year); }
  bool has_only_years() const { return is_whole() && std::ranges::all_of(values_, is_year); }
  bool counts_from_zero() const { return rises_whole() && values_[0] == 0 && values_.back() + 1 == size(); }
  bool rises_whole() const { return is_whole() && rises_; }

  // Each is unlikely by chance in one row alone.
  bool is_ordered_years() const { return has_only_years() && is_ordered_ && size() >= (has_words_ ? 1 : 2); }
  bool is_steady_years() const { return has_only_years() && size() >= 3 && is_steady(); }
  bool is_steady_rise() const { return rises_whole() && size() >= (has_words_ ? 3 : 4) && is_steady(); }
  bool is_run_of_years() const {
    return has_only_years() && size() >= 2 && rises_ && values_.back() + 1 == values_[0] + size();
  }
  bool is_long_and_ordered() const { return is_ordered_ && size() >= 7; }

  // As wavelengths do above what was measured at them. Two numbers are often in order, so they must be far.
  bool is_ordered_above(const Series& row) const {
    if (!is_ordered_ || size() < 2) return false;
    const double limit = std::min(values_.front(), values_.back()) / (size() > 2 ? 2 : 100);
    return std::ranges::all_of(row.values_, [&](double value) { return std::abs(value) < limit; });
  }

 private:
  bool is_steady() const {
    const auto uneven = [&](double a, double b) { return b - a != values_[1] - values_[0]; };
    return is_ordered_ && std::ranges::adjacent_find(values_, uneven) == values_.end();
  }

  std::vector<double> values_;
  size_t wholes_ = 0;
  bool has_words_;
  bool rises_;
  bool is_ordered_;
};

// The upper of two rows of names repeats some, or leaves them empty where cells were merged.
bool tells_columns_apart(const Reading& reading, const Record& header) {
  std::set<std::string_view> seen = {""};
  for (size_t k = 0; k < std::min(reading.width, header.cells.size()); ++k) {
    const bool is_index = k == 0 && header.cells[0].text.empty();
    if (reading.is_numeric(k) && !is_index && !seen.insert(header.cells[k].text).second) return false;
  }
  return true;
}

// The first column has a word in each row, or counts them.
bool have_index(std::span<const Record* const> rows) {
  for (size_t k = 0; k < rows.size(); ++k) {
    if (rows[k]->kinds[0] != CellKind::word && rows[k]->cells[0].text != std::to_string(k)) return false;
  }
  return true;
}

bool starts_with_date(const Record* row) {
  const std::string_view text = row->cells[0].text;
  return row->kinds[0] == CellKind::word &&
         text.find_first_not_of("0123456789-/.:+ TZ") == std::string_view::npos;
}

}  // namespace

Labels are_labels(const Reading& reading, const Record& first, std::span<const Record* const> others) {
  const Series labels(first);
  std::vector<Series> rows;
  for (const Record* row : others) rows.emplace_back(*row);
  const auto stands_out = [&](bool (Series::*pattern)() const) {
    return (labels.*pattern)() && 2 * std::ranges::count_if(rows, pattern) < std::ssize(rows);
  };
  const bool is_pattern = stands_out(&Series::is_ordered_years) || stands_out(&Series::is_run_of_years) ||
                          stands_out(&Series::is_steady_rise);
  const auto is_labelled = [](const Record* row) { return row->kinds[0] != CellKind::missing; };
  const bool has_corner =
      first.cells[0].text.empty() && first.words == 0 && std::ranges::all_of(others, is_labelled);
  const bool are_years = labels.is_steady_years() && stands_out(&Series::has_only_years);

  if (reading.header) {
    const Record& header = reading.records[*reading.header];
    const bool lone_years =
        labels.has_only_years() && labels.size() >= 2 && std::ranges::none_of(rows, &Series::has_year);
    if (tells_columns_apart(reading, header)) return are_years || lone_years ? Labels::perhaps : Labels::no;
    if (are_years) return Labels::surely;
    // Under its rows of names, pandas writes one with the name of the index alone.
    const bool names_index = header.cells[0].text.empty() && others[0]->filled == 1;
    return lone_years || names_index || has_corner || is_pattern ? Labels::perhaps : Labels::no;
  }
  if (are_years) return Labels::surely;

  // pandas gives an index no name, and numbers the columns that have none.
  if (has_corner) {
    const bool numbered = labels.counts_from_zero();
    if (numbered && labels.size() > 1 && labels.size() + 1 == reading.width) return Labels::surely;
    if (have_index(others))
      return numbered || stands_out(&Series::is_ordered_years) ? Labels::surely : Labels::perhaps;
    if (numbered) return Labels::perhaps;
  }
  const bool names_dates = first.kinds[0] == CellKind::word && !starts_with_date(&first) &&
                           std::ranges::all_of(others, starts_with_date);
  const bool is_apart =
      ((labels.counts_from_zero() || (labels.rises_whole() && labels.size() >= 3)) &&
       std::ranges::all_of(rows, &Series::has_only_fractions)) ||
      std::ranges::all_of(rows, [&](const Series& row) { return labels.is_ordered_above(row); });
  return is_pattern || stands_out(&Series::is_long_and_ordered) || names_dates ||
                 (is_apart && std::ranges::any_of(rows, &Series::size))
             ? Labels::perhaps
             : Labels::no;
}

}  // namespace onefold::text
