// Parses rows into columns of numbers. Each thread has a parser of its own.
#pragma once

#include <memory>

#include "onefold/core/query.hpp"
#include "states/key_index.hpp"
#include "text/layout.hpp"
#include "text/number.hpp"
#include "text/quick_number.hpp"

namespace onefold::text {

// Something at a line, which counts from the first that was parsed.
struct Remark {
  std::int64_t line = 0;
  std::string text;  // from the column on
  bool may_be_header = false;
  bool may_start_table = false;  // another one
};

// A row, and any comments and empty lines after it.
struct RowText {
  std::int64_t line = 0;  // as in a Remark
  std::int64_t offset = 0;
  std::string text;
};

// A column's numbers in some rows, without the missing ones.
struct ColumnRun {
  int slot;
  NumberKind kind;
  detail::Elements reals;
  detail::Elements integers;  // none unless the kind is int64 or uint64
  const std::int32_t* rows;   // of each number; null if none is missing
};

class RowParser {
 public:
  // Holds the rows that start within `most_bytes`.
  RowParser(const Layout& layout, std::int64_t most_bytes);

  void clear();

  // Adds the rows that start before `stop`, and returns the end of the last. It stops short at a fault, or at
  // a row whose quote is open at `limit`; that is a fault too if `is_all`. `offset` is that of `at` in the
  // file.
  const char* parse(const char* at, const char* stop, const char* limit, bool is_all, std::int64_t offset);

  std::int64_t rows = 0;
  std::int64_t lines = 0;
  std::int64_t delimiter_rows = 0;
  std::int64_t commented_rows = 0;
  std::optional<Remark> fault;

  // Of the rows that hold a number.
  std::optional<RowText> first_row;
  std::optional<RowText> last_row;

  detail::KeyList keys;  // if the layout has any; a row that lacks a cell of its key has an empty one

  // Uses the numbers up.
  void for_each_column(const std::function<void(const ColumnRun&)>& use);

  // The first word of each sparse column that has one, by the column's number.
  std::vector<std::pair<int, Remark>> words;

 private:
  struct Lane {
    double* values = nullptr;      // NaN where missing; null if the column is not read
    const char** cells = nullptr;  // of a key column: where each starts, or null in a short row
    bool has_decimals = false;
    bool has_missing = false;
    bool has_word = false;
    bool is_short = false;  // its last decimal was; integers and long numbers gain nothing from a vector
    NumberKind kind = NumberKind::int64;
  };

  struct LongInteger {
    std::int64_t row;
    std::uint64_t bits;
  };

  ONEFOLD_FOR_AVX2 const char* parse_with_avx2(const char* at, const char* stop, bool is_all);
  template <bool kAvx2>
  const char* parse_rows(const char* at, const char* stop, bool is_all);
  template <bool kAvx2>
  const char* parse_row(const char* at);
  const char* end_short_row(const char* at, Lane* lane);
  const char* parse_cell(const char* at, std::size_t column);
  bool store_text(std::string_view text, std::size_t column);
  std::optional<CellNumber> read_any_number(std::string_view text, std::size_t column);
  void store(const CellNumber& number, std::size_t column);
  bool keep_part(const char* start);
  void keep_keys(std::int64_t from_row);
  void keep_end_rows(std::int64_t from_row, std::int64_t first_line, const char* first, const char* end,
                     std::int64_t offset);

  // In row_faults.cpp.
  void refuse(std::size_t column, const std::string& cause, bool is_word = false);
  void refuse_word(std::string_view text, std::size_t column);
  void explain_failure(const char* row, bool is_all);
  void check_weights(std::int64_t from_row, std::int64_t first_line, const char* first);
  void check_comment(const char* at);
  bool refuse_swallowed_rows(const char* row, const char* end);
  bool is_full_row(const char* line, const Dialect& dialect) const;

  const Layout& layout_;
  const char* limit_ = nullptr;
  std::int64_t newlines_ = 0;              // in the quotes of this row
  bool is_plain_;                          // every number that the quick parsers read stands for itself
  std::unique_ptr<const char*[]> starts_;  // of the rows, while their text is being parsed
  std::unique_ptr<const char*[]> key_cells_;
  std::unique_ptr<double[]> values_;
  std::vector<Lane> lanes_;
  std::vector<std::vector<LongInteger>> long_integers_;  // those that a float64 may not hold
  std::vector<std::uint64_t> integers_;
  std::vector<std::int32_t> kept_rows_;
};

}  // namespace onefold::text
