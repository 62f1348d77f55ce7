// From the axes of a strided array to Lines.
#pragma once

#include <vector>

#include "onefold/view.hpp"
#include "reduce/lines.hpp"

namespace onefold::detail {

// Neighbouring lines are closer in memory than a line's own elements: the columns of a matrix.
bool runs_across(const Lines& lines);

struct LinesRequest {
  const char* operation;
  const ArrayView& input;
  std::vector<bool> is_reduced;  // for each axis
  bool in_c_order = false;       // the steps of a line are indices, so they cannot be reordered

  // Each is null, or has the input's shape. With keys, every axis is reduced.
  const ArrayView* second = nullptr;
  const ArrayView* mask = nullptr;
  const ArrayView* keys = nullptr;
};

// Drops axes of length 1, turns reversed ones round, sorts by stride and merges what is evenly spaced.
Lines plan_lines(const LinesRequest& request);

}  // namespace onefold::detail
