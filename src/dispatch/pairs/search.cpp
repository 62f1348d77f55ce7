#include "dispatch/pairs/search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/float_mode.hpp"
#include "base/paths.hpp"
#include "base/stop.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/pairs/backend.hpp"
#include "cpu/pairs/embedding.hpp"
#include "cuda/pair_backend.hpp"
#include "cuda/pairs.hpp"
#include "dispatch/pairs/index.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "onefold/error.hpp"
#include "pairs/checks.hpp"

namespace onefold::detail {
namespace {

constexpr int64_t kMostPositions = INT32_MAX;

// Pruned columns have at most 2^this many parts, so the tasks that find nothing are not quadratic in number.
constexpr int kMostPrunedSplits = 6;

// All the frames' elements as one run, from the lowest address.
Rows span_of(const Frames& frames) {
  const Extent first = extent_of(frames[frames.stride < 0 ? frames.count - 1 : 0]);
  const int64_t count =
      (first.bytes / size_of(frames.rows.type)) + ((frames.count - 1) * std::abs(frames.stride));
  return {first.first, frames.rows.type, first.bytes == 0 ? 0 : count};
}

Frames moved_across(Frames frames, bool to_device, Stream stream, std::shared_ptr<void>& memory) {
  const Rows whole = span_of(frames);
  const auto offset = static_cast<const char*>(frames.rows.data) - static_cast<const char*>(whole.data);
  frames.rows.data = static_cast<const char*>(copy_across(whole, to_device, stream, memory).data) + offset;
  return frames;
}

// Farther out, float64 cannot tell where in the box a point is.
double coordinate_limit(const FramePlan& framed) {
  return framed.boxes.empty() ? INFINITY : lesser(0x1p50 * least_width(framed), 1e307);
}

std::string_view text_of(PointFault fault, Preparation preparation) {
  if (fault == PointFault::nan) return "has a NaN coordinate";
  if (fault == PointFault::infinite) return "has an infinite coordinate";
  if (fault == PointFault::too_far) return "lies more than 2^50 boxes from the origin";
  return preparation == Preparation::unit_length ? "is zero, so it has no cosine"
                                                 : "is constant, so it has no correlation";
}

}  // namespace

Share ProgressMeter::next(double weight) {
  const double start = std::exchange(started_, started_ + weight);
  return [this, start, weight](double share) {
    const double done = lesser(start + (share * weight), 1 - 1e-9) * static_cast<double>(total_);
    reported_ = greater(reported_, static_cast<int64_t>(done));
    if (report_) report_(reported_, total_);
  };
}

void ProgressMeter::finish() {
  if (report_) report_(total_, total_);
}

void check_search(const PlannedPairs& pairs, std::string_view output) {
  if (!std::holds_alternative<Metric>(pairs.job().function)) {
    throw ArgumentError(
        join("pairs: ", output, " needs a metric; for single values, euclidean is the absolute difference"));
  }
  const FramePlan& framed = pairs.framed();
  const int64_t points = greater(framed.plan.a.count, framed.plan.b.count);
  if (int128{framed.frames} * (points + kLeaf) > kMostPositions) {
    throw ArgumentError(
        join("pairs: ", output, " takes fewer than 2^31 points, not ", framed.frames, " x ", points));
  }
}

void PairSearch::run(const PairJob& job, const FramePlan& framed, const Elements& output,
                     const Context& context, const std::function<void(PairSearch&)>& work) {
  const Device device = choose_device(framed.frames > 0 ? framed.plan : PairPlan{}, context, output);
  if (job.index && framed.size() > 0 && device != job.index->device) {
    throw ArgumentError(
        join("pairs: the index is on ", job.index->device.name(), ", and the job on ", device.name()));
  }
  run_on(device, [&] {
    if (framed.frames == 0) return;
    const DefaultFloatMode mode;
    PairSearch search(job, framed, device, context);
    if (framed.size() > 0) work(search);
    search.progress_.finish();
  });
}

PairSearch::PairSearch(const PairJob& job, const FramePlan& framed, Device device, const Context& context)
    : plan_(framed.plan),
      stream_(context.stream),
      threads_(cpu::thread_count(context.threads)),
      index_(plan_.b.count > 0 ? job.index.get() : nullptr),
      inputs_{{plan_.a, framed.frames, framed.strides[0]}, {plan_.b, framed.frames, framed.strides[1]}},
      backend_(device.is_gpu() ? cuda::pair_backend(stream_) : cpu::pair_backend(context.threads)),
      progress_(progress_of(job, context), framed.size()) {
  if (plan_.on_device) {
    for (const Frames& input : inputs_)
      cuda::device_of_extent(extent_of(span_of(input)), stream_, "the input");
  }
  if (index_ != nullptr) inputs_[1].rows.count = 0;  // its points have been through all that follows
  for (int64_t frame = 0; frame < framed.frames && needs_data_checks(plan_); ++frame) {
    PairPlan one = plan_;
    one.a = inputs_[0][frame];
    one.b = inputs_[1][frame];
    check_data_anywhere(one, stream_);
    cpu::poll_stop();
  }
  if (plan_.on_device != device.is_gpu()) {
    plan_.on_device = device.is_gpu();
    inputs_[0] = moved_across(inputs_[0], plan_.on_device, stream_, copies_[0]);
    inputs_[1] =
        plan_.one_input ? inputs_[0] : moved_across(inputs_[1], plan_.on_device, stream_, copies_[1]);
    plan_.a = inputs_[0].rows;
    plan_.b = inputs_[1].rows;
  }
  embed(plan_, inputs_, copies_, [&](const Embedding& points) {
    return on_gpu() ? cuda::embed_points(points, stream_) : cpu::embed_points(points, threads_);
  });
  // Any bits are a point, though as a float64 they may read as NaN.
  if (plan_.metric.formula != FormulaId::tanimoto) survey(coordinate_limit(framed));
  if (index_ == nullptr) return;
  inputs_[1] = index_->measured;
  plan_.b = inputs_[1].rows;
  survey_.merge(index_->survey);
  // The places stay those of the index's tree, and the queries may lie farther out.
  const double slack = space_.slack;
  space_ = index_->space;
  space_.slack = greater(space_.slack, slack);
}

PairSearch::PairSearch(const PairSearch& whole, const BoxRun& frames, int threads)
    : plan_(whole.plan_),
      stream_(whole.stream_),
      threads_(threads),
      index_(whole.index_),
      backend_(threads == whole.threads_ ? whole.backend_ : cpu::pair_backend(threads)),
      progress_(nullptr, 0),
      survey_(whole.survey_),
      space_(whole.space_) {
  for (int side = 0; side < 2; ++side)
    inputs_[side] = {whole.inputs_[side][frames.first], frames.frames, whole.inputs_[side].stride};
  plan_.a = inputs_[0].rows;
  plan_.b = inputs_[1].rows;
  if (frames.box == nullptr) return;
  plan_.metric = plan_metric(metric::periodic(*frames.box), plan_.a.dimensions, plan_.metric.single);
  space_ = space_of(plan_.metric, plan_.a.dimensions, survey_.magnitude);
}

void PairSearch::record_columns(PointIndex& index) const {
  index.measured = inputs_[1];
  index.measured_memory = copies_[0];
  index.survey = survey_;
  index.space = space_;
}

void PairSearch::survey(double coordinate_limit) {
  for (int side = 0; side < (plan_.one_input ? 1 : 2); ++side) {
    const Frames& input = inputs_[side];
    if (input.rows.count == 0) continue;
    const Survey found = backend_->survey({input, plan_.metric.preparation, coordinate_limit});
    survey_.merge(found);
    if (found.fault == PointFault::none) continue;
    const std::string frame = input.count > 1 ? join("frame ", found.row / input.rows.count, " of ") : "";
    const char* name = index_ != nullptr ? "the queries" : plan_.input_name(side);
    throw ArgumentError(join("pairs: row ", found.row % input.rows.count, " of ", frame, name, " ",
                             text_of(found.fault, plan_.metric.preparation)));
  }
  space_ = space_of(plan_.metric, plan_.a.dimensions, survey_.magnitude);
}

HeldTree PairSearch::tree(const ChosenRows& selection, bool sorted) const {
  PointTree tree;
  tree.frames = selection.frames.count;
  tree.count = selection.count;
  tree.leaves = divide_up<int64_t>(tree.count, kLeaf);
  tree.height = std::bit_width(static_cast<uint64_t>(tree.leaves - 1));
  const int64_t positions = tree.positions();
  const int dimensions = selection.frames.rows.dimensions;
  const int64_t doubles = positions * (dimensions + (sorted ? kAxes : 0));
  const int64_t nodes = sorted ? tree.frames << (tree.height + 1) : 0;
  const int64_t bytes =
      (doubles * sizeof(double)) + (positions * sizeof(uint32_t)) + (nodes * sizeof(Bounds));
  const auto memory = backend_->allocate(static_cast<double>(bytes), "pairs: a copy of the input");
  auto* const first = static_cast<double*>(memory.get());
  tree.points = {first, positions, dimensions, kLogLeaf};
  tree.indices = reinterpret_cast<uint32_t*>(first + doubles);
  if (sorted) {
    tree.places = {first + (positions * dimensions), positions, kAxes, kLogLeaf};
    tree.nodes = reinterpret_cast<Bounds*>(tree.indices + positions);
  }
  backend_->arrange(selection, space_, tree);
  return {tree, memory};
}

std::pair<HeldTree, HeldTree> PairSearch::trees(bool sorted) const {
  const HeldTree all = tree(columns(), sorted);
  return {is_whole() ? all : tree(rows(), sorted), all};
}

PairTasks PairSearch::tasks(const PointTree& rows, const PointTree& columns, const Route& route) const {
  PairTasks tasks{rows,          columns,     plan_.metric,      space_,
                  route.pairing, route.prune, route.tile_leaves, columns.height};
  const PairBackend::Traits traits = backend_->traits();
  // Parts are halved until a task is short, and the tasks are enough to keep the device busy.
  const int64_t most_leaves = traits.task_cost / (plan_.cost() * route.tile_leaves * kLeaf * kLeaf);
  const int lowest = route.prune ? greater(columns.height - kMostPrunedSplits, 0) : 0;
  // A task of a few leaves would spend most of its time on its rows.
  while (tasks.part_level > lowest && ((int64_t{1} << tasks.part_level) > most_leaves ||
                                       (tasks.count() < traits.least_tasks && tasks.part_level > 3))) {
    --tasks.part_level;
  }
  return tasks;
}

void PairSearch::run(const PairTasks& tasks, const AnySink& sink, const Share& report,
                     int64_t most_in_step) const {
  const PairBackend::Traits traits = backend_->traits();
  const int64_t task_pairs = int64_t{tasks.tile_leaves} * kLeaf * kLeaf << tasks.part_level;
  const int64_t first = greater(traits.step_cost / plan_.cost() / task_pairs, traits.least_tasks);
  if (tasks.prune) note(watched_paths(), Path::tree);
  if (std::holds_alternative<BinFilter>(sink)) note(watched_paths(), Path::filtered_bins);
  if (std::holds_alternative<DistanceSums>(sink)) note(watched_paths(), Path::distance_sums);
  in_steps(tasks.count(), {first, traits.least_tasks / 4, most_in_step}, report,
           [&](TaskRange range) { backend_->run(tasks, sink, range); });
}

}  // namespace onefold::detail
