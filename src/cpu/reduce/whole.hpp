// Whole-array reductions on the CPU.
#pragma once

#include "cpu/isa.hpp"
#include "onefold/core/query.hpp"
#include "onefold/exact/totals.hpp"

namespace onefold::cpu {

detail::Totals reduce(const detail::Elements& input, detail::Pass pass, int threads);

// One thread's part: adds a run of at most 2^28 elements, the first of them at `position`, to `totals`.
// The caller sets the default floating-point mode before, and carries the sums after.
template <Isa kIsa>
void accumulate_with(const detail::Elements& run, std::int64_t position, detail::Pass pass,
                     detail::Totals& totals);

// The same for the sum of the elements whose byte of `mask` is not 0.
template <Isa kIsa>
void add_masked(const detail::Elements& run, const std::uint8_t* mask, detail::Totals& totals);

}  // namespace onefold::cpu
