// The ranks that a launcher started. Only the command line links this; src/no_mpi/ stands in without MPI.
#pragma once

#include <functional>

#include "base/ranks.hpp"
#include "mpi/launcher.hpp"

namespace onefold::mpi {

struct Ending {
  int status = 0;
  std::string message = {};  // of a failure
};

// Runs `work` on each rank. If it fails on any, one message goes to `report` and all end with its status.
int run_on_ranks(const std::function<Ending(const detail::Ranks&)>& work,
                 const std::function<void(const std::string&)>& report);

}  // namespace onefold::mpi
