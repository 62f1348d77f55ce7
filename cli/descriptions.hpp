// Prints the results of stats and merge.
#pragma once

#include "datasets/line_statistics.hpp"
#include "print.hpp"
#include "tables/column_covariances.hpp"
#include "tables/weighted_columns.hpp"

namespace onefold::cli {

struct Quantiles {
  std::vector<double> q = {};

  // Quantile k of the line or column at `place`.
  std::function<double(std::size_t k, std::int64_t place)> value = nullptr;
};

struct Report {
  Options options;
  bool json = false;
  bool csv = false;
  Quantiles quantiles = {};

  // The places of the lines or columns to print; all of them if there is none.
  std::vector<int> chosen = {};
};

void print_state(const io::State& state, const Report& report);

// `found` has one for each of the columns that are chosen.
void print_weighted(const io::State& table, const std::vector<io::WeightedColumn>& found, Report report);

// `pairs` is a square over the columns that are chosen. JSON calls its rows `statistic`.
void print_covariances(const io::State& table, const std::vector<io::ColumnPair>& pairs,
                       std::string_view statistic, Report report);

// Without a full state for each line.
void print_lines(const io::FileLines& lines, const Report& report);

}  // namespace onefold::cli
