// A table's head as one delimiter cuts it: its width, its header and its first row.
#pragma once

#include "text/layout.hpp"

namespace onefold::text {

enum class CellKind : std::uint8_t { missing, number, word };

// A row of the head. Comments and empty rows are not among them.
struct Record {
  const char* first;
  const char* end;  // after its newline
  std::int64_t line;
  const char* comment;  // the line just above, if it is one
  bool after_gap;
  bool broken = false;  // by a quote; it then counts as one word
  std::vector<Cell> cells = {};
  std::vector<CellKind> kinds = {};
  std::size_t filled = 0;  // up to the last cell that is not empty
  std::size_t numbers = 0;
  std::size_t words = 0;

  std::string_view text() const;

  // Sets the counts from the cells and their kinds.
  void count_cells();
};

class Reading {
 public:
  // Looks for rows of `least` to `most` cells.
  Reading(const Head& head, const TableOptions& options, char delimiter, std::size_t least, std::size_t most);

  Dialect dialect;
  std::vector<Record> records;
  std::size_t width = 0;
  std::optional<std::size_t> header;
  std::size_t body = 0;  // the first record after the title and the header

  // How well it reads.
  std::size_t support = 0;  // rows of the common width that hold a number
  bool regular = false;     // most rows have that width
  bool only_numbers = false;
  bool has_trailing_comments = false;

  bool fits(const Record& record) const { return record.cells.size() >= width && record.filled <= cut_; }

  bool is_numeric(std::size_t column) const { return column < numeric_.size() && numeric_[column]; }

  // Of the cells in columns of numbers.
  std::size_t count(const Record& record, CellKind kind) const;

 private:
  void cut(const Head& head, const TableOptions& options);
  void drop_trailing_comment(Record& record, std::size_t column);
  void accept_notations(const TableOptions& options);
  void pad_short_rows(bool has_header);
  void find_width(std::size_t from, std::size_t least, std::size_t most);
  bool holds_names(const Record& record) const;
  void find_header(std::size_t first_row);

  std::size_t cut_ = 0;  // the common number of cells, with any empty ones at the end
  std::vector<bool> numeric_;
};

// With either decimal mark, unless the options name one.
CellKind kind_of_cell(std::string_view text, const TableOptions& options);

}  // namespace onefold::text
