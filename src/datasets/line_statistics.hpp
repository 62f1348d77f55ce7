// Statistics and quantiles of files, in memory that grows only with the results.
#pragma once

#include <memory>
#include <span>

#include "datasets/file_lines.hpp"
#include "datasets/state.hpp"
#include "onefold/options.hpp"
#include "reduce/outputs.hpp"

namespace onefold::io {

// Calls `use(line, totals)` for each line in order, with the totals of all the ranks.
void for_each_totals(const LineSource& lines, detail::Pass pass,
                     const std::function<void(std::int64_t, detail::Totals&)>& use);

State state_of(const FileLines& lines);

// All that describe() finds for each line, rounded to float64. The sums of integers are Int128s.
class LineDescriptions {
 public:
  LineDescriptions(const FileLines& lines, const Options& options);

  const void* find(detail::Statistic statistic, std::int64_t line) const;

 private:
  detail::Targets targets_from(std::int64_t line) const;

  detail::Outputs outputs_;
  std::vector<std::shared_ptr<void>> arrays_;
};

// Quantile k of a line is at k * lines.count() + line.
std::vector<double> line_quantiles(const LineSource& lines, const std::vector<double>& q, bool skip_nan);

}  // namespace onefold::io
