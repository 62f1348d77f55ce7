#include "mpi/world.hpp"

namespace onefold::mpi {

int run_on_ranks(const std::function<Ending(const detail::Ranks&)>& /*work*/,
                 const std::function<void(const std::string&)>& report) {
  report(
      "this build has no MPI, so each rank would do the whole job; build with -DONEFOLD_MPI=ON, or set "
      "ONEFOLD_MPI=0 for separate runs");
  return 1;
}

}  // namespace onefold::mpi
