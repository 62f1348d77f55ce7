// Finds a first or last row that sums up the others, and so would be counted twice.
#pragma once

#include "base/bytes.hpp"
#include "text/rows.hpp"

namespace onefold::text {

// The first or the last of the rows that hold a number.
struct EndRow {
  enum class Label : std::uint8_t { none, number, word, total };

  struct Number {
    double value;       // NaN if the cell has none
    double last_place;  // 0.01 for 1.50
    double step;        // the place of its last digit that is not 0: 0.1 for 1.50, 100 for 1500
  };

  std::int64_t line = 0;
  std::int64_t lines = 0;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  Label label = Label::number;
  std::string excerpt;
  std::vector<Number> numbers;  // by slot

  EndRow() = default;
  EndRow(const RowText& row, const Layout& layout);
};

// Of a table, or of a stretch of its rows that holds a number.
struct TableEnds {
  struct Sums {
    double count, values, squares;
  };

  EndRow first;
  EndRow last;
  std::vector<Sums> sums;  // by slot

  void append(TableEnds later);

  // `last`, `first` or null.
  const EndRow* find_total() const;

  void put(detail::ByteWriter& out) const;
  static TableEnds take(detail::ByteReader& in);
};

}  // namespace onefold::text
