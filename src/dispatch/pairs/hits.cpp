#include "dispatch/pairs/hits.hpp"

#include <algorithm>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cuda/pair_lists.hpp"
#include "dispatch/pairs/hit_search.hpp"
#include "dispatch/pairs/placed_output.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/shares.hpp"
#include "onefold/error.hpp"
#include "pairs/embedding.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

constexpr double kCountingShare = 0.5;  // of the progress of a list

void require_room_for_list(int64_t hits, int64_t bytes_each, ListFormat format) {
  const bool may_be_saved = !format.csr && !format.vectors && !format.nearest_first;
  (format.on_device ? cuda::require_device_memory : require_host_memory)(
      static_cast<double>(hits) * static_cast<double>(bytes_each),
      join("pairs: the list of ", hits, " hits", may_be_saved ? ", which could go to a file instead," : ""));
}

// Results on a GPU are made there, even of no points.
Context placed_for(const PairPlan& plan, bool on_device, Context context) {
  if (!on_device) return context;
  if (context.device == Device::cpu())
    throw ArgumentError("pairs: a list that stays on a GPU is made there, and the device is the CPU");
  const Device device = choose_device(plan, context);
  context.device = device.is_gpu() ? device : Device::cuda();
  return context;
}

}  // namespace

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

std::vector<int64_t> row_counts_within(const PlannedPairs& pairs, Radius radius, const Context& context) {
  checked_farthest(pairs, radius);  // before memory is taken
  std::vector<int64_t> counts(pairs.framed().plan.row_end - pairs.framed().plan.row_first);
  row_counts_into(pairs, radius, elements_of(counts), context);
  return counts;
}

void row_counts_into(const PlannedPairs& pairs, Radius radius, const Elements& out, const Context& given) {
  const double farthest = checked_farthest(pairs, radius);
  const Context context = placed_for(pairs.framed().plan, out.on_device, given);
  auto* const counts = static_cast<int64_t*>(const_cast<void*>(out.data));
  run_waiting(pairs, context, [&] {
    bool filled = false;
    HitSearch::run(pairs, farthest, {.csr = true, .on_device = out.on_device}, 1, context,
                   [&](const HitSearch& hits) {
                     filled = true;
                     hits.copy_row_counts(counts);
                   });
    if (filled) return;
    run_on(out.on_device ? *context.device : Device::cpu(), [&] { clear(out, context.stream); });
  });
}

void list_within_into(const PlannedPairs& pairs, Radius radius, ListFormat format,
                      const ListAllocator& allocate, const Context& given) {
  const double farthest = checked_farthest(pairs, radius);
  const PairPlan& plan = pairs.framed().plan;
  const Context context = placed_for(plan, format.on_device, given);
  if (format.vectors && needs_embedding(plan.metric)) {
    throw ArgumentError(join("pairs: ", name_of(std::get<Metric>(pairs.job().function).kind),
                             " has no vectors between its points"));
  }
  const int64_t offsets = plan.row_end - plan.row_first + 1;
  const int64_t vector_size = format.vectors ? plan.a.dimensions : 0;
  const auto arrays_for = [&](int64_t hits) {
    require_room_for_list(hits, (format.csr ? 8 : 16) + ((1 + vector_size) * size_of(plan.result)), format);
    return allocate({format.csr ? offsets : hits, hits, vector_size});
  };
  run_waiting(pairs, context, [&] {
    bool filled = false;
    HitSearch::run(pairs, farthest, format, kCountingShare, context, [&](const HitSearch& hits) {
      filled = true;
      hits.fill(arrays_for(hits.count()));
    });
    if (filled) return;
    run_on(format.on_device ? *context.device : Device::cpu(), [&] {
      clear({arrays_for(0).rows, format.csr ? offsets : 0, DType::int64, format.on_device}, context.stream);
    });
  });
}

void list_within(const PlannedPairs& pairs, Radius radius, bool held,
                 const std::function<void(int64_t)>& expect, const HitsSink& sink, const Context& context) {
  const double farthest = checked_farthest(pairs, radius);
  const auto hand_over = [&](const HitList& hits) {
    if (held) require_room_for_list(hits.count, 16 + size_of(pairs.job().result), {});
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
