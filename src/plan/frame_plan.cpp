#include "plan/frame_plan.hpp"

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {

FramePlan plan_frames(const PairJob& job) {
  const auto has_frames = [](const ArrayView& view) {
    return view.shape.size() == 3 && view.strides.size() == 3;
  };
  const ArrayView& b = job.b ? *job.b : job.a;
  if (!has_frames(job.a) && !has_frames(b)) return {plan_pairs(job)};
  if (!has_frames(job.a) || !has_frames(b) || job.a.shape[0] != b.shape[0] || b.shape[0] < 0) {
    throw ArgumentError(join("pairs: the inputs have shapes ", shape_text(job.a.shape), " and ",
                             shape_text(b.shape), "; they need the same number of frames"));
  }
  // With no frames there may be no data to point to either.
  const auto first_frame = [](ArrayView view) {
    static constexpr double kNoData = 0;
    if (view.shape[0] == 0) view.data = &kNoData;
    view.shape.erase(view.shape.begin());
    view.strides.erase(view.strides.begin());
    return view;
  };
  PairJob one = job;
  one.a = first_frame(job.a);
  if (job.b) one.b = first_frame(b);
  FramePlan framed{plan_pairs(one), b.shape[0], {job.a.strides[0], b.strides[0]}};
  if (int128{framed.frames} * framed.plan.size() > INT64_MAX)
    throw ArgumentError("pairs: there are more than 2^63 pairs");
  return framed;
}

}  // namespace onefold::detail
