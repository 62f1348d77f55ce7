#include "tables/table_totals.hpp"

#include "onefold/summary.hpp"

namespace onefold::io {

using namespace detail;

std::optional<text::TableEnds> ends_of(const TableScan& scan, const text::Layout& layout,
                                       std::span<const TableColumn> columns) {
  if (!scan.first_row || !scan.last_row) return std::nullopt;
  text::TableEnds ends{{*scan.first_row, layout}, {*scan.last_row, layout}, {}};
  Query query;
  query.want(kSum);
  query.want(kNorm, sizeof(double));
  for (const TableColumn& column : columns) {
    double found[2] = {};
    if (column.reals.count > 0)
      SummaryState{.type = DType::float64, .totals = column.reals}.result(query, {}, found);
    ends.sums.push_back({static_cast<double>(column.reals.count), found[0], found[1] * found[1]});
  }
  return ends;
}

std::vector<TotalRow> find_total_rows(const std::map<size_t, text::TableEnds>& parts, const Ranks& ranks) {
  ByteWriter out;
  for (const auto& [file, ends] : parts) {
    out.put(file);
    ends.put(out);
  }
  std::map<size_t, text::TableEnds> files;
  for (const std::string& message :
       ranks.gather(std::string(ByteReader{out.bytes}.take_text(out.bytes.size())), true)) {
    for (ByteReader in{std::as_bytes(std::span(message))}; !in.rest.empty();) {
      const auto [place, is_new] = files.try_emplace(in.take<size_t>());
      if (is_new) {
        place->second = text::TableEnds::take(in);
      } else {
        place->second.append(text::TableEnds::take(in));
      }
    }
  }
  std::vector<TotalRow> totals;
  for (const auto& [file, ends] : files) {
    if (const text::EndRow* row = ends.find_total()) totals.push_back({file, row == &ends.last, *row});
  }
  return totals;
}

}  // namespace onefold::io
