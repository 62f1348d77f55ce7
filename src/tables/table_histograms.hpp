#pragma once

#include "datasets/histograms.hpp"
#include "tables/tables.hpp"

namespace onefold::io {

// Counts the columns of tables: during their first pass, where the rule fixes the edges.
class TableHistograms {
 public:
  TableHistograms(BinRule rule, const Resources& resources);
  ~TableHistograms();

  bool needs_second_pass() const { return !rule_.edges && !rule_.range; }

  // For the Tables' constructor.
  TableListener listener();

  std::vector<Histogram> finish(const Tables& tables, const std::vector<int>& chosen);

 private:
  struct Column;

  BinRule rule_;
  Resources resources_;
  std::vector<std::unique_ptr<Column>> columns_;
  std::vector<BlockBuffer> buffers_;
};

}  // namespace onefold::io
