// What the environment says of the launcher that started this process.
#pragma once

#include <cstdlib>
#include <string_view>

namespace onefold::mpi {

inline std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// The variable that holds the number of ranks, or null. An mpirun inside a Slurm step inherits Slurm's
// variables, which then describe the step and not this job, so they come last.
inline const char* count_variable() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (!setting(name).empty()) return name;
  }
  return nullptr;
}

// Starting MPI takes hundreds of milliseconds, so it waits for a sign of a launcher and of other ranks.
inline bool is_launched() {
  if (setting("ONEFOLD_MPI") == "0") return false;
  if (const char* name = count_variable(); name != nullptr && setting(name) == "1") return false;
  return !setting("OMPI_COMM_WORLD_SIZE").empty() || !setting("PMIX_RANK").empty() ||
         !setting("PMI_RANK").empty();
}

}  // namespace onefold::mpi
