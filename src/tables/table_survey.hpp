// The first pass over tables: it checks every row, and finds each column's type and totals.
#pragma once

#include <mutex>

#include "tables/table_totals.hpp"
#include "tables/tables.hpp"

namespace onefold::io {

class Tables::Survey {
 public:
  Survey(Tables& tables, const TableListener& listener) : tables_(tables), listener_(listener) {}

  void run();

 private:
  // What is left of a part's layout once its file is closed.
  struct Remains {
    bool follows = false;  // it goes on from where another rank stops
    bool has_header = false;
    std::int64_t first_line = 0;
    std::vector<std::string> notes = {};

    struct Word {
      int slot;
      std::string column;
      text::Remark remark;
      bool in_head;  // then its line is the file's
    };
    std::vector<Word> words = {};
  };

  // What a rank tells the others, about its first and its last part.
  struct Report {
    std::int64_t parts, rows, failed;
    std::int64_t follows, start;
    std::int64_t stop, lines, first_line;
  };

  // Where a file's rows are, once totals are left out.
  struct Body {
    detail::Stretch bytes = {0, INT64_MAX};
    std::int64_t first_line = 0;

    Body within(const Body& other) const {
      return {{std::max(bytes.first, other.bytes.first), std::min(bytes.end, other.bytes.end)},
              std::max(first_line, other.first_line)};
    }
  };

  std::vector<Report> read_all();
  void read_parts();
  void read_part(Part& part, const TableFile& file, std::int64_t before);
  void add(int worker, const text::ColumnRun& run, std::int64_t row);
  std::vector<Report> exchange_reports() const;
  bool follow_on(std::span<const Report> reports);
  void check_parts(std::span<const Report> reports) const;
  void keep_ends(Part& part, const text::Layout& layout);
  bool drop_totals(int round);
  void merge_columns();
  void merge_remarks();

  Tables& tables_;
  const TableListener& listener_;
  std::optional<std::int64_t> known_start_;
  std::vector<Remains> remains_;
  std::map<std::size_t, text::TableEnds> ends_;  // by file: of parts of files, and of files with a total
  std::map<std::size_t, Body> bodies_;

  // Where the columns are too many for a copy for each thread, threads share them.
  std::size_t copies_ = 1;
  std::vector<TableColumn> columns_;  // of the current part
  std::vector<TableColumn> earlier_;  // of those before it
  std::vector<std::mutex> locks_ = std::vector<std::mutex>(1021);
  std::vector<BlockBuffer> buffers_;
};

}  // namespace onefold::io
