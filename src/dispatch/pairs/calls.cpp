// All pairs into memory or to a callback: checks the call and picks the back end.
#include "cpu/pairs/stored.hpp"

#include <cstring>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "cuda/pairs.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/pairs/chunks.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/shares.hpp"
#include "onefold/error.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

void check_output(const PairPlan& plan, const Elements& out) {
  check_elements("pairs", out);
  if (out.count != plan.size() || out.type != plan.result) {
    throw ArgumentError(join("pairs: the output has ", out.count, " of ", name_of(out.type),
                             ", and the result ", plan.size(), " of ", name_of(plan.result)));
  }
  const auto first = reinterpret_cast<uintptr_t>(out.data);
  const uintptr_t end = first + (out.count * size_of(out.type));
  for (const Extent input : {extent_of(plan.a), extent_of(plan.b)}) {
    const auto input_first = reinterpret_cast<uintptr_t>(input.first);
    if (greater(first, input_first) < lesser<uintptr_t>(end, input_first + input.bytes)) {
      throw ArgumentError("pairs: the output overlaps an input");
    }
  }
}

void fill_on_host(const PairPlan& plan, void* out, const Progress& progress, const Context& context) {
  const PlacedPlan placed(plan, false, context.stream);
  const cpu::PairEngine engine(placed.plan(), context.threads);
  const int64_t step = progress ? cpu::PairEngine::pairs_in_a_step(plan, context.threads) : INT64_MAX;
  for (int64_t first = plan.first(); first < plan.end();) {
    PairRun run = next_run(plan.order, first, plan.end(), step);
    run.block.base = plan.first();
    engine.fill(run, out);
    first += run.count;
    if (progress) progress(first - plan.first(), plan.size());
  }
}

// One thread copies at a fraction of the bus's speed.
void copy_on_host(char* to, const char* from, int64_t bytes, int threads) {
  constexpr int64_t kStep = 1 << 20;
  cpu::parallel_for(divide_up(bytes, kStep), cpu::thread_count(threads), [&](int /*worker*/, int64_t task) {
    std::memcpy(to + (task * kStep), from + (task * kStep), lesser(kStep, bytes - (task * kStep)));
  });
}

void queue_pairs(const PairPlan& plan, const Elements& out, const Context& context) {
  if (!plan.on_device || context.device == Device::cpu()) {
    throw ArgumentError("pairs: work on a stream needs its inputs on the GPU, and runs there");
  }
  const Device device = choose_device(plan, context, out);
  if (plan.size() == 0) return;
  check_data_anywhere(plan, context.stream);
  run_on(device,
         [&] { cuda::fill_pairs(plan, const_cast<void*>(out.data), context.stream, false, nullptr); });
}

void fill_and_wait(const PlannedPairs& pairs, const Elements& out, const Context& context) {
  const PairPlan& plan = pairs.framed().plan;
  const Device device = choose_device(plan, context, out);
  check_data_anywhere(plan, context.stream);
  const Progress progress = progress_of(pairs.job(), context);
  auto* const target = static_cast<char*>(const_cast<void*>(out.data));
  if (device.is_gpu() == out.on_device) {
    return run_on(device, [&] {
      if (plan.size() == 0) return;
      if (!device.is_gpu()) return fill_on_host(plan, target, progress, context);
      cuda::fill_pairs(PlacedPlan(plan, true, context.stream).plan(), target, context.stream, true, progress);
    });
  }
  const int size = size_of(plan.result);
  const auto copy = [&](int64_t first, const void* values, int64_t count) {
    char* const to = target + ((first - plan.first()) * size);
    if (out.on_device) return copy_to_device(to, values, count * size, context.stream);
    copy_on_host(to, static_cast<const char*>(values), count * size, context.threads);
  };
  stream_pairs(pairs, {plan.first(), plan.end()}, device, copy, progress, context);
}

}  // namespace

void check_pairs_fit_host(const PlannedPairs& pairs) {
  require_host_memory(pairs.framed().plan.bytes(), "pairs: the result");
}

void pairs_into(const PlannedPairs& pairs, const Elements& out, const Context& context) {
  refuse_all_images(pairs.job(), "a stored distance");
  check_output(pairs.framed().plan, out);
  if (context.waits) return run_waiting(pairs, context, [&] { fill_and_wait(pairs, out, context); });
  run_in(context, [&] { queue_pairs(pairs.framed().plan, out, context); });
}

void pairs_in_chunks(const PlannedPairs& pairs, const ChunkSink& sink, const Context& context) {
  refuse_all_images(pairs.job(), "a stored distance");
  run_waiting(pairs, context, [&] {
    const PairPlan& plan = pairs.framed().plan;
    const Device device = choose_device(plan, context);
    check_data_anywhere(plan, context.stream);
    const Progress progress = progress_of(pairs.job(), context);
    const auto make = [&](Stretch some, const ChunkSink& to) {
      stream_pairs(pairs, some, device, to, progress, context);
    };
    relay(ranks_of(context), {plan.first(), plan.end()}, size_of(plan.result), make, sink);
  });
}

}  // namespace onefold::detail
