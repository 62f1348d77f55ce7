// The input files of stats and hist.
#pragma once

#include "commands.hpp"
#include "io/file_lines.hpp"
#include "print.hpp"

namespace onefold::cli {

// Checks them all, and prints any notes.
inline io::FileLines open_lines(const CommonArguments& common, const Words& paths,
                                std::optional<std::int64_t> axis) {
  // "auto" is the CPU, whose threads outrun a copy to the GPU.
  io::Resources resources{common.device.value_or(Device::cpu()), common.threads};
  resources.memory = common.memory.value_or(resources.memory);
  io::FileLines lines(paths, common.raw, axis, resources);
  for (const std::string& note : lines.notes()) print_message(note);
  return lines;
}

}  // namespace onefold::cli
