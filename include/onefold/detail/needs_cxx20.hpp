// Included before any use of C++20, so that an older standard gets this as its first error.
#pragma once

#if __cplusplus < 202002L
#error "onefold's full API needs C++20: compile with -std=c++20. <onefold/accumulator.hpp> needs only C++17."
#endif
