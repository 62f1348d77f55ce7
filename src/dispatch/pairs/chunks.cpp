#include "dispatch/pairs/chunks.hpp"

#include <algorithm>

#include "cpu/pairs/stored.hpp"
#include "cuda/pairs.hpp"

namespace onefold::detail {
namespace {

// Enough to reach the speed of the bus and of a disk, and little enough that even a slow disk takes one in
// a fraction of a second.
constexpr int64_t kMostChunkBytes = 16 << 20;

int64_t pairs_in_chunk(const PlannedPairs& pairs, Device device, int threads) {
  const PairPlan& plan = pairs.framed().plan;
  const int64_t step =
      device.is_gpu() ? cuda::pairs_in_a_step(plan) : cpu::PairEngine::pairs_in_a_step(plan, threads);
  return std::min(std::min(pairs.job().memory / ChunkSource::kSlots, kMostChunkBytes) / size_of(plan.result),
                  step);
}

}  // namespace

PairStream::PairStream(const PlannedPairs& pairs, Stretch some, Device device, const Context& context)
    : placed_(pairs.framed().plan, device.is_gpu(), context.stream),
      first_(some.first),
      end_(some.end),
      chunk_pairs_(std::min(pairs_in_chunk(pairs, device, context.threads), some.size())),
      source_(device.is_gpu() ? cuda::chunk_source(placed_.plan(), chunk_pairs_, context.stream)
                              : cpu::chunk_source(placed_.plan(), context.threads, chunk_pairs_)) {}

std::optional<PairStream::Chunk> PairStream::next() {
  while (first_ < end_ && std::ssize(started_) < ChunkSource::kSlots) {
    const PairRun run = next_run(placed_.plan().order, first_, end_, chunk_pairs_);
    source_->start(static_cast<int>((taken_ + std::ssize(started_)) % ChunkSource::kSlots), run);
    started_.push_back(run);
    first_ += run.count;
  }
  if (started_.empty()) return std::nullopt;
  const PairRun run = started_.front();
  started_.pop_front();
  return Chunk{run.block.base, source_->finish(static_cast<int>(taken_++ % ChunkSource::kSlots)), run.count};
}

void stream_pairs(const PlannedPairs& pairs, Stretch some, Device device, const ChunkSink& sink,
                  const Progress& progress, const Context& context) {
  const PairPlan& plan = pairs.framed().plan;
  run_on(device, [&] {
    if (some.size() == 0) return;
    PairStream stream(pairs, some, device, context);
    while (const auto chunk = stream.next()) {
      sink(chunk->first, chunk->values, chunk->count);
      if (progress) progress(chunk->first + chunk->count - plan.first(), plan.size());
    }
  });
}

}  // namespace onefold::detail
