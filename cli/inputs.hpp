// The files that a command reads: arrays or text tables.
#pragma once

#include "commands.hpp"
#include "datasets/file_lines.hpp"
#include "tables/tables.hpp"

namespace onefold::cli {

// They store into `common`.
std::vector<Option> table_options(CommonArguments& common);

struct Input {
  io::Source source;
  bool is_table;
};

// Refuses what is neither. An array that is piped or compressed is spooled.
std::vector<Input> open_inputs(const CommonArguments& common, const Words& paths);

// Throws UsageError if an option for tables was given, and would be ignored.
void refuse_table_options(const CommonArguments& common);

// Files of one kind.
struct DataSet {
  io::Sources sources;
  bool are_tables = false;

  DataSet(const CommonArguments& common, const Words& paths);

  // For a job that reads them more than once.
  void keep();
};

// "auto" is the CPU, whose threads outrun a copy to the GPU.
io::Resources resources_of(const CommonArguments& common);

// Prints any notes. --columns implies axis 0.
io::FileLines open_lines(const CommonArguments& common, const DataSet& data,
                         std::optional<std::int64_t> axis);

// Those that hold numbers. Prints any notes.
std::vector<int> columns_of(const io::Tables& tables, bool may_be_empty);

// Of an array's `count` columns, those that --columns names.
std::vector<int> numbered_columns(const std::string& file, std::int64_t count, const Words& wanted);

}  // namespace onefold::cli
