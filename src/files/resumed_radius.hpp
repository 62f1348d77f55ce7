#pragma once

#include "onefold/core/pair_calls.hpp"

namespace onefold::io {

// The greatest distance in the file of the pairs within `radius`, which is checked. An unfinished file that
// was begun with the radius's bare value is finished with it, so that what it holds stays of use.
// `output` is the first of the words that such a file adds to its fingerprint.
double farthest_in_file(const detail::PlannedPairs& pairs, Radius radius, const std::string& path,
                        SaveOptions options, std::uint64_t output, const detail::Context& context);

}  // namespace onefold::io
