#include "api/pair_chunks.hpp"

#include <algorithm>
#include <deque>

#include "api/placed_pairs.hpp"
#include "cpu/pairs.hpp"
#include "cuda/pairs.hpp"

namespace onefold::detail {
namespace {

// Enough to reach the speed of the bus and of a disk, and little enough that even a slow disk takes one in
// a fraction of a second.
constexpr int64_t kMostChunkBytes = 16 << 20;

}  // namespace

void stream_pairs(const PairJob& job, const PairPlan& plan, Device device, int64_t first, int64_t end,
                  const ChunkSink& sink) {
  run_on(device, [&] {
    if (first == end) return;
    const PlacedPlan placed(plan, device.is_gpu());
    const int64_t step =
        device.is_gpu() ? cuda::pairs_in_a_step(plan) : cpu::PairEngine::pairs_in_a_step(plan, job.threads);
    const int64_t chunk_bytes = std::min(job.memory / ChunkSource::kSlots, kMostChunkBytes);
    const int64_t chunk_pairs = std::min({chunk_bytes / size_of(plan.result), step, end - first});
    const auto source = device.is_gpu() ? cuda::chunk_source(placed.plan(), chunk_pairs)
                                        : cpu::chunk_source(placed.plan(), job.threads, chunk_pairs);
    std::deque<PairRun> started;
    for (int64_t taken = 0; first < end || !started.empty(); ++taken) {
      while (first < end && std::ssize(started) < ChunkSource::kSlots) {
        const PairRun run = next_run(plan.order, first, end, chunk_pairs);
        source->start(static_cast<int>((taken + std::ssize(started)) % ChunkSource::kSlots), run);
        started.push_back(run);
        first += run.count;
      }
      const PairRun run = started.front();
      sink(run.block.base, source->finish(static_cast<int>(taken % ChunkSource::kSlots)), run.count);
      started.pop_front();
      if (job.progress) job.progress(run.block.base + run.count - plan.first(), plan.size());
    }
  });
}

}  // namespace onefold::detail
