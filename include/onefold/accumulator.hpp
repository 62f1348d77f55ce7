// Exact sums inside your own loops and kernels. It needs only C++17, and no compiler flag changes a result.
// See docs/accumulators.md.
#pragma once

#if __cplusplus < 201703L
#error "<onefold/accumulator.hpp> needs C++17: compile with -std=c++17."
#endif

#include "onefold/accumulator/accumulator.hpp"
#include "onefold/accumulator/accumulators.hpp"
#include "onefold/accumulator/pending_adds.hpp"
#ifdef __CUDACC__
#include "onefold/accumulator/block_sum.cuh"
#endif
