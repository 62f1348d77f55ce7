#pragma once

#include <fstream>
#include <onefold/onefold.hpp>

#include "table.hpp"

namespace onefold::bench {

inline std::string cpu_caption() {
  std::ifstream info("/proc/cpuinfo");
  std::string line;
  while (std::getline(info, line) && !line.starts_with("model name")) continue;
  return join(line.empty() ? "CPU" : line.substr(line.find(':') + 2), ", ", cpu_info().threads, " cores, ",
              cpu_info().simd, ".");
}

}  // namespace onefold::bench
