// Points that are checked and arranged once, for any number of searches. Nothing changes it afterwards, so
// threads share it freely.
#pragma once

#include "dispatch/pairs/finder.hpp"

namespace onefold::detail {

struct PointIndex {
  Metric metric;
  Device device = Device::cpu();
  ArrayView points;  // its own copy, in C order
  std::shared_ptr<void> memory;

  // What a PairSearch found of them, unless there are none.
  Frames measured = {};  // the same, or what the metric makes of them
  std::shared_ptr<void> measured_memory = nullptr;
  Survey survey = Survey::none();
  Space space = {};
  ArrangedColumns arranged = {};
};

}  // namespace onefold::detail
