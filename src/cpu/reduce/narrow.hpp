// Rounds results once to float16 or bfloat16, on the CPU. The nearest float32 has the same nearest 16-bit
// float as the exact value, unless it lies just halfway between two. Only then is its line summed again.
#pragma once

#include <span>

#include "cpu/reduce/lines.hpp"

namespace onefold::cpu {

// `wide` has the float32 results of the outputs' query, whose rounded type has 16 bits.
void narrow_lines(const detail::Lines& lines, const float* wide, const detail::Outputs& outputs, int threads);

// Prefix sums, each line's after the other's. They start again at each offset, and those have been checked.
struct WidePrefixes {
  const float* sums;
  std::span<const std::int64_t> offsets;
  bool exclusive;
};

// The lines' steps are in order, and the query is for their sums.
void narrow_prefixes(const detail::Lines& lines, const WidePrefixes& wide, const detail::Outputs& outputs,
                     int threads);

}  // namespace onefold::cpu
