// The ranks that a launcher started. Only the command line links this; src/no_mpi/ stands in without MPI.
#pragma once

#include <cstdlib>
#include <functional>
#include <string_view>

#include "base/ranks.hpp"

namespace onefold::mpi {

// Starting MPI takes hundreds of milliseconds, so it waits for a sign of a launcher.
inline bool is_launched() {
  const auto setting = [](const char* name) -> std::string_view {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
  };
  if (setting("ONEFOLD_MPI") == "0") return false;
  for (const char* size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (setting(size) == "1") return false;
  }
  return !setting("OMPI_COMM_WORLD_SIZE").empty() || !setting("PMIX_RANK").empty() ||
         !setting("PMI_RANK").empty();
}

struct Ending {
  int status = 0;
  std::string message = {};  // of a failure
};

// Runs `work` on each rank. If it fails on any, one message goes to `report` and all end with its status.
int run_on_ranks(const std::function<Ending(const detail::Ranks&)>& work,
                 const std::function<void(const std::string&)>& report);

}  // namespace onefold::mpi
