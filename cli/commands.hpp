// The commands, with their arguments parsed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onefold/device.hpp"
#include "onefold/dtype.hpp"

namespace onefold::cli {

struct CommonArguments {
  std::optional<Device> device;  // none for "auto"
  int threads = 0;
  std::optional<std::int64_t> memory;
  std::optional<DType> raw;
  bool json = false;
  bool time = false;
};

struct StatsArguments {
  std::vector<std::string> files;
  bool skip_nan = false;
  std::int64_t ddof = 0;
};

void run_stats(const CommonArguments& common, const StatsArguments& arguments);
void run_devices(const CommonArguments& common);

}  // namespace onefold::cli
