// The k nearest of each point, and the closest pair.
#include <algorithm>

#include "base/float_mode.hpp"
#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cuda/pairs.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/pairs/finder.hpp"
#include "dispatch/pairs/placed_output.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/shares.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/error.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

Pairing pairing_of(const PairPlan& plan) {
  if (plan.one_input) return Pairing::others;
  return plan.order.upper ? Pairing::later_index : Pairing::all;
}

void fill_nearest(PairSearch& search, Pairing pairing, int k, const Elements& distances,
                  const Elements& indices) {
  const PlacedOutput placed[] = {{distances, search, "pairs: the nearest"},
                                 {indices, search, "pairs: the nearest"}};
  const NearestOutput out{search.plan().row_first, placed[0].data(), distances.type == DType::float32,
                          reinterpret_cast<int64_t*>(placed[1].data()),
                          search.plan().metric.formula == FormulaId::dot};
  Finder::of(search, std::nullopt, k)->nearest(pairing, k, out, search.progress().next(1));
  for (const PlacedOutput& each : placed) each.deliver();
}

// Each rank finds some of the rows, and gets them all.
void share_nearest(const PairJob& job, FramePlan framed, Pairing pairing, int k, const Elements& distances,
                   const Elements& indices, const Context& context) {
  const Ranks& ranks = ranks_of(context);
  if (ranks.count > 1 && pairing == Pairing::others) framed.plan.order.upper = false;
  const FramePlan own = own_rows(framed, ranks);
  const auto own_part = [&](Elements out) {
    if (ranks.count == 1) return out;
    clear(out, context.stream);
    out.data = bytes_of(out).data() + ((own.plan.row_first - framed.plan.row_first) * k * size_of(out.type));
    out.count = (own.plan.row_end - own.plan.row_first) * k;
    return out;
  };
  const Elements parts[] = {own_part(distances), own_part(indices)};
  PairSearch::run(job, own, distances.on_device ? distances : indices, context,
                  [&](PairSearch& search) { fill_nearest(search, pairing, k, parts[0], parts[1]); });
  ranks.overlay(bytes_of(distances));
  ranks.overlay(bytes_of(indices));
}

void check_outputs(const Elements& distances, const Elements& indices, int64_t size, DType result,
                   Stream stream) {
  for (const auto& [out, type] : {std::pair{distances, result}, {indices, DType::int64}}) {
    check_elements("pairs", out);
    if (out.count != size || out.type != type) {
      throw ArgumentError(join("pairs: an output has ", out.count, " of ", name_of(out.type),
                               ", and its result ", size, " of ", name_of(type)));
    }
    if (out.on_device)
      cuda::device_of_extent({static_cast<const char*>(out.data), size * size_of(type)}, stream, "an output");
  }
  const auto start = [](const Elements& out) { return reinterpret_cast<uintptr_t>(out.data); };
  if (start(distances) < start(indices) + (8 * size) &&
      start(indices) < start(distances) + (size * size_of(result))) {
    throw ArgumentError("pairs: the two outputs overlap");
  }
}

}  // namespace

int64_t nearest_size(const PlannedPairs& pairs, int64_t k, bool on_host) {
  check_search(pairs, "a search for the nearest");
  refuse_all_images(pairs.job(), "a search for the nearest");
  const PairPlan& plan = pairs.framed().plan;
  const int64_t others = plan.b.count - (plan.one_input ? 1 : (plan.order.upper ? plan.row_end : 0));
  if (k < 1) throw ArgumentError(join("pairs: k is ", k, "; it must be at least 1"));
  if (k > others && plan.row_end > plan.row_first) {
    throw ArgumentError(join("pairs: k is ", k, ", and row ", plan.row_end - 1, " has only ",
                             greater<int64_t>(others, 0), " points to choose from"));
  }
  const int64_t size = (plan.row_end - plan.row_first) * k;
  if (on_host)
    require_host_memory(static_cast<double>(size) * (8 + size_of(plan.result)), "pairs: the nearest");
  return size;
}

void nearest_into(const PlannedPairs& pairs, int64_t k, const Elements& distances, const Elements& indices,
                  const Context& context) {
  const int64_t size = nearest_size(pairs, k, false);
  FramePlan framed = pairs.framed();
  if (framed.plan.one_input) framed.plan.order.upper = false;  // a row looks both ways
  run_waiting(pairs, context, [&] {
    check_outputs(distances, indices, size, framed.plan.result, context.stream);
    share_nearest(pairs.job(), framed, pairing_of(framed.plan), static_cast<int>(k), distances, indices,
                  context);
  });
}

// The first row that has the least distance has it with a later row, or that one would be the first.
Hit<double> closest_pair(const PlannedPairs& pairs, const Context& context) {
  check_search(pairs, "a search for the closest pair");
  refuse_all_images(pairs.job(), "a search for the closest pair");
  const PairJob& job = pairs.job();
  FramePlan framed = pairs.framed();
  PairPlan& plan = framed.plan;
  if (plan.size() == 0) throw ArgumentError("pairs: there is no pair, so none is the closest");
  const Pairing pairing = plan.one_input && job.rows ? Pairing::later_index : pairing_of(plan);
  if (pairing == Pairing::later_index) plan.row_end = lesser(plan.row_end, plan.b.count - 1);
  const int64_t size = plan.row_end - plan.row_first;
  std::vector<double> distances(size);
  std::vector<int64_t> indices(size);
  run_waiting(pairs, context, [&] {
    share_nearest(job, framed, pairing, 1, elements_of(distances), elements_of(indices), context);
  });
  const DefaultFloatMode mode;
  const auto best = plan.metric.formula == FormulaId::dot ? std::ranges::max_element(distances)
                                                          : std::ranges::min_element(distances);
  const int64_t row = best - distances.begin();
  return {plan.row_first + row, indices[row], rounded_to(job.result, distances[row])};
}

}  // namespace onefold::detail
