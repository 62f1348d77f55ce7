#pragma once

#include <fstream>
#include <onefold/onefold.hpp>

#include "base/threads.hpp"
#include "plain_sum.hpp"
#include "table.hpp"

namespace onefold::bench {

inline std::string cpu_caption() {
  std::ifstream info("/proc/cpuinfo");
  std::string line;
  while (std::getline(info, line) && !line.starts_with("model name")) continue;
  return join(line.empty() ? "CPU" : line.substr(line.find(':') + 2), ", ", cpu_info().threads,
              cpu_info().threads == 1 ? " core, " : " cores, ", cpu_info().simd, ".");
}

// The size of `values` is a power of two. The tasks are as large as those of the library's sum.
template <class T>
Contender plain_sum_of(std::span<const T> values, int threads, int ahead) {
  return [=] {
    const std::size_t bytes = std::clamp<std::size_t>(values.size_bytes() / 256, 512 << 10, 4 << 20);
    const auto step = static_cast<std::int64_t>(std::min(bytes / sizeof(T), values.size()));
    cpu::parallel_for(std::ssize(values) / step, threads, [&](int /*worker*/, std::int64_t task) {
      cpu::dispatch([&]<cpu::Isa kIsa>() { plain_sum<kIsa>(&values[task * step], step, ahead); });
    });
  };
}

}  // namespace onefold::bench
