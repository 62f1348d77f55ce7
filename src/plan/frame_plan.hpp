// A job whose inputs may have a third, first axis of frames.
#pragma once

#include "plan/pair_plan.hpp"

namespace onefold::detail {

struct FramePlan {
  PairPlan plan;  // of the first frame
  int64_t frames = 1;
  int64_t strides[2] = {};  // between the frames of each input

  int64_t size() const { return frames * plan.size(); }
};

FramePlan plan_frames(const PairJob& job);

}  // namespace onefold::detail
