#include "pairs/frame_plan.hpp"

#include <algorithm>
#include <cmath>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"
#include "pairs/box.hpp"

namespace onefold::detail {
namespace {

std::vector<BoxRun> one_box(const PairJob& job, int64_t frames) {
  const auto* metric = std::get_if<Metric>(&job.function);
  if (metric == nullptr || metric->box.dimensions() == 0) return {};
  return {{&metric->box, 0, frames}};
}

// Three frames' lengths look just like three lattice vectors, and would give a plausible, wrong result.
void refuse_lengths_as_vectors(const Box& box, int64_t frames) {
  if (!box.is_tilted() || box.dimensions() != frames) return;
  for (const std::vector<double>& row : box.vectors()) {
    if (std::ranges::min(row) <= 0) return;
  }
  throw ArgumentError(join("pairs: the box has ", frames, " rows and no zeros, and there are ", frames,
                           " frames, so its rows could be lattice vectors or each frame's lengths; give "
                           "boxes instead, with the lengths or the lattice vectors of each frame"));
}

std::vector<BoxRun> checked_boxes(const PairJob& job, const FramePlan& framed) {
  const std::vector<Box>& boxes = *job.boxes;
  const auto* metric = std::get_if<Metric>(&job.function);
  if (metric == nullptr || metric->kind != MetricKind::euclidean)
    throw ArgumentError("pairs: boxes need the euclidean metric");
  if (metric->box.dimensions() > 0) throw ArgumentError("pairs: give either a box or boxes, not both");
  if (std::ssize(boxes) != framed.frames)
    throw ArgumentError(join("pairs: there are ", framed.frames, " frames and ", boxes.size(), " boxes"));
  const int dimensions = framed.plan.a.dimensions;
  const DefaultFloatMode mode;
  MetricPlan trial = framed.plan.metric;
  std::vector<BoxRun> runs;
  runs.reserve(boxes.size());
  for (int64_t frame = 0; frame < framed.frames; ++frame) {
    const Box& box = boxes[frame];
    if (frame > 0 && box.vectors() == boxes[frame - 1].vectors()) {
      ++runs.back().frames;
      continue;
    }
    if (box.dimensions() != dimensions) {
      throw ArgumentError(join("pairs: the box of frame ", frame, " has ", box.dimensions(),
                               " dimensions and the points have ", dimensions));
    }
    // Refuses it before any work. What float32 takes, float64 does too.
    trial.single ? set_box(box, trial.in_float) : set_box(box, trial.in_double);
    runs.push_back({&box, frame, 1});
  }
  return runs;
}

FramePlan plan_one_frame(const PairJob& job) {
  if (job.per_frame) {
    throw ArgumentError(
        join("pairs: a result for each frame is for a histogram, g(r) or count of a stack of frames, and the "
             "input has shape ",
             shape_text(job.a.shape)));
  }
  return {.plan = plan_pairs(job), .boxes = one_box(job, 1)};
}

FramePlan plan_frames(const PairJob& job) {
  const auto has_frames = [](const ArrayView& view) {
    return view.shape.size() == 3 && view.strides.size() == 3;
  };
  const ArrayView& b = job.b ? *job.b : job.a;
  if (!has_frames(job.a) && !has_frames(b)) return plan_one_frame(job);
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
  one.boxes.reset();
  FramePlan framed{plan_pairs(one), b.shape[0], {job.a.strides[0], b.strides[0]}};
  if (int128{framed.frames} * framed.plan.size() > INT64_MAX)
    throw ArgumentError("pairs: there are more than 2^63 pairs");
  framed.boxes = job.boxes ? checked_boxes(job, framed) : one_box(job, framed.frames);
  if (!job.boxes && !framed.boxes.empty()) refuse_lengths_as_vectors(*framed.boxes[0].box, framed.frames);
  return framed;
}

}  // namespace

PlannedPairs::PlannedPairs(PairJob job, bool takes_frames)
    : job_(std::make_shared<PairJob>(std::move(job))),
      framed_(std::make_shared<FramePlan>(takes_frames ? plan_frames(*job_) : plan_one_frame(*job_))) {
  if (!takes_frames && (job_->exclude.first || job_->exclude.second))
    throw ArgumentError(
        "pairs: exclude is for a histogram, g(r), a count of all the pairs or a kernel's sum");
}

Shape PlannedPairs::shape() const { return framed_->plan.shape(); }
int64_t PlannedPairs::size() const { return framed_->size(); }

std::vector<BoxRun> runs_of(const FramePlan& framed, bool singly) {
  std::vector<BoxRun> runs = framed.boxes;
  if (runs.empty()) runs.push_back({nullptr, 0, framed.frames});
  if (!singly) return runs;
  std::vector<BoxRun> frames;
  for (const BoxRun& run : runs) {
    for (int64_t frame = 0; frame < run.frames; ++frame) frames.push_back({run.box, run.first + frame, 1});
  }
  return frames;
}

double least_width(const FramePlan& framed) {
  double least = INFINITY;
  for (const BoxRun& run : framed.boxes) least = std::min(least, run.box->least_width());
  return least;
}

}  // namespace onefold::detail
