// Whether a table's first row of numbers names its columns, as years, wavelengths and pandas' 0, 1, 2 do.
#pragma once

#include <span>

#include "text/reading.hpp"

namespace onefold::text {

enum class Labels : std::uint8_t { no, perhaps, surely };

// `first` and `others` fit the reading, and there are others. It looks at the reading's header too.
Labels are_labels(const Reading& reading, const Record& first, std::span<const Record* const> others);

}  // namespace onefold::text
