// The limits that a container, systemd or a batch system sets through control groups, of version 1 or 2.
// Those of the process's own group hold, and those of each group above it.
#pragma once

#include <filesystem>

namespace onefold::detail {

// Both are infinite where there is no limit. `process` is the folder that has `cgroup` and `mountinfo`.

// How many CPUs the quota can keep busy; it may be a fraction.
double cpu_quota(const std::filesystem::path& process = "/proc/self");

// The bytes that can still be allocated. Cached files give way, so they count as free.
double memory_headroom(const std::filesystem::path& process = "/proc/self");

}  // namespace onefold::detail
