// From the axes of a strided array to Lines.
#pragma once

#include <span>
#include <vector>

#include "onefold/view.hpp"
#include "reduce/lines.hpp"

namespace onefold::detail {

// Joins each loop to the one before where it goes on from it. They come fastest first, and none has length 1.
LoopNest nest_of(const char* operation, std::span<const LoopNest::Loop> loops);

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
