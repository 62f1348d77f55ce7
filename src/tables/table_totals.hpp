// The rows of totals in files that the ranks may share.
#pragma once

#include <map>

#include "base/ranks.hpp"
#include "datasets/state.hpp"
#include "tables/table_file.hpp"
#include "text/total_rows.hpp"

namespace onefold::io {

// Of the rows that a scan found, whose totals are `columns`. Nothing if they hold no number.
std::optional<text::TableEnds> ends_of(const TableScan& scan, const text::Layout& layout,
                                       std::span<const TableColumn> columns);

struct TotalRow {
  std::size_t file;
  bool is_last;
  text::EndRow row;
};

// Each rank gives the ends of its parts by file, and gets the totals of all the files, in order.
std::vector<TotalRow> find_total_rows(const std::map<std::size_t, text::TableEnds>& parts,
                                      const detail::Ranks& ranks);

}  // namespace onefold::io
