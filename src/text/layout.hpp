// How a table is written: found from its first lines, and from what the user says. See docs/tables.md.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "text/cells.hpp"

namespace onefold::text {

inline constexpr std::int64_t kMostRowBytes = 32 << 20;
inline constexpr std::size_t kMostColumns = 1 << 20;

// A row of one byte then fills every column, so memory grows with their number times the rows'.
inline constexpr std::size_t kMostColumnsOfShortRows = 4096;

// For a message, from the column on.
std::string too_long_a_row();

inline constexpr std::string_view kShortRowsAdvice =
    "; --short-rows counts the cells that a row's end lacks as missing";

// What becomes of a first or last row that sums up the others.
enum class TotalRows : std::uint8_t { refuse, drop, keep };

struct TableOptions {
  std::string encoding;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::optional<char> comment;
  std::optional<bool> header;
  std::optional<bool> quotes;
  bool backslashes = false;
  bool short_rows = false;
  TotalRows totals = TotalRows::refuse;
  std::int64_t skip_rows = 0;
  std::optional<std::int64_t> skip_footer;
  std::vector<std::string> missing;
  std::vector<std::string> columns;
  std::optional<std::string> weights;  // a column, which is read as the last of those that are wanted
  std::vector<std::string> by;         // the columns of the keys, which are read as text
};

enum class Role : std::uint8_t {
  unused,
  text,
  numbers,
  sparse,  // it has only missing values in the first rows, so it may turn out to be either
};

struct Column {
  std::string name;  // empty if it has none
  Role role = Role::unused;
  int slot = -1;          // its place among the columns that are wanted
  std::string word = {};  // of a text column: an example, on line `word_line`
  std::int64_t word_line = 0;
  std::string notation = {};  // that all its numbers have; see Notated
};

struct Layout {
  Dialect dialect;
  char mark = '.';
  bool mark_is_known = true;      // else each number must speak for itself
  bool grouped = false;           // the other mark separates thousands
  bool point_is_guessed = false;  // every number that has one, such as 1.234, could have thousands instead
  bool comment_is_given = false;
  bool quotes_are_given = false;
  bool short_rows = false;
  bool has_header = false;
  std::vector<std::string> missing;
  std::vector<double> missing_numbers;
  std::vector<Column> columns;
  std::optional<int> weights;  // the column that may hold no negative number
  std::vector<int> keys;       // the columns of a row's key

  // Where the rows start, in the head.
  std::int64_t first_byte = 0;
  std::int64_t first_line = 1;
  std::int64_t row_bytes = 1;  // a typical row's

  std::vector<std::string> notes;

  // A byte for each cell, or one and the newline.
  std::int64_t least_row_bytes() const {
    return short_rows ? std::min<std::int64_t>(2, std::ssize(columns)) : std::ssize(columns);
  }

  // "column 2 ('mass')".
  std::string column_text(std::size_t index) const;
};

// A table's first lines, after those that are skipped.
struct Head {
  std::string text;  // whole lines, then the padding
  std::int64_t first_line = 1;

  const char* begin() const { return text.data(); }
  const char* end() const { return text.data() + text.size() - kPadding; }
};

// From the columns' names to the numbers of those that are wanted, in order.
using ChooseColumns = std::function<std::vector<int>(const std::vector<std::string>& names)>;

// Throws FileError, without the file's name.
Layout find_layout(const Head& head, const TableOptions& options, const ChooseColumns& choose,
                   const ChooseColumns& choose_keys = nullptr);

}  // namespace onefold::text
