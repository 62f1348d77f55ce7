// A table whole in memory, column by column, for the pairs of its rows.
#pragma once

#include "tables/tables.hpp"

namespace onefold::io {

// A row with a missing value is no point, and leaves a gap in the points' numbers.
struct PointRows {
  std::int64_t gaps = 0;
  std::vector<std::int64_t> rows;  // of each point; empty unless there are gaps

  std::int64_t row_of(std::int64_t point) const { return gaps == 0 ? point : rows[point]; }
  std::int64_t table_length() const { return std::ssize(rows) + gaps; }  // if there are gaps
};

// Which of a table's columns are coordinates.
struct Coordinates {
  std::string file;
  text::Names all_names;
  std::vector<int> columns;
};

struct TablePoints {
  // A column of `count` values of 8 bytes for each of `types`: the coordinates, then the extra ones.
  std::shared_ptr<void> memory;
  std::vector<DType> types;
  std::int64_t count = 0;
  Coordinates coordinates;
  PointRows rows;
  std::vector<std::string> notes;
};

// The coordinates are the columns of numbers, apart from those that `extras` name. They must be those of
// `first`, if that is a table too, and take their order.
TablePoints read_points(Source source, text::TableOptions options, const std::vector<std::string>& extras,
                        const std::optional<Coordinates>& first, const Resources& resources);

}  // namespace onefold::io
