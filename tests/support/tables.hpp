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

// Quoted newlines that hide what looks like rows, missing values, and columns whose type shows only at the
// end.
std::string awkward_table(int rows);

}  // namespace onefold::testing
