// Results of 16 bits on the CPU: see reduce/narrower.hpp.
#pragma once

#include "cpu/reduce/lines.hpp"

namespace onefold::cpu {

// `wide` has the float32 results of the outputs' query, whose rounded type has 16 bits.
void narrow_lines(const detail::Lines& lines, const float* wide, const detail::Outputs& outputs, int threads);

}  // namespace onefold::cpu
