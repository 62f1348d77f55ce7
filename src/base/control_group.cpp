#include "base/control_group.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <vector>

namespace onefold::detail {
namespace {

namespace fs = std::filesystem;

bool lists(const std::string& names, const std::string& name) {
  return ("," + names + ",").find("," + name + ",") != std::string::npos;
}

// From lines of "id:controllers:path". Version 2 has one hierarchy, which names no controller.
fs::path own_group(const fs::path& process, const std::string& controller) {
  std::ifstream lines(process / "cgroup");
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    if (lists(controllers, controller)) return path;
  }
  return {};
}

// The folders of the process's group and of those above it, in each hierarchy that may have `controller`.
std::vector<fs::path> folders_of(const fs::path& process, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream mounts(process / "mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // "id parent device root folder options... - type source options"
    std::istringstream fields(line);
    std::string skipped, root, folder, type, options;
    fields >> skipped >> skipped >> skipped >> root >> folder;
    while (fields >> skipped && skipped != "-") continue;
    fields >> type >> skipped >> options;
    if (type != "cgroup2" && (type != "cgroup" || !lists(options, controller))) continue;
    // A container's mount shows only the groups from `root` down.
    const fs::path below = own_group(process, type == "cgroup" ? controller : "").lexically_relative(root);
    if (below.empty() || *below.begin() == "..") continue;
    folders.emplace_back(folder);
    for (const fs::path& step : below) folders.push_back(folders.back() / step);
  }
  return folders;
}

// The number after `skip` others. NaN if the file is absent, or says "max" or -1.
double number_in(const fs::path& file, int skip = 0) {
  std::ifstream text(file);
  std::int64_t number = -1;
  for (int k = 0; k <= skip; ++k) text >> number;
  return text && number >= 0 ? static_cast<double>(number) : NAN;
}

double cached_bytes(const fs::path& folder, const std::string& prefix) {
  std::ifstream text(folder / "memory.stat");
  double total = 0;
  std::string name;
  for (double bytes = 0; text >> name >> bytes;) {
    if (name == prefix + "active_file" || name == prefix + "inactive_file") total += bytes;
  }
  return total;
}

}  // namespace

// fmin passes over a NaN, so each group is tried as either version.

double cpu_quota(const fs::path& process) {
  double least = INFINITY;
  for (const fs::path& group : folders_of(process, "cpu")) {
    least = std::fmin(least, number_in(group / "cpu.max") / number_in(group / "cpu.max", 1));
    least = std::fmin(least, number_in(group / "cpu.cfs_quota_us") / number_in(group / "cpu.cfs_period_us"));
  }
  return least;
}

double memory_headroom(const fs::path& process) {
  double least = INFINITY;
  for (const fs::path& group : folders_of(process, "memory")) {
    const auto headroom = [&](const char* limit, const char* usage, const char* prefix) {
      return number_in(group / limit) - std::fmax(number_in(group / usage) - cached_bytes(group, prefix), 0);
    };
    least = std::fmin(least, headroom("memory.max", "memory.current", ""));
    least = std::fmin(least, headroom("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"));
  }
  return std::max(least, 0.0);
}

}  // namespace onefold::detail
