#pragma once

#include <cstdint>

#include "cpu/isa.hpp"

namespace onefold::bench {

// The peer on the CPU: an inexact SIMD sum that prefetches `ahead` bytes. `count` is a multiple of 256.
template <cpu::Isa kIsa, class T>
T plain_sum(const T* values, std::int64_t count, int ahead);

}  // namespace onefold::bench
