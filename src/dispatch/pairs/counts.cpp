// How many pairs lie within a radius: by a Finder, or as a histogram's one bin.
#include <numeric>

#include "base/float_mode.hpp"
#include "cuda/pair_lists.hpp"
#include "dispatch/pairs/bins.hpp"
#include "dispatch/pairs/hit_search.hpp"
#include "dispatch/pairs/hits.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/shares.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

int64_t sum_of_counts(const PairSearch& search, const uint32_t* counts, int64_t rows) {
  if (!search.on_gpu()) return std::reduce(counts, counts + rows, int64_t{0});
  const auto wide = search.filled<int64_t>(static_cast<double>((2 * rows) + 1), 0, "pairs: the rows' counts");
  cuda::widen_counts(counts, rows, wide.get(), search.stream());
  return cuda::add_up_counts(wide.get(), rows, wide.get() + rows, search.stream()).hits;
}

int64_t count_in_frame(const PairJob& job, const FramePlan& frame, double farthest, const Context& context) {
  int64_t count = 0;
  PairSearch::run(job, own_rows(frame, ranks_of(context)), {}, context, [&](PairSearch& search) {
    const PairPlan& plan = search.plan();
    const Pairing pairing = search.is_whole()  ? Pairing::later_position
                            : plan.order.upper ? Pairing::later_index
                                               : Pairing::all;
    const int64_t rows = search.rows().count;
    const auto counts = search.filled<uint32_t>(static_cast<double>(rows), 0, "pairs: the rows' counts");
    Finder::of(search, farthest)
        ->hits(plan.row_end, pairing, {farthest, plan.row_first, counts.get()}, search.progress().next(1));
    count = sum_of_counts(search, counts.get(), rows);
  });
  ranks_of(context).combine(Ranks::Combine::add, std::span(&count, 1));
  return count;
}

bool is_counted_by_finder(const PlannedPairs& pairs, const Context& context) {
  const PairJob& job = pairs.job();
  const PairPlan& plan = pairs.framed().plan;
  const bool excludes = job.exclude.first || job.exclude.second;
  if (plan.metric.formula == FormulaId::dot) {
    if (excludes) throw ArgumentError("pairs: a count by the metric dot takes no exclude");
    return true;
  }
  if (pairs.framed().frames == 0) return false;
  const bool on_gpu = choose_device(plan, context).is_gpu();
  // A histogram takes small frames together, which keeps every thread busy.
  const bool few_frames = pairs.framed().frames == 1 || plan.b.count >= (on_gpu ? 1 << 16 : 1024);
  return few_frames && !excludes && !job.boxes && (job.images != Images::all || job.index) &&
         Finder::counts_sooner(job, plan, on_gpu);
}

std::vector<int64_t> count_by_finder(const PlannedPairs& pairs, double farthest, const Context& context) {
  const FramePlan& framed = pairs.framed();
  std::vector<int64_t> counts(pairs.job().per_frame ? framed.frames : 1);
  if (pairs.job().index && pairs.job().images == Images::all) {
    HitSearch::run(pairs, farthest, {}, 1, context, [&](const HitSearch& hits) { counts[0] = hits.count(); });
    return counts;
  }
  for (int64_t number = 0; number < framed.frames; ++number) {
    FramePlan frame = framed;
    frame.frames = 1;
    frame.plan.a = Frames{framed.plan.a, framed.frames, framed.strides[0]}[number];
    frame.plan.b = Frames{framed.plan.b, framed.frames, framed.strides[1]}[number];
    counts[pairs.job().per_frame ? number : 0] += count_in_frame(pairs.job(), frame, farthest, context);
  }
  return counts;
}

}  // namespace

std::vector<int64_t> counts_by_frame(const PlannedPairs& pairs, Radius radius, const Context& context) {
  const DefaultFloatMode mode;
  const double farthest = checked_farthest(pairs, radius);
  std::vector<int64_t> counts;
  run_waiting(pairs, context, [&] {
    counts =
        is_counted_by_finder(pairs, context)
            ? count_by_finder(pairs, farthest, context)
            : bin_pairs(pairs, bin_job({0, farthest}, {}, pairs, context.stream), context).histogram.counts;
  });
  return counts;
}

int64_t count_within(const PlannedPairs& pairs, Radius radius, const Context& context) {
  const std::vector<int64_t> counts = counts_by_frame(pairs, radius, context);
  return std::reduce(counts.begin(), counts.end());
}

}  // namespace onefold::detail
