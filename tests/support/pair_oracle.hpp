// The results of an all-pairs job, one pair at a time, written from docs/pairs.md with the standard library.
// Shares no code with the library.
#pragma once

#include <onefold/pairs.hpp>
#include <optional>

#include "support/samples.hpp"

namespace onefold::testing {

// For inputs on the host, and any function but a tilted box or a functor. None if an integer overflows.
std::optional<Sample> expected_pairs(const detail::PairJob& job);

}  // namespace onefold::testing
