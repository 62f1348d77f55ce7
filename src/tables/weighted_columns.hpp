// The weighted sum, mean and spread of a table's columns.
#pragma once

#include "onefold/int128.hpp"
#include "tables/tables.hpp"

namespace onefold::io {

struct WeightedColumn {
  std::int64_t count = 0;  // of the rows that have both a number and a weight
  bool has_integer_sum = false;
  Int128 integer_sum = 0;
  double sum = 0;
  double mean = 0;
  double var = 0;
  double std = 0;
};

// For each of `columns`, from another pass over tables that were opened with weights.
std::vector<WeightedColumn> weigh_columns(const Tables& tables, const std::vector<int>& columns,
                                          std::int64_t ddof);

}  // namespace onefold::io
