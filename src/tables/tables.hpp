// Text tables as one data set. The ranks share out the bytes of all the files.
#pragma once

#include "datasets/line_source.hpp"
#include "datasets/state.hpp"
#include "tables/table_file.hpp"

namespace onefold::io {

// Sees the numbers during the first pass. It starts again on a rank that began inside quotes, and
// when a total is left out.
struct TableListener {
  std::function<void(std::size_t columns)> start;
  TableFile::Use use;
  TableFile::UseKeys use_keys = nullptr;
};

// Its lines are the columns that are wanted, without their missing values.
class Tables final : public LineSource {
 public:
  // Reads all the rows, and throws FileError at the first that is wrong. A pipe cannot be scanned again.
  Tables(Sources sources, text::TableOptions options, const Resources& resources,
         const TableListener& listener = {});

  const State& state() const { return state_; }
  const std::vector<std::string>& notes() const { return notes_; }
  std::int64_t bytes() const { return bytes_; }

  // This rank's. The listener's rows count from there.
  std::int64_t first_row() const { return first_row_; }

  // As the first file has it.
  const text::Column& first_column(int slot) const { return first_->layout().columns[state_.numbers[slot]]; }

  // If the options name weights.
  int weights_slot() const { return static_cast<int>(count()) - 1; }

  std::int64_t count() const override { return std::ssize(state_.columns); }
  std::int64_t length() const override { return state_.length; }
  DType type_of(std::int64_t line) const override { return state_.columns[line].type(); }
  const Resources& resources() const override { return resources_; }
  std::int64_t tile_lines() const override { return count(); }
  void scan_runs(std::int64_t first, std::int64_t end, const UseRun& use) const override;

  // Another pass over this rank's part, on the host. The rows count through all the files.
  void scan(const TableFile::Use& use) const;

 private:
  // This rank's bytes of one file.
  struct Part {
    std::size_t file;
    detail::Stretch bytes;
    bool has_head;
    TableScan found = {};
  };

  class Survey;

  void with_file(std::size_t file, const std::function<void(const TableFile&)>& use) const;
  [[noreturn]] void fail_as_changed(const Part& part) const;
  std::vector<Part> own_parts() const;

  Sources sources_;
  text::TableOptions options_;
  Resources resources_;
  std::optional<TableFile> first_;
  text::Names first_names_;  // of all the first file's columns
  std::vector<Part> parts_;
  std::int64_t first_row_ = 0;  // this rank's
  std::int64_t bytes_ = 0;
  State state_{State::Form::table};
  std::vector<std::string> notes_;
};

}  // namespace onefold::io
