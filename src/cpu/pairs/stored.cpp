#include "cpu/pairs/stored.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#include "base/host_memory.hpp"
#include "base/stop_pacer.hpp"
#include "base/threads.hpp"
#include "cpu/pairs/embedding.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

// In units of PairPlan::cost(), each about a tenth of a nanosecond.
constexpr int64_t kLeastTaskCost = 1 << 18;
constexpr int64_t kMostTaskCost = 1 << 21;
constexpr int64_t kStepCost = 1 << 29;

// Rows that share one trip of the columns through the cache.
constexpr int64_t kTaskRows = 32;

class Chunks final : public ChunkSource {
 public:
  Chunks(const PairPlan& plan, int threads, int64_t chunk_pairs) : engine_(plan, threads) {
    for (auto& buffer : buffers_) {
      buffer = allocate_on_host(static_cast<double>(chunk_pairs * size_of(plan.result)), "pairs: a buffer");
    }
  }

  // Each waits for the one before, so that only `threads` threads compute.
  void start(int slot, const PairRun& run) override {
    last_ = filled_[slot] = std::async(std::launch::async, [this, slot, run, before = last_]() mutable {
                              if (before.valid()) std::exchange(before, {}).wait();
                              const StopScope scope([this] {
                                if (abandoned_) throw std::future_error(std::future_errc::broken_promise);
                              });
                              engine_.fill(run, buffers_[slot].get());
                            }).share();
  }

  const void* finish(int slot) override {
    while (filled_[slot].wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) poll_stop();
    filled_[slot].get();
    return buffers_[slot].get();
  }

  ~Chunks() override {
    abandoned_ = true;
    if (last_.valid()) last_.wait();
  }

 private:
  PairEngine engine_;
  std::atomic<bool> abandoned_ = false;  // ends the chunks that are under way
  std::shared_ptr<void> buffers_[kSlots];
  std::shared_future<void> filled_[kSlots];
  std::shared_future<void> last_;
};

}  // namespace

void map_pages(const Packed& packed, int size, int threads) {
  constexpr int64_t kPage = 4096;
  constexpr int64_t kTaskBytes = 4 << 20;
  if (int64_t{packed.dimensions} * packed.width() * size <= kTaskBytes) return;
  const int64_t bytes = packed.padded_count() * packed.dimensions * size;
  parallel_for(divide_up(bytes, kTaskBytes), threads, [&](int /*worker*/, int64_t task) {
    for (int64_t at = task * kTaskBytes; at < std::min((task + 1) * kTaskBytes, bytes); at += kPage)
      static_cast<char*>(packed.data)[at] = 0;
  });
}

PairEngine::PairEngine(const PairPlan& plan, int threads) : plan_(plan), threads_(thread_count(threads)) {
  if (plan.functor != nullptr) return;
  Frames inputs[] = {{plan.a}, {plan.b}};
  std::shared_ptr<void> embedded[2];
  embed(plan_, inputs, embedded, [&](const Embedding& job) { return embed_points(job, threads_); });
  a_ = pack(plan_.a, memory_[0]);
  b_ = plan.one_input ? a_ : pack(plan_.b, memory_[1]);
}

Packed PairEngine::pack(const Rows& rows, std::shared_ptr<void>& memory) const {
  const DType work = plan_.work_type();
  Packed packed{nullptr, rows.count, rows.dimensions, kLogPackWidth};
  const int64_t count = packed.padded_count();
  memory = allocate_on_host(static_cast<double>(count) * rows.dimensions * size_of(work),
                            "pairs: a copy of the input");
  packed.data = memory.get();
  map_pages(packed, size_of(work), threads_);
  const auto pack_one = work == DType::float32 ? pack_point<float>
                                               : (is_float(work) ? pack_point<double> : pack_point<int64_t>);
  const int64_t step = divide_up(1 << 11, rows.dimensions) << kLogPackWidth;
  parallel_for(divide_up(count, step), threads_, [&](int /*worker*/, int64_t task) {
    StopPacer pacer;
    for (int64_t row = task * step; row < std::min((task + 1) * step, count); ++row) {
      pacer.after(rows.dimensions);
      pack_one(rows, row, plan_.metric.preparation, packed, row);
    }
  });
  return packed;
}

void PairEngine::fill_alone(const PairBlock& block, void* out) const {
  if (plan_.functor != nullptr) return plan_.functor->on_host(plan_.a, plan_.b, block, out);
  dispatch([&]<Isa kIsa>() {
    if (plan_.op) return fill_values<kIsa>(*plan_.op, plan_.flip(), plan_.result, a_, b_, block, out);
    fill_distances<kIsa>(plan_.metric, a_, b_, block, plan_.result != plan_.work_type(), out);
  });
}

void PairEngine::fill(const PairRun& run, void* out) const {
  const PairBlock& block = run.block;
  const int64_t first_column = block.first_column(block.row_first);
  const int64_t columns = block.column_end - first_column;
  // Several tasks for each thread, even in one chunk of a stream.
  const int64_t pairs_in_task =
      std::clamp(run.count / (4 * threads_), divide_up(kLeastTaskCost, plan_.cost()),
                 divide_up(kMostTaskCost, plan_.cost()));
  const int64_t task_rows =
      std::min(std::max(pairs_in_task / columns, kTaskRows), block.row_end - block.row_first);
  const int64_t task_columns = divide_up(pairs_in_task, task_rows << kLogPackWidth) << kLogPackWidth;
  const int64_t left = first_column >> kLogPackWidth << kLogPackWidth;
  const int64_t across = divide_up(block.column_end - left, task_columns);
  const int64_t down = divide_up(block.row_end - block.row_first, task_rows);
  // Down first: threads that run together then write to different rows, and read the same columns.
  parallel_for(across * down, run.count <= pairs_in_task ? 1 : threads_, [&](int /*worker*/, int64_t task) {
    PairBlock part = block;
    part.row_first += task % down * task_rows;
    part.row_end = std::min(part.row_first + task_rows, block.row_end);
    part.column_first = std::max(left + (task / down * task_columns), first_column);
    part.column_end = std::min(left + (((task / down) + 1) * task_columns), block.column_end);
    fill_alone(part, out);
  });
}

int64_t PairEngine::pairs_in_a_step(const PairPlan& plan, int threads) {
  return std::max<int64_t>(kStepCost * thread_count(threads) / plan.cost(), 1);
}

std::unique_ptr<ChunkSource> chunk_source(const PairPlan& plan, int threads, int64_t chunk_pairs) {
  return std::make_unique<Chunks>(plan, threads, chunk_pairs);
}

}  // namespace onefold::cpu
