// Runs a histogram's passes, and shares their frames out among threads or a GPU's launches.
#include "dispatch/pairs/bins.hpp"

#include <algorithm>
#include <cmath>

#include "bins/edges.hpp"
#include "cpu/pairs/batches.hpp"
#include "dispatch/pairs/bin_frames.hpp"
#include "dispatch/pairs/near.hpp"
#include "dispatch/pairs/shares.hpp"
#include "onefold/error.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

// Small frames with boxes of their own are shared out whole, since one is too little work to share.
bool suits_one_thread_each(const PairSearch& search, std::span<const BoxRun> runs) {
  const int64_t threads = search.threads();
  const int64_t frames = std::ranges::max(runs, {}, &BoxRun::frames).frames;
  const int64_t points = frames * greater(search.plan().a.count, search.plan().b.count);
  return threads > 1 && runs.size() > 1 && points <= (std::ssize(runs) >= 4 * threads ? 1 << 15 : 1 << 11);
}

void bin_on_one_thread_each(const PlacedBins& placed, PairSearch& search) {
  const int threads = search.threads();
  cpu::each_task_in_steps(std::ssize(placed.runs), {threads, threads}, threads, search.progress().next(1),
                          [&](int /*worker*/, int64_t run) {
                            PairSearch part = search.part(placed.runs[run], 1);
                            bin_frames(placed, part, {&run, 1}, part.progress(), 1);
                          });
}

// Enough to fill a GPU many times over, in a few hundred megabytes.
int64_t most_in_batch(const PlacedBins& placed, const PairPlan& plan) {
  const int64_t coordinates =
      (greater(plan.a.count, plan.b.count) + kLeaf) * greater(plan.a.dimensions, kAxes);
  const int64_t words = placed.totals.per_frame() ? placed.sink.words() : 1;
  return std::clamp<int64_t>(lesser((3 << 21) / coordinates, (1 << 24) / words), 1, 1 << 13);
}

// A GPU takes many frames in one launch, though they have boxes or results of their own, for as long as the
// boxes have one formula. Calls `add(frames, runs)`, with the first one's box and the run of each.
template <class Add>
void each_batch(std::span<const BoxRun> runs, int64_t most, Add add) {
  BoxRun batch = {runs[0].box, 0, 0};
  std::vector<int64_t> numbers;
  const auto is_tilted = [](const BoxRun& run) { return run.box != nullptr && run.box->is_tilted(); };
  bool tilted = is_tilted(batch);
  for (int64_t number = 0; number < std::ssize(runs); ++number) {
    const BoxRun& run = runs[number];
    const bool was_tilted = std::exchange(tilted, is_tilted(run));
    for (int64_t frame = run.first; frame < run.first + run.frames; ++frame, ++batch.frames) {
      if (batch.frames == most || (frame == run.first && tilted != was_tilted))
        add(std::exchange(batch, {run.box, frame, 0}), std::exchange(numbers, {}));
      numbers.push_back(number);
    }
  }
  add(batch, numbers);
}

void run_pass(const PairJob& job, const FramePlan& own, const BinWork& work, const Context& context) {
  PairSearch::run(job, own, {}, context, [&](PairSearch& search) {
    const PlacedBins placed(work, search, own);
    const auto add = [&](const BoxRun& frames, std::span<const int64_t> runs) {
      bin_frames(placed, search.part(frames, search.threads()), runs, search.progress(),
                 static_cast<double>(frames.frames) / static_cast<double>(own.frames));
    };
    // Each box has a lattice of its own, so images take no batches.
    if (search.on_gpu() && placed.runs.size() > 1 && work.pass != BinPass::images)
      return each_batch(placed.runs, most_in_batch(placed, search.plan()), add);
    if (!search.on_gpu() && suits_one_thread_each(search, placed.runs))
      return bin_on_one_thread_each(placed, search);
    for (int64_t run = 0; run < std::ssize(placed.runs); ++run) add(placed.runs[run], {&run, 1});
  });
}

}  // namespace

BinJob bin_job(std::vector<double> edges, const PerPoint& labels, const PlannedPairs& pairs, Stream stream) {
  const PairPlan& plan = pairs.framed().plan;
  check_edges("pairs", edges);
  BinJob bins{std::move(edges)};
  if (labels.first || labels.second) bins.labels = indices_by_label(labels, plan, stream);
  bins.molecules = molecules_of(pairs.job().exclude, plan, stream);
  return bins;
}

Binned bin_pairs(const PlannedPairs& pairs, const BinJob& bins, const Context& context) {
  const FramePlan& framed = pairs.framed();
  const bool has_images = reaches_images(pairs, bins.edges.back());
  // The walk over near pairs does not rescale its squares.
  for (const double edge : bins.edges) {
    if ((has_images || bins.cone) && edge > 0) most_square_within(edge, "an edge or a radius");
  }
  if (has_images && bins.edges.back() == INFINITY)
    throw ArgumentError("pairs: all images within an infinite distance are too many");
  const bool has_terms =
      framed.size() > 0 || (has_images && framed.plan.a.count > 0 && framed.plan.one_input);

  const Ranks& ranks = ranks_of(context);
  const FramePlan own = own_rows(framed, ranks);
  BinTotals totals(pairs, bins, has_terms, own.size());
  const Molecules molecules(bins);
  // Only the first pass, which is the longest, reports.
  const PairJob& job = pairs.job();
  const PairJob quiet{job.a, job.b, job.function, job.result};
  if (has_images)
    run_pass(job, own_rows(with_own_images(framed), ranks), {bins, molecules, BinPass::images, totals},
             context);
  run_pass(has_images ? quiet : job, own, {bins, molecules, BinPass::nearest, totals}, context);
  if (!bins.molecules[0].empty()) run_pass(quiet, own, {bins, molecules, BinPass::excluded, totals}, context);
  return std::move(totals).finish(ranks);
}

}  // namespace onefold::detail
