// The exact state of a data set, from which `onefold stats` prints. docs/formats.md has its saved form.
#pragma once

#include <optional>
#include <span>

#include "datasets/table_groups.hpp"
#include "onefold/exact/totals.hpp"
#include "onefold/view.hpp"
#include "text/columns.hpp"
#include "text/number.hpp"

namespace onefold::io {

// A table's column is summed both as float64s and, while they are all whole, as integers, since a decimal may
// come in any row of any file.
struct TableColumn {
  text::NumberKind kind = text::NumberKind::int64;
  detail::Totals reals = detail::Totals::none();
  detail::Totals integers = detail::Totals::none();
  std::string word = {};        // the first, in quotes; empty if there is none
  std::string word_place = {};  // its file, line and column

  DType integer_type() const { return kind == text::NumberKind::uint64 ? DType::uint64 : DType::int64; }

  // Of totals().
  DType type() const;
  const detail::Totals& totals() const { return type() == DType::float64 ? reals : integers; }

  // To the least kind that holds its numbers and those of the other kind.
  void widen(text::NumberKind other);

  // `other`'s places are moved on by `offset`.
  void merge(TableColumn other, std::int64_t offset);
};

struct State {
  enum class Form : std::uint8_t { whole, lines, table };

  Form form = Form::whole;
  std::vector<std::string> files = {};
  std::int64_t length = 0;  // of a line, or the table's rows

  // Of arrays. The lines are in C order.
  DType type = DType::float64;
  std::int64_t axis = 0;
  Shape shape = {};
  std::vector<detail::Totals> lines = {};

  // Of tables.
  text::Names names = {};
  std::vector<int> numbers = {};          // in the first file
  std::vector<TableColumn> columns = {};  // of all the rows, with a key or without
  TableGroups groups = {};

  bool is_grouped() const { return !groups.names.empty(); }

  // Gives the groups' integers the types of their columns, and drops those that no longer count.
  void match_group_types();

  // What TableGroups::write() wrote for a state with these columns. Throws FileError.
  TableGroups read_groups(detail::ByteReader& in) const;

  // Places `other` after this. Throws FileError, without a file's name, if they do not match.
  void merge(State other);

  std::vector<std::byte> to_bytes() const;

  // Takes the bytes of a Summary too. Throws FileError, without a file's name.
  static State from_bytes(std::span<const std::byte> bytes);
};

// Replaces only another state, and only when the new one is on the disk.
void check_state_path(const std::string& path);
void save_state(const State& state, const std::string& path);

State load_state(const std::string& path);

// The columns of a table that hold numbers; a note names the others. Throws FileError for one that holds
// words too, or if there is none.
std::vector<int> numeric_columns(const State& table, std::vector<std::string>& notes);

// A column without a name goes by its number.
std::string column_name(const State& table, int column);

}  // namespace onefold::io
