// Reductions by label, and weighted histograms, on the CPU.
#pragma once

#include "bins/binning.hpp"
#include "cpu/isa.hpp"
#include "reduce/group_table.hpp"
#include "reduce/plan_lines.hpp"

namespace onefold::cpu {

// `lines` is one line, with keys. A bad label is reported to the outputs' faults.
void reduce_groups(const detail::Lines& lines, const detail::Grouping& grouping,
                   const detail::Outputs& outputs, int threads, const detail::FinishSums& finish = {});

// What follows is between groups.cpp and the SIMD kernels.
inline constexpr int kGroupBatch = 256;

template <Isa kIsa>
void include_magnitudes(const detail::Elements& run, detail::MagnitudeRange& range);

// For up to kGroupBatch keys, where each one's state starts in a table, or -1. False if there is any -1.
template <Isa kIsa>
bool find_states(const detail::Grouping& grouping, int words, const detail::Elements& keys,
                 std::int64_t* starts);

// Adds those elements, if they are finite and the layout has only sums.
template <Isa kIsa>
bool add_if_finite(const detail::GroupLayout& layout, const detail::Elements& batch,
                   const std::int64_t* starts, std::int64_t* table);

}  // namespace onefold::cpu
