// A job whose inputs may have a third, first axis of frames.
#pragma once

#include <vector>

#include "pairs/plan.hpp"

namespace onefold::detail {

// Consecutive frames in one periodic box, which the job holds.
struct BoxRun {
  const Box* box;
  int64_t first;
  int64_t frames;
};

struct FramePlan {
  PairPlan plan;  // of the first frame
  int64_t frames = 1;
  int64_t strides[2] = {};         // between the frames of each input
  std::vector<BoxRun> boxes = {};  // none in open space

  int64_t size() const { return frames * plan.size(); }
};

// The frames in runs of one box, or `singly`. In open space the box is null.
std::vector<BoxRun> runs_of(const FramePlan& framed, bool singly);

// The narrowest of all the frames' widths; infinite in open space.
double least_width(const FramePlan& framed);

}  // namespace onefold::detail
