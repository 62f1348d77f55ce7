// The covariances or correlations of a table's columns, each pair over the rows where both are present.
#pragma once

#include "tables/tables.hpp"

namespace onefold::io {

struct ColumnPair {
  std::int64_t count;  // of those rows
  double value;
};

// A square in C order, from another pass over the tables. Without `ddof` they are correlations.
std::vector<ColumnPair> correlate_columns(const Tables& tables, const std::vector<int>& columns,
                                          std::optional<std::int64_t> ddof);

}  // namespace onefold::io
