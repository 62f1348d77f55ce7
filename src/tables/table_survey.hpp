// The first pass over tables: it checks every row, and finds each column's type and totals.
#pragma once

#include <mutex>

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
    std::int64_t follows, start, first_rows;
    std::int64_t stop, lines, first_line;
  };

  void read_parts();
  void read_part(Part& part, const TableFile& file, std::int64_t before);
  void add(int worker, const text::ColumnRun& run, std::int64_t row);
  std::vector<Report> exchange_reports() const;
  bool follow_on(std::span<const Report> reports);
  void check_parts(std::span<const Report> reports) const;
  void merge_columns();
  void merge_remarks();

  Tables& tables_;
  const TableListener& listener_;
  std::optional<std::int64_t> known_start_;
  std::vector<Remains> remains_;

  // Where the columns are too many for a copy for each thread, threads share them.
  std::size_t copies_ = 1;
  std::vector<TableColumn> columns_;
  std::vector<std::mutex> locks_ = std::vector<std::mutex>(1021);
  std::vector<BlockBuffer> buffers_;
};

}  // namespace onefold::io
