// Histograms of files. Without a range, the files are read twice.
#pragma once

#include <mutex>

#include "cpu/bins/histogram.hpp"
#include "datasets/file_lines.hpp"
#include "onefold/histogram.hpp"

namespace onefold::io {

// One of `histograms` that are counted at once, by any of the workers.
class BinCounts {
 public:
  BinCounts(DType type, std::vector<double> edges, const Resources& resources, std::int64_t histograms);

  void add(int worker, const detail::Elements& run);
  Histogram finish(const detail::Ranks& ranks);

 private:
  Histogram result_;
  cpu::BinCounter counter_;
  std::vector<std::mutex> turns_;
};

// The rule's, or else those around the extremes.
std::vector<double> edges_of(const BinRule& rule, DType type, const detail::Extremes& extremes,
                             bool skip_nan);

// Throws OutOfMemory.
void require_room(const BinRule& rule, std::size_t histograms);

// Both give a histogram for each of the `chosen` lines.
std::vector<Histogram> count_lines(const LineSource& lines, const std::vector<int>& chosen,
                                   const std::function<std::vector<double>(int line)>& edges);
std::vector<Histogram> array_histograms(const FileLines& lines, const std::vector<int>& chosen,
                                        const BinRule& rule, bool skip_nan);

}  // namespace onefold::io
