// Quantiles by partitioning a copy of the keys: all of a short line's, or the few of a long one's that a
// sample shows to be near.
#pragma once

#include <span>
#include <vector>

#include "reduce/lines.hpp"
#include "select/quantile.hpp"

namespace onefold::cpu {

// A quickselect. `room` is for twice as many keys, and may begin with them if they are not needed again.
detail::Bracket bracket_in(std::span<const std::uint64_t> all, detail::Position position,
                           std::uint64_t* room);

// A key from a scattered place in each of some equal parts of the line, but for NaNs and masked elements.
std::vector<std::uint64_t> sample_keys(const detail::Lines& lines, const detail::Line& line);

// One for each quantile, from one pass. None where counting digits is sooner, where the line is too long, or
// where the sample misled, as it does at most about once in 2000 quantiles.
std::vector<detail::Bracket> brackets_by_sample(const detail::Lines& lines, const detail::Line& line,
                                                const detail::QuantileOutputs& outputs, int threads);

}  // namespace onefold::cpu
