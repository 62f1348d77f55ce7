// A text table, whose rows are parsed on several threads in bounded memory.
#pragma once

#include "datasets/source.hpp"
#include "files/resources.hpp"
#include "text/rows.hpp"

namespace onefold::io {

// What a scan found beside the numbers. Lines count from 0 at `bytes.first`.
struct TableScan {
  detail::Stretch bytes;  // of the whole lines that were read
  std::int64_t rows = 0;
  std::int64_t lines = 0;
  std::int64_t delimiter_rows = 0;
  std::int64_t commented_rows = 0;
  std::optional<text::Remark> fault;       // it ended the scan
  std::optional<text::RowText> first_row;  // of those that hold a number
  std::optional<text::RowText> last_row;
  std::vector<std::pair<int, text::Remark>> words;  // the first of each sparse column, by its number
};

class TableFile {
 public:
  // Reads the head. Throws FileError.
  TableFile(const Source& source, const text::TableOptions& options, const text::ChooseColumns& choose,
            const text::ChooseColumns& choose_keys = nullptr);

  const text::Layout& layout() const { return layout_; }

  // The bytes of the rows. A stream's have no end.
  detail::Stretch body() const { return body_; }

  // Gets a worker's number, a run, and the number of the scan's rows that come before the run's.
  using Use = std::function<void(int, const text::ColumnRun&, std::int64_t)>;

  // Gets a worker's number and the keys of some rows, before that worker's runs of those rows.
  using UseKeys = std::function<void(int, const detail::KeyList&)>;

  // Reads the rows that start in `bytes`. Unless `at_row`, it takes the first line that starts there for a
  // row, which is wrong inside quotes: the caller checks that the scan before it ended there.
  TableScan scan(detail::Stretch bytes, bool at_row, const Resources& resources, const Use& use,
                 const UseKeys& use_keys = nullptr) const;

 private:
  class Scanner;

  std::int64_t read(std::int64_t offset, std::span<char> bytes) const;
  std::int64_t skip_preamble(text::TableOptions& options, std::int64_t& line);
  void drop_footer(std::int64_t lines);
  text::Head read_head(std::int64_t offset, std::int64_t line, char comment) const;

  SourceReader reader_;
  bool returns_end_lines_ = false;  // as on old Macs
  detail::Stretch body_;
  text::Layout layout_;
};

}  // namespace onefold::io
