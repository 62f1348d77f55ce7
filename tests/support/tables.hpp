// Running the command line on tables.
#pragma once

#include <gtest/gtest.h>

#include "support/files.hpp"

namespace onefold::testing {

using Words = std::vector<std::string>;

inline Words operator+(Words a, const Words& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// The rows that stats prints, for names without spaces.
std::vector<Row> printed_rows(const Outcome& outcome);

// `script` gets the command line as $0, and then `arguments`.
Outcome run_shell(const std::string& script, const Words& arguments);

// Runs `call`, and while it is refused, again with the first of the `remedies` that the message advises. A
// remedy is advised if the message has each of its options, with the same value or with none.
Outcome follow_advice(Words call, std::vector<Words> remedies);

// Shell code that lets Open MPI start quickly on one machine, as any user and with any number of ranks.
// Its plug-ins leak, and are unloaded before a suppression could name them.
inline constexpr const char* kMpiSettings =
    "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 "
    "OMPI_MCA_btl=self,vader ASAN_OPTIONS=detect_leaks=0 "
    "OMPI_MCA_odls_base_sigkill_timeout=0 OMPI_MCA_rmaps_base_oversubscribe=1;";

// Quoted newlines that hide what looks like rows, missing values, and columns whose type shows only at the
// end.
std::string awkward_table(int rows);

}  // namespace onefold::testing
