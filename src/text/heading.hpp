// What stands above a table's rows: a title, the names and the units.
#pragma once

#include "text/reading.hpp"

namespace onefold::text {

struct Heading {
  std::vector<std::string> names;  // none without a header
  bool has_row_names = false;      // R's first column
};

// Moves the reading's body past it. Throws FileError where a line could be either heading or data.
Heading find_heading(Reading& reading, const TableOptions& options, std::vector<std::string>& notes);

}  // namespace onefold::text
