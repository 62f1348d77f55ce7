// Reductions by label, and weighted histograms, on the CPU.
#pragma once

#include "cpu/targets.hpp"
#include "fold/binning.hpp"
#include "fold/group_table.hpp"
#include "plan/lines.hpp"

namespace onefold::cpu {

// `lines` is one line, whose companion holds the keys. A bad label is reported to the outputs' faults.
void reduce_groups(const detail::Lines& lines, const detail::Grouping& grouping,
                   const detail::Outputs& outputs, int threads);

// What follows is between groups.cpp and the SIMD kernels.
inline constexpr int kGroupBatch = 256;

template <Target kTarget>
void include_exponents(const detail::Elements& run, detail::ExponentRange& range);

// For up to kGroupBatch keys, where each one's state starts in a table, or -1. False if there is any -1.
template <Target kTarget>
bool find_states(const detail::Grouping& grouping, int words, const detail::Elements& keys,
                 std::int64_t* starts);

// Adds those elements, if they are finite and the layout has only sums.
template <Target kTarget>
bool add_if_plain(const detail::GroupLayout& layout, const detail::Elements& batch,
                  const std::int64_t* starts, std::int64_t* table);

}  // namespace onefold::cpu
