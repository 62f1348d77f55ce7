#include "text/rows.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "cpu/isa.hpp"
#include "text/short_number.hpp"

namespace onefold::text {

using detail::join, std::int64_t, std::size_t, std::uint64_t;

namespace {

constexpr double kExactBelow = 0x1p53;

bool is_read(const Column& column) { return column.role == Role::numbers || column.role == Role::sparse; }

CellNumber number_of(const QuickNumber& quick) {
  return {quick.value, quick.whole ? NumberKind::int64 : NumberKind::decimal,
          quick.value < 0 ? -quick.magnitude : quick.magnitude};
}

}  // namespace

RowParser::RowParser(const Layout& layout, int64_t most_bytes)
    : layout_(layout),
      is_plain_(layout.missing_numbers.empty() &&
                std::ranges::all_of(layout.columns, &std::string::empty, &Column::notation)),
      lanes_(layout.columns.size()),
      long_integers_(layout.columns.size()) {
  // An odd number of cache lines keeps the columns in different sets.
  int64_t pitch = (most_bytes / layout.least_row_bytes()) + 2;
  if (pitch > 64) pitch = (((pitch + 7) / 8) | 1) * 8;
  values_ = std::make_unique_for_overwrite<double[]>(pitch * std::ranges::count_if(layout.columns, is_read));
  starts_ = std::make_unique_for_overwrite<const char*[]>(pitch);
  int64_t used = 0;
  for (size_t k = 0; k < lanes_.size(); ++k) {
    if (is_read(layout.columns[k])) lanes_[k].values = values_.get() + (pitch * used++);
  }
  key_cells_ = std::make_unique_for_overwrite<const char*[]>(pitch * layout.keys.size());
  for (size_t k = 0; k < layout.keys.size(); ++k)
    lanes_[layout.keys[k]].cells = key_cells_.get() + (pitch * k);
}

void RowParser::clear() {
  rows = lines = delimiter_rows = commented_rows = 0;
  fault = std::nullopt;
  first_row = last_row = std::nullopt;
  words.clear();
  for (Lane& lane : lanes_) lane = {lane.values, lane.cells};
  keys.clear();
  for (std::vector<LongInteger>& listed : long_integers_) listed.clear();
}

template <bool kAvx2>
ONEFOLD_INLINE const char* RowParser::parse_rows(const char* at, const char* stop, bool is_all) {
  while (at < stop) {
    // One test for "-./0123456789", since a sign is unpredictable.
    if (static_cast<unsigned char>(*at - '-') > '9' - '-' || *at == '/') {
      if (const LineKind kind = kind_of_line(at, layout_.dialect); kind != LineKind::row) {
        if (kind == LineKind::comment) check_comment(at);
        if (fault) break;
        delimiter_rows += kind == LineKind::delimiters ? 1 : 0;
        at = find_end(at, '\n') + 1;
        ++lines;
        continue;
      }
    }
    newlines_ = 0;
    const char* end = parse_row<kAvx2>(at);
    if (end == nullptr) {
      explain_failure(at, is_all);
      break;
    }
    if (newlines_ > 0 && refuse_swallowed_rows(at, end)) break;
    starts_[rows] = at;
    at = end + 1;
    lines += 1 + newlines_;
    ++rows;
  }
  return at;
}

// Returns the row's newline, or null.
template <bool kAvx2>
ONEFOLD_INLINE const char* RowParser::parse_row(const char* at) {
  const char delimiter = layout_.dialect.delimiter;
  const int mark = layout_.mark_is_known && layout_.mark != delimiter ? layout_.mark : -1;
  const bool plain = is_plain_;
  const int64_t row = rows;
  Lane* const first = lanes_.data();
  Lane* const last = &lanes_.back();
  for (Lane* lane = first;; ++lane, ++at) {
    while (*at == ' ') ++at;
    const char* end = nullptr;
    if (lane->values != nullptr) {
      if (*at == delimiter && delimiter != kNone) {
        lane->values[row] = NAN;
        lane->has_missing = true;
        if (lane == last) break;
        continue;
      }
      QuickNumber number;
#ifdef __x86_64__
      if (kAvx2 && lane->is_short) number = short_number(at, mark);
#endif
      if (number.end == nullptr) {
        number = quick_number(at, mark);
        if (kAvx2 && !number.whole) lane->is_short = number.end != nullptr && number.end - at <= 15;
      }
      end = number.end;
      if (end != nullptr && *end != delimiter) {
        if (*end == '\r') ++end;
        if (*end != '\n') end = nullptr;
      }
      if (end != nullptr && plain && (!number.whole || number.magnitude < uint64_t{1} << 53)) {
        lane->values[row] = number.value;
        lane->has_decimals |= !number.whole;
      } else if (end != nullptr && layout_.columns[lane - first].notation.empty()) {
        store(number_of(number), lane - first);
      } else {
        end = nullptr;
      }
    } else {
      if (lane->cells != nullptr) lane->cells[row] = at;
      if (static_cast<signed char>(*at) > '"' && delimiter != kSpaces && !layout_.dialect.backslashes)
        end = find_end(at, delimiter);
    }
    at = end != nullptr ? end : parse_cell(at, lane - first);
    if (at == nullptr) return nullptr;
    if (lane == last) break;
    if (*at == '\n') return end_short_row(at, lane);
  }
  while (*at != '\n') {
    if (layout_.dialect.starts_trailing_comment(layout_.dialect.skip_blanks(at))) return find_end(at, '\n');
    const Cell surplus = take_cell(at + 1, limit_, layout_.dialect);
    if (!surplus.text.empty() || surplus.flaw != Flaw::none) return nullptr;
    at = surplus.end;
  }
  return at;
}

#ifdef __x86_64__
ONEFOLD_FOR_AVX2 const char* RowParser::parse_with_avx2(const char* at, const char* stop, bool is_all) {
  return parse_rows<true>(at, stop, is_all);
}
#endif

const char* RowParser::parse(const char* at, const char* stop, const char* limit, bool is_all,
                             int64_t offset) {
  limit_ = limit;
  const int64_t from_row = rows;
  const int64_t first_line = lines;
  const char* end = nullptr;
#ifdef __x86_64__
  if (cpu::current_isa() != cpu::Isa::scalar) end = parse_with_avx2(at, stop, is_all);
#endif
  if (end == nullptr) end = parse_rows<false>(at, stop, is_all);
  keep_end_rows(from_row, first_line, at, end, offset);
  if (!layout_.keys.empty()) keep_keys(from_row);
  if (layout_.weights) check_weights(from_row, first_line, at);
  return end;
}

// `at` is the newline after the cell of `lane`. Returns it, or null.
const char* RowParser::end_short_row(const char* at, Lane* lane) {
  if (!layout_.short_rows) return nullptr;
  while (lane++ != &lanes_.back()) {
    if (lane->values != nullptr) lane->values[rows] = NAN;
    if (lane->cells != nullptr) lane->cells[rows] = nullptr;
    lane->has_missing = true;
  }
  return at;
}

// Returns the cell's end, or null.
const char* RowParser::parse_cell(const char* at, size_t column) {
  const Cell cell = take_cell(at, limit_, layout_.dialect);
  newlines_ += cell.newlines;
  const bool is_absent = layout_.dialect.delimiter == kSpaces && cell.text.empty() && !cell.quoted;
  if (cell.flaw != Flaw::none || (is_absent && !layout_.short_rows)) return nullptr;
  return lanes_[column].values == nullptr || store_text(cell.text, column) ? cell.end : nullptr;
}

bool RowParser::store_text(std::string_view text, size_t column) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the row's newline ends it
  const QuickNumber quick = quick_number(text.data(), layout_.mark_is_known ? layout_.mark : -1);
  const std::string& notation = layout_.columns[column].notation;
  if (quick.end == text.end() && notation.empty()) {
    store(number_of(quick), column);
    return true;
  }
  Lane& lane = lanes_[column];
  if (!is_missing(text, layout_.missing)) {
    std::optional<CellNumber> number;
    if (notation.empty()) {
      number = read_any_number(text, column);
    } else if (const Notated cell = split_notation(text); cell.notation == notation) {
      number = read_any_number(cell.plain, column);
    }
    if (number && number->overflows) {
      refuse(column, join(excerpt(text), " is too large for a float64; --missing ", excerpt(text),
                          " counts it as missing"));
    } else if (number) {
      store(*number, column);
      return true;
    } else if (!fault && layout_.columns[column].role == Role::numbers) {
      refuse_word(text, column);
    }
    if (fault) return false;
    if (!lane.has_word) words.push_back({static_cast<int>(column), {lines + newlines_, excerpt(text)}});
    lane.has_word = true;
  }
  lane.values[rows] = NAN;
  lane.has_missing = true;
  return true;
}

std::optional<CellNumber> RowParser::read_any_number(std::string_view text, size_t column) {
  if (layout_.mark_is_known) {
    if (const auto number = read_number(text, layout_.mark, layout_.grouped)) return number;
  }
  const auto with_point = read_number(text, '.', true);
  const auto with_comma = read_number(text, ',', true);
  const bool has_comma = text.find(',') != std::string_view::npos;
  if (with_point && with_comma && with_point->value != with_comma->value) {
    if (!layout_.mark_is_known && !has_comma && layout_.dialect.delimiter != ';') return with_point;
    refuse(column,
           join(excerpt(text), " could have a decimal ", has_comma ? "comma" : "point",
                " or a separator of thousands; give --decimal . or --decimal , for the decimal mark"));
  } else if (!layout_.mark_is_known) {
    return with_point ? with_point : with_comma;
  } else if (with_point || with_comma) {
    refuse(column, join(excerpt(text), " does not go with the table's decimal ",
                        layout_.mark == ',' ? "comma" : "point",
                        "; --decimal sets the mark and lets the other one separate thousands"));
  }
  return std::nullopt;
}

void RowParser::store(const CellNumber& number, size_t column) {
  Lane& lane = lanes_[column];
  if (std::ranges::find(layout_.missing_numbers, number.value) != layout_.missing_numbers.end() &&
      (number.kind == NumberKind::decimal || std::abs(number.value) < kExactBelow ||
       std::ranges::any_of(layout_.missing, [&](const std::string& spelling) {
         const auto marker = read_number(spelling, layout_.mark, layout_.grouped);
         return marker && marker->value == number.value &&
                (marker->kind == NumberKind::decimal || marker->bits == number.bits);
       }))) {
    lane.values[rows] = NAN;
    lane.has_missing = true;
    return;
  }
  lane.values[rows] = number.value;
  lane.kind = std::max(lane.kind, number.kind);
  if (number.kind <= NumberKind::uint64 && std::abs(number.value) >= kExactBelow)
    long_integers_[column].push_back({rows, number.bits});
}

// A key is its text, so only an empty cell and the user's own spellings are missing: NA may be Namibia.
ONEFOLD_INLINE bool RowParser::keep_part(const char* start) {
  static_assert(kPadding >= detail::KeyList::kShort);
  const Dialect& dialect = layout_.dialect;
  if (start == nullptr) return false;
  Cell cell{};
  if (static_cast<unsigned char>(*start) > '"' && dialect.delimiter != kSpaces && !dialect.backslashes) {
    const char* end = find_end(start, dialect.delimiter);
    while (end > start && dialect.is_blank(end[-1])) --end;
    cell.text = {start, end};
  } else {
    cell = take_cell(start, limit_, dialect);
  }
  if (cell.text.empty() || std::ranges::count(layout_.missing, cell.text) > 0) return false;
  const bool has_escapes =
      dialect.backslashes || (cell.quoted && cell.text.find('"') != std::string_view::npos);
  has_escapes ? keys.add_part(name_in(cell, dialect)) : keys.add_part(cell.text, true);
  return true;
}

void RowParser::keep_keys(int64_t from_row) {
  for (int64_t row = from_row; row < rows; ++row) {
    bool is_whole = true;
    for (const int column : layout_.keys) is_whole = is_whole && keep_part(lanes_[column].cells[row]);
    keys.end_key(is_whole);
  }
}

// Looks among the rows from `from_row` on, which [first, end) holds.
void RowParser::keep_end_rows(int64_t from_row, int64_t first_line, const char* first, const char* end,
                              int64_t offset) {
  const auto has_number = [&](int64_t row) {
    return std::ranges::any_of(
        lanes_, [&](const Lane& lane) { return lane.values != nullptr && !std::isnan(lane.values[row]); });
  };
  const auto text_of = [&](int64_t row, int64_t line) {
    return RowText{
        line, offset + (starts_[row] - first), {starts_[row], row + 1 < rows ? starts_[row + 1] : end}};
  };
  int64_t row = rows - 1;
  while (row >= from_row && !has_number(row)) --row;
  if (row < from_row) return;
  last_row = text_of(row, lines - std::count(starts_[row], end, '\n'));
  if (first_row) return;
  for (row = from_row; !has_number(row);) ++row;
  first_row = text_of(row, first_line + std::count(first, starts_[row], '\n'));
}

void RowParser::for_each_column(const std::function<void(const ColumnRun&)>& use) {
  integers_.resize(std::max<size_t>(integers_.size(), rows));
  kept_rows_.resize(integers_.size());
  for (size_t column = 0; column < lanes_.size(); ++column) {
    const Lane& lane = lanes_[column];
    double* values = lane.values;
    if (values == nullptr) continue;
    NumberKind kind = lane.has_decimals ? NumberKind::decimal : lane.kind;
    if (kind == NumberKind::uint64 &&
        std::any_of(values, values + rows, [](double value) { return value < 0; }))
      kind = NumberKind::long_integer;
    const bool whole = kind <= NumberKind::uint64;
    if (whole) {
      for (int64_t row = 0; row < rows; ++row)
        integers_[row] = static_cast<int64_t>(std::abs(values[row]) < kExactBelow ? values[row] : 0);
      for (const LongInteger& integer : long_integers_[column]) integers_[integer.row] = integer.bits;
    }
    int64_t count = lane.has_missing ? 0 : rows;
    for (int64_t row = count; row < rows; ++row) {
      const double value = values[count] = values[row];
      integers_[count] = integers_[row];
      kept_rows_[count] = static_cast<std::int32_t>(row);
      count += std::isnan(value) ? 0 : 1;
    }
    if (count == 0) continue;
    use({layout_.columns[column].slot,
         kind,
         {values, count, DType::float64},
         {integers_.data(), whole ? count : 0, kind == NumberKind::uint64 ? DType::uint64 : DType::int64},
         lane.has_missing ? kept_rows_.data() : nullptr});
  }
}

}  // namespace onefold::text
