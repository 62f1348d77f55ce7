// Statistics, quantiles and histograms of files, in memory that grows only with the results.
#pragma once

#include <memory>
#include <span>

#include "fold/outputs.hpp"
#include "io/file_lines.hpp"
#include "onefold/histogram.hpp"

namespace onefold::io {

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
std::vector<double> line_quantiles(const FileLines& lines, const std::vector<double>& q, bool skip_nan);

// `lines` has no axis. Without a range, the files are read twice.
Histogram file_histogram(const FileLines& lines, const BinRule& rule, bool skip_nan);

}  // namespace onefold::io
