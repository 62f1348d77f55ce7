// Weighted statistics, higher moments, counts and norms, from their textbook definitions in GMP's rationals.
#pragma once

#include <optional>
#include <vector>

#include "support/oracle.hpp"

namespace onefold::testing {

// The elements of one result, and those of the second operand beside them if there is one.
struct Line {
  DType type;
  std::optional<DType> second_type;
  std::vector<std::uint64_t> values;
  std::vector<std::uint64_t> seconds;
};

// An integer's digits, a float's bits as digits, or "negative weight". `result` is its type.
std::string expected_formula(std::string_view name, const Line& line, Ask ask, DType result);

}  // namespace onefold::testing
