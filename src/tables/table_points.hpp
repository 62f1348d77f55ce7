// A table whole in memory, column by column, for the pairs of its rows.
#pragma once

#include "tables/tables.hpp"

namespace onefold::io {

struct TablePoints {
  // A column of `rows` values of 8 bytes for each of `types`: the coordinates, then the extra ones.
  std::shared_ptr<void> memory;
  std::vector<DType> types;
  std::int64_t rows = 0;
  text::Names names;                 // of the coordinates
  std::int64_t incomplete_rows = 0;  // left out
  std::vector<std::string> notes;
};

// The coordinates are the columns of numbers, apart from those that `extras` name. If they have the names in
// `order`, they take that order.
TablePoints read_points(Source source, text::TableOptions options, const std::vector<std::string>& extras,
                        const text::Names& order, const Resources& resources);

}  // namespace onefold::io
