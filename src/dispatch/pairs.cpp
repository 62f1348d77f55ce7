// All pairs into memory or to a callback: checks the call and picks the back end.
#include "cpu/pairs/stored.hpp"

#include <cstring>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cpu/threads.hpp"
#include "cuda/pairs.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/placed_pairs.hpp"
#include "onefold/error.hpp"
#include "pairs/outputs/chunks.hpp"
#include "pairs/outputs/shares.hpp"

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

void fill_on_host(const PairJob& job, const PairPlan& plan, void* out) {
  const PlacedPlan placed(plan, false);
  const cpu::PairEngine engine(placed.plan(), job.threads);
  const int64_t step = job.progress ? cpu::PairEngine::pairs_in_a_step(plan, job.threads) : INT64_MAX;
  for (int64_t first = plan.first(); first < plan.end();) {
    PairRun run = next_run(plan.order, first, plan.end(), step);
    run.block.base = plan.first();
    engine.fill(run, out);
    first += run.count;
    if (job.progress) job.progress(first - plan.first(), plan.size());
  }
}

// One thread copies at a fraction of the bus's speed.
void copy_on_host(char* to, const char* from, int64_t bytes, int threads) {
  constexpr int64_t kStep = 1 << 20;
  cpu::parallel_for(divide_up(bytes, kStep), cpu::thread_count(threads), [&](int /*worker*/, int64_t task) {
    std::memcpy(to + (task * kStep), from + (task * kStep), lesser(kStep, bytes - (task * kStep)));
  });
}

}  // namespace

Shape pairs_shape(const PairJob& job) { return plan_pairs(job).shape(); }
int64_t pairs_size(const PairJob& job) { return plan_pairs(job).size(); }
void check_pairs_fit_host(const PairJob& job) {
  require_host_memory(plan_pairs(job).bytes(), "pairs: the result");
}

void pairs_into(const PairJob& job, const Elements& out) {
  const PairPlan plan = plan_pairs(job);
  check_output(plan, out);
  const Device device = choose_device(job, plan, out);
  check_data_anywhere(plan);
  auto* const target = static_cast<char*>(const_cast<void*>(out.data));
  if (device.is_gpu() == out.on_device) {
    return run_on(device, [&] {
      if (plan.size() == 0) return;
      if (!device.is_gpu()) return fill_on_host(job, plan, target);
      cuda::fill_pairs(PlacedPlan(plan, true).plan(), target, nullptr, true, job.progress);
    });
  }
  const int size = size_of(plan.result);
  stream_pairs(job, plan, device, plan.first(), plan.end(),
               [&](int64_t first, const void* values, int64_t count) {
                 char* const to = target + ((first - plan.first()) * size);
                 if (out.on_device) return copy_to_device(to, values, count * size, nullptr);
                 copy_on_host(to, static_cast<const char*>(values), count * size, job.threads);
               });
}

void pairs_into(const PairJob& job, const Elements& out, Stream stream) {
  const PairPlan plan = plan_pairs(job);
  check_output(plan, out);
  if (!plan.on_device || job.device == Device::cpu()) {
    throw ArgumentError("pairs: work on a stream needs its inputs on the GPU, and runs there");
  }
  const Device device = choose_device(job, plan, out, stream);
  if (plan.size() == 0) return;
  check_data_anywhere(plan, stream);
  run_on(device, [&] { cuda::fill_pairs(plan, const_cast<void*>(out.data), stream, false, nullptr); });
}

void pairs_in_chunks(const PairJob& job, const ChunkSink& sink) {
  const PairPlan plan = plan_pairs(job);
  const Device device = choose_device(job, plan);
  check_data_anywhere(plan);
  relay(
      pair_ranks(), {plan.first(), plan.end()}, size_of(plan.result),
      [&](Stretch some, const ChunkSink& to) { stream_pairs(job, plan, device, some.first, some.end, to); },
      sink);
}

}  // namespace onefold::detail
