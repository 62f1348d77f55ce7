#include "tables/table_histograms.hpp"

#include "base/text.hpp"
#include "base/threads.hpp"

namespace onefold::io {

using namespace detail;

// An integer past 2^53 and its float64 may fall in different bins, and the column's type is not known yet.
struct TableHistograms::Column {
  BinCounts reals;
  BinCounts integers;

  Column(const std::vector<double>& edges, const Resources& resources, int64_t columns)
      : reals(DType::float64, edges, resources, 2 * columns),
        integers(DType::int64, edges, resources, 2 * columns) {}
};

TableHistograms::TableHistograms(BinRule rule, const Resources& resources)
    : rule_(std::move(rule)), resources_(resources), buffers_(cpu::thread_count(resources.threads)) {}

TableHistograms::~TableHistograms() = default;

TableListener TableHistograms::listener() {
  if (needs_second_pass()) return {};
  const auto start = [this](size_t count) {
    require_room(rule_, 2 * count);
    const std::vector<double> edges = edges_of(rule_, DType::float64, Extremes::none(), true);
    columns_.clear();
    while (columns_.size() < count) columns_.push_back(std::make_unique<Column>(edges, resources_, count));
  };
  return {start, [this](int worker, const text::ColumnRun& run, int64_t /*row*/) {
            Column& column = *columns_[run.slot];
            column.reals.add(worker, buffers_[worker].placed(resources_.device, run.reals));
            if (run.integers.count > 0)
              column.integers.add(worker, buffers_[worker].placed(resources_.device, run.integers));
          }};
}

std::vector<Histogram> TableHistograms::finish(const Tables& tables, const std::vector<int>& chosen) {
  if (needs_second_pass()) {
    require_room(rule_, chosen.size());
    return count_lines(tables, chosen, [&](int line) {
      try {
        return edges_of(rule_, tables.type_of(line), tables.state().columns[line].totals().extremes, true);
      } catch (const ArgumentError& error) {
        throw ArgumentError(
            join("column ", text::excerpt(column_name(tables.state(), line)), ": ", error.what()));
      }
    });
  }
  std::vector<Histogram> histograms;
  histograms.reserve(chosen.size());
  for (const int line : chosen) {
    Column& column = *columns_[line];
    histograms.push_back(
        (is_float(tables.type_of(line)) ? column.reals : column.integers).finish(tables.ranks()));
  }
  return histograms;
}

}  // namespace onefold::io
