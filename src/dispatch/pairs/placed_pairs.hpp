// Puts an all-pairs job in its context, and brings its inputs to where they are needed.
#pragma once

#include <memory>

#include "pairs/frame_plan.hpp"

namespace onefold::detail {

// A plan whose inputs are on the host, or on the current GPU; it owns the copies that this took.
class PlacedPlan {
 public:
  // Waits for `stream` if it copies.
  PlacedPlan(const PairPlan& plan, bool on_device, Stream stream);

  const PairPlan& plan() const { return plan_; }

 private:
  PairPlan plan_;
  std::shared_ptr<void> copies_[2];
};

// A copy on the other side of the bus, with the same strides, held by `memory`.
Rows copy_across(const Rows& rows, bool to_device, Stream stream, std::shared_ptr<void>& memory);

// Where a job runs: as its context says, or else on the GPU that holds its inputs or `output`, or else on the
// CPU. Throws unless all that claims to be on a GPU is on that one.
Device choose_device(const PairPlan& plan, const Context& context, const Elements& output = {});

// Runs the checks that read data, if there are any, on a host copy.
void check_data_anywhere(const PairPlan& plan, Stream stream);

// Runs `work`, with `device` current if it is a GPU.
void run_on(Device device, const std::function<void()>& work);

// run_in() for an output that waits, and so is refused while the stream is being captured.
void run_waiting(const PlannedPairs& pairs, const Context& context, const std::function<void()>& work);

// The job's report of progress, after a look for the context's stop. Empty if it has neither, and then the
// work need not be cut into steps.
Progress progress_of(const PairJob& job, const Context& context);

}  // namespace onefold::detail
