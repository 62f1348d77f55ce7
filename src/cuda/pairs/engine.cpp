// Packs the inputs on the GPU, and queues the pair kernels: into the caller's memory, or chunk by chunk.
#include "cuda/pairs/engine.hpp"

#include "base/text.hpp"
#include "cuda/pairs.hpp"
#include "cuda/pairs/kernels.hpp"
#include "cuda/runtime/handover.hpp"
#include "cuda/runtime/runtime.hpp"
#include "cuda/runtime/stream_memory.hpp"

namespace onefold::cuda {

using namespace detail;

namespace {

constexpr std::string_view kOperation = "pairs";

// Keeps every grid far below 2^31 blocks, even for a single row or column.
constexpr int64_t kMostPairsInLaunch = int64_t{1} << 35;

// Each slot has a stream, so one's kernel overlaps another's copy. Their work comes after the packing on the
// caller's stream, and they are drained before the packed inputs are freed there.
class Chunks final : public ChunkSource {
 public:
  Chunks(const PairPlan& plan, int64_t chunk_pairs, Stream stream)
      : engine_(plan, stream), size_(size_of(plan.result)) {
    for (Slot& slot : slots_) {
      slot.on_device = DeviceArray<std::byte>(chunk_pairs * size_);
      slot.on_host = allocate_pinned(chunk_pairs * size_);
      slot.stream = make_stream(cudaStreamNonBlocking);
      order_streams(stream, slot.stream.get());
    }
  }

  void start(int index, const PairRun& run) override {
    Slot& slot = slots_[index];
    engine_.fill(run.block, slot.on_device.data(), slot.stream.get());
    check(cudaMemcpyAsync(slot.on_host.get(), slot.on_device.data(), run.count * size_,
                          cudaMemcpyDeviceToHost, slot.stream.get()),
          kOperation);
  }

  const void* finish(int index) override {
    check(cudaStreamSynchronize(slots_[index].stream.get()), kOperation);
    return slots_[index].on_host.get();
  }

 private:
  struct Slot {
    DeviceArray<std::byte> on_device;
    std::shared_ptr<void> on_host;
    std::shared_ptr<CUstream_st> stream;  // last, so that it is drained before the buffers go
  };

  PairEngine engine_;
  int size_;
  Slot slots_[kSlots];
};

}  // namespace

PairEngine::PairEngine(const PairPlan& plan, cudaStream_t stream) : plan_(plan) {
  if (plan.functor != nullptr) return;
  Frames inputs[] = {{plan.a}, {plan.b}};
  std::shared_ptr<void> embedded[2];
  embed(plan_, inputs, embedded, [&](const Embedding& job) { return embed_points(job, stream); });
  a_ = pack(plan_.a, memory_[0], stream);
  b_ = plan.one_input ? a_ : pack(plan_.b, memory_[1], stream);
}

Packed PairEngine::pack(const Rows& rows, std::shared_ptr<void>& memory, cudaStream_t stream) const {
  Packed packed{nullptr, rows.count, rows.dimensions, kLogPackWidth};
  memory = allocate_in_stream(packed.padded_count() * rows.dimensions * size_of(plan_.work_type()), stream);
  packed.data = memory.get();
  launch_pack(rows, plan_.metric.preparation, plan_.work_type(), packed, stream);
  return packed;
}

void PairEngine::fill(const PairBlock& block, void* out, cudaStream_t stream) const {
  if (plan_.functor != nullptr) return plan_.functor->on_device(plan_.a, plan_.b, block, out, stream);
  const FillJob job{a_, b_, block, out};
  if (plan_.op) return launch_values(*plan_.op, plan_.flip(), plan_.result, job, stream);
  if (plan_.metric.single) return launch_distances<float>(plan_.metric, false, job, stream);
  launch_distances<double>(plan_.metric, plan_.result == DType::float32, job, stream);
}

Device device_of_extent(Extent extent, Stream stream, std::string_view role) {
  return Device::cuda(device_of(extent.first, extent.bytes, stream, kOperation, role));
}

void before_waiting(Stream stream) { refuse_capture(kOperation, stream); }

void fill_pairs(const PairPlan& plan, void* out, Stream stream, bool wait, const Progress& progress) {
  const PairEngine engine(plan, stream);
  const bool report = wait && progress;
  const int64_t step = report ? lesser(pairs_in_a_step(plan), kMostPairsInLaunch) : kMostPairsInLaunch;
  for (int64_t first = plan.first(); first < plan.end();) {
    PairRun run = next_run(plan.order, first, plan.end(), step);
    run.block.base = plan.first();
    engine.fill(run.block, out, stream);
    first += run.count;
    if (report || (wait && first == plan.end())) check(cudaStreamSynchronize(stream), kOperation);
    if (report) progress(first - plan.first(), plan.size());
  }
}

std::unique_ptr<ChunkSource> chunk_source(const PairPlan& plan, int64_t chunk_pairs, Stream stream) {
  return std::make_unique<Chunks>(plan, chunk_pairs, stream);
}

}  // namespace onefold::cuda
