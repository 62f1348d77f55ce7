// Which delimiter a table has.
#pragma once

#include "text/reading.hpp"

namespace onefold::text {

// Tries each delimiter, unless the options name one. Throws FileError where commas could be either delimiters
// or part of the numbers.
Reading best_reading(const Head& head, const TableOptions& options, std::vector<std::string>& notes);

}  // namespace onefold::text
