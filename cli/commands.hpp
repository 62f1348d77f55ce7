// What a command is. Only main.cpp includes the parser library, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/ranks.hpp"
#include "onefold/device.hpp"
#include "onefold/dtype.hpp"
#include "onefold/error.hpp"
#include "text/layout.hpp"

namespace onefold::cli {

// Arguments that make no sense together: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct CommonArguments {
  std::optional<Device> device;  // none for "auto"
  int threads = 0;
  std::optional<std::int64_t> memory;
  std::optional<DType> raw;
  bool json = false;
  bool csv = false;
  bool time = false;
  text::TableOptions table;
  std::string table_option;  // one that was given, if any, that only a table can use
  const detail::Ranks* ranks = &detail::Ranks::alone();
};

using Words = std::vector<std::string>;

struct Option {
  std::string name;    // "--name", or a capital word for the files
  std::string values;  // one word for each value that it takes: "", "N" or "LO HI"
  std::string help;
  std::function<void(const Words&)> store;  // may throw ArgumentError
  bool repeats = false;                     // `store` gets the values of all its uses
};

struct Command {
  std::string name;
  std::string help;
  std::vector<Option> options;
  std::function<void(const CommonArguments&)> run;
  bool reads_tables = false;
};

Command stats_command();
Command merge_command();
Command pairs_command();
Command hist_command();
Command devices_command();

}  // namespace onefold::cli
