// Runs the command line that was built beside the benchmark.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace onefold::bench {

inline pid_t start_onefold(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(),
                   std::filesystem::read_symlink("/proc/self/exe").replace_filename("onefold"));
  std::vector<char*> pointers(arguments.size() + 1);
  for (std::size_t k = 0; k < arguments.size(); ++k) pointers[k] = arguments[k].data();
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, pointers[0], &quiet, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&quiet);
  if (error != 0) throw std::runtime_error("cannot start " + arguments[0]);
  return child;
}

// Returns its peak resident memory in MiB.
inline double run_onefold(const std::vector<std::string>& arguments) {
  int status = 0;
  rusage usage{};
  wait4(start_onefold(arguments), &status, 0, &usage);
  if (status != 0) throw std::runtime_error("onefold " + arguments[0] + " failed");
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

// In TMPDIR, and removed at the end.
struct ScratchFile {
  std::string path;

  explicit ScratchFile(const std::string& name)
      : path(std::filesystem::temp_directory_path() / ("onefold-" + std::to_string(getpid()) + "-" + name)) {}
  ~ScratchFile() { unlink(path.c_str()); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
};

}  // namespace onefold::bench
