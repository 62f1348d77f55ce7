// Dot products on the CPU.
#pragma once

#include "cpu/isa.hpp"
#include "onefold/exact/totals.hpp"
#include "reduce/plan_lines.hpp"

namespace onefold::cpu {

// `lines` is one line, with a second operand of its type. The result is for put_total().
detail::Sums dot(const detail::Lines& lines, int threads);

// One thread's part: at most 2^28 products. The caller carries the sums after.
template <Isa kIsa>
void add_products(const detail::Elements& first, const void* second, detail::Totals& totals);

}  // namespace onefold::cpu
