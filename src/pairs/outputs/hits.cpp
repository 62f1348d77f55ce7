#include "pairs/outputs/hits.hpp"

#include <algorithm>
#include <numeric>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "dispatch/placed_pairs.hpp"
#include "onefold/error.hpp"
#include "pairs/embedding.hpp"
#include "pairs/outputs/hit_search.hpp"
#include "pairs/outputs/shares.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

constexpr double kCountingShare = 0.5;  // of the progress of a list

void require_room_for_list(int64_t hits, int64_t bytes_each, bool may_be_saved) {
  require_host_memory(
      static_cast<double>(hits) * static_cast<double>(bytes_each),
      join("pairs: the list of ", hits, " hits", may_be_saved ? ", which could go to a file instead," : ""));
}

int64_t count_in_frame(const PairJob& job, const FramePlan& frame, double farthest, const Context& context) {
  int64_t count = 0;
  PairSearch::run(job, own_rows(frame, ranks_of(context)), {}, context, [&](PairSearch& search) {
    const PairPlan& plan = search.plan();
    const Pairing pairing = search.is_whole()  ? Pairing::later_position
                            : plan.order.upper ? Pairing::later_index
                                               : Pairing::all;
    std::vector<uint32_t> counts(search.rows().count);
    Finder::of(search, farthest)
        ->hits(plan.row_end, pairing, {farthest, plan.row_first, counts.data()}, search.progress().next(1));
    count = std::reduce(counts.begin(), counts.end(), int64_t{0});
  });
  ranks_of(context).combine(Ranks::Combine::add, std::span(&count, 1));
  return count;
}

}  // namespace

bool is_counted_by_finder(const PlannedPairs& pairs, const Context& context) {
  const PairJob& job = pairs.job();
  const PairPlan& plan = pairs.framed().plan;
  const bool excludes = job.exclude.first || job.exclude.second;
  if (plan.metric.formula == FormulaId::dot) {
    if (excludes) throw ArgumentError("pairs: a count by the metric dot takes no exclude");
    return true;
  }
  // A histogram takes small frames together, which keeps every thread busy.
  const bool few_frames = pairs.framed().frames == 1 || plan.b.count >= 1024;
  return few_frames && !excludes && !job.boxes && (job.images != Images::all || job.index) &&
         Finder::counts_sooner(job, plan) && !choose_device(plan, context).is_gpu();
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

double checked_farthest(const PlannedPairs& pairs, Radius radius) {
  check_search(pairs, "a search within a radius");
  check_radius(pairs.job(), pairs.framed(), radius);
  if (pairs.framed().plan.metric.formula == FormulaId::dot) radius.value = -radius.value;
  return farthest_within(radius, pairs.job().result);
}

void with_hits(const PlannedPairs& pairs, double farthest, const std::function<void(const HitList&)>& use,
               const Context& context) {
  bool used = false;
  HitSearch::run(pairs, farthest, {}, kCountingShare, context, [&](const HitSearch& hits) {
    used = true;
    use({hits.count(), std::bind_front(&HitSearch::list, &hits)});
  });
  if (!used) use({0, [](int64_t, int64_t, const HitsSink&) {}});
}

int64_t count_within(const PlannedPairs& pairs, Radius radius, const Context& context) {
  const std::vector<int64_t> counts = counts_by_frame(pairs, radius, context);
  return std::reduce(counts.begin(), counts.end());
}

std::vector<int64_t> row_counts_within(const PlannedPairs& pairs, Radius radius, const Context& context) {
  const double farthest = checked_farthest(pairs, radius);
  const PairPlan& plan = pairs.framed().plan;
  std::vector<int64_t> counts(plan.row_end - plan.row_first);
  run_waiting(pairs, context, [&] {
    HitSearch::run(pairs, farthest, {.csr = true}, 1, context, [&](const HitSearch& hits) {
      const std::vector<int64_t>& starts = hits.starts();
      std::transform(starts.begin() + 1, starts.end(), starts.begin(), counts.begin(), std::minus{});
    });
  });
  return counts;
}

void list_within_into(const PlannedPairs& pairs, Radius radius, ListFormat format,
                      const ListAllocator& allocate, const Context& context) {
  const double farthest = checked_farthest(pairs, radius);
  const PairPlan& plan = pairs.framed().plan;
  if (format.vectors && needs_embedding(plan.metric)) {
    throw ArgumentError(join("pairs: ", name_of(std::get<Metric>(pairs.job().function).kind),
                             " has no vectors between its points"));
  }
  const int64_t offsets = plan.row_end - plan.row_first + 1;
  const int64_t vector_size = format.vectors ? plan.a.dimensions : 0;
  const auto arrays_for = [&](int64_t hits) {
    require_room_for_list(hits, (format.csr ? 8 : 16) + ((1 + vector_size) * size_of(plan.result)),
                          !format.csr && !format.vectors && !format.nearest_first);
    return allocate({format.csr ? offsets : hits, hits, vector_size});
  };
  run_waiting(pairs, context, [&] {
    bool filled = false;
    HitSearch::run(pairs, farthest, format, kCountingShare, context, [&](const HitSearch& hits) {
      filled = true;
      hits.fill(arrays_for(hits.count()));
    });
    if (!filled) std::fill_n(arrays_for(0).rows, format.csr ? offsets : 0, 0);
  });
}

void list_within(const PlannedPairs& pairs, Radius radius, bool held,
                 const std::function<void(int64_t)>& expect, const HitsSink& sink, const Context& context) {
  const double farthest = checked_farthest(pairs, radius);
  const auto hand_over = [&](const HitList& hits) {
    if (held) require_room_for_list(hits.count, 16 + size_of(pairs.job().result), true);
    expect(hits.count);
    relay(
        ranks_of(context), {0, hits.count}, sizeof(Hit<double>),
        [&](Stretch some, const ChunkSink& to) {
          hits.list(some.first, some.end, [&](int64_t first, std::span<const Hit<double>> listed) {
            to(first, listed.data(), std::ssize(listed));
          });
        },
        [&](int64_t first, const void* listed, int64_t count) {
          sink(first, {static_cast<const Hit<double>*>(listed), static_cast<size_t>(count)});
        });
  };
  run_waiting(pairs, context, [&] { with_hits(pairs, farthest, hand_over, context); });
}

}  // namespace onefold::detail
