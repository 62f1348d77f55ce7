#include "datasets/state.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::io {

using namespace detail;
using text::NumberKind;

namespace {

std::string subject(const State& state) {
  if (state.form == State::Form::table) {
    std::string text = "a table";
    for (size_t k = 0; k < state.groups.names.size(); ++k)
      text += join(k == 0 ? " by " : ", ", text::excerpt(state.groups.name_of(k)));
    return text;
  }
  if (state.form == State::Form::whole) return join("a whole array of ", name_of(state.type));
  return join("an array of ", name_of(state.type), " along axis ", state.axis, ", whose other axes are ",
              shape_text(state.shape));
}

// As columns are matched: by name if both have names, else by place.
bool have_same_keys(const TableGroups& a, const TableGroups& b) {
  if (!text::has_names(a.names) || !text::has_names(b.names)) return a.numbers == b.numbers;
  return std::ranges::equal(a.names, b.names, {}, text::name_key, text::name_key);
}

void merge_columns(State& state, State other) {
  const std::vector<int> places =
      text::match_columns(state.names, text::choose_columns(state.names, {}), other.names, true);
  for (size_t k = 0; k < places.size(); ++k)
    state.columns[k].merge(std::move(other.columns[places[k]]), state.length);
  if (!text::has_names(state.names)) state.names = std::move(other.names);
  if (!state.is_grouped()) return;
  if (!text::has_names(state.groups.names)) state.groups.names = other.groups.names;
  state.match_group_types();
  state.groups.merge(std::move(other.groups), state.length, places);
  state.match_group_types();
}

}  // namespace

DType TableColumn::type() const {
  return kind > NumberKind::uint64 || reals.count == 0 ? DType::float64 : integer_type();
}

void TableColumn::widen(NumberKind other) {
  if (other <= kind) return;
  if (other == NumberKind::uint64) {
    const Best& least = integers.extremes.best[kLeast];
    if (least.found() && ~least.score < 0) other = NumberKind::long_integer;
    // A uint64's rank is its value with the top bit flipped.
    for (Best& best : integers.extremes.best) best.score ^= best.found() ? INT64_MIN : 0;
  }
  kind = other;
  if (kind > NumberKind::uint64) integers = Totals::none();
}

void TableColumn::merge(TableColumn other, int64_t offset) {
  other.widen(kind);
  widen(other.kind);
  other.widen(kind);
  reals.merge(other.reals, offset);
  if (kind <= NumberKind::uint64) integers.merge(other.integers, offset);
  if (!word.empty()) return;
  word = std::move(other.word);
  word_place = std::move(other.word_place);
}

void State::merge(State other) {
  if (form != other.form || type != other.type || axis != other.axis || shape != other.shape ||
      !have_same_keys(groups, other.groups))
    throw FileError(
        join("it is the state of ", subject(other), ", and the first is that of ", subject(*this)));
  if (other.length >= INT64_MAX - length) throw FileError("the states hold 2^63 elements or more");
  if (is_grouped() && other.length >= StateArray::kMostElements - length)
    throw FileError("the states hold 2^61 rows or more");
  files.insert(files.end(), other.files.begin(), other.files.end());
  const int64_t merged = length + other.length;
  for (size_t k = 0; k < lines.size(); ++k) lines[k].merge(other.lines[k], length);
  if (form == Form::table) merge_columns(*this, std::move(other));
  length = merged;
}

void State::match_group_types() {
  groups.columns.resize(columns.size());
  for (size_t k = 0; k < columns.size(); ++k) {
    GroupedColumn& column = groups.columns[k];
    if (columns[k].kind > NumberKind::uint64) column.integers = StateArray({DType::int64}, groups.size());
    column.set_integer_type(columns[k].integer_type());
  }
}

std::string column_name(const State& table, int column) {
  if (!table.names[column].empty()) return table.names[column];
  // Beside names, a bare number could be one of them.
  const bool beside_names =
      !table.names[(column + 1) % table.names.size()].empty() || !table.names[0].empty();
  return beside_names ? join("(", table.numbers[column], ")") : join(table.numbers[column]);
}

std::vector<int> numeric_columns(const State& table, std::vector<std::string>& notes) {
  constexpr int kMostNamed = 12;
  std::vector<int> numeric;
  std::string words;
  int left_out = 0;
  for (int k = 0; k < std::ssize(table.columns); ++k) {
    const TableColumn& column = table.columns[k];
    const std::string name = text::excerpt(column_name(table, k));
    if (column.word.empty()) {
      numeric.push_back(k);
      if (column.kind == NumberKind::long_integer)
        notes.push_back(
            join("the integers of column ", name, " fit no 64-bit type, and are rounded to float64"));
    } else if (column.reals.count > 0) {
      throw FileError(join(column.word_place, ": ", column.word,
                           " is not a number, though the column has numbers too; --missing ", column.word,
                           " counts it as missing, and --columns chooses other columns"));
    } else if (++left_out <= kMostNamed) {
      words += join(left_out > 1 ? ", " : "", name, " (such as ", column.word, ")");
    }
  }
  if (left_out > kMostNamed) words += join(" and ", left_out - kMostNamed, " more");
  if (numeric.empty()) {
    throw FileError(join(table.columns[0].word_place, ": no column holds numbers; the text is in ", words,
                         "; check --delimiter, --decimal, --skip-rows and --missing"));
  }
  if (left_out > 0) notes.push_back(join("left out as text: ", words));
  return numeric;
}

}  // namespace onefold::io
