#include "cpu/pairs/bins.hpp"

#include "base/paths.hpp"
#include "base/stop_pacer.hpp"
#include "cpu/pairs/batches.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

// Larger tables are shared: threads seldom meet in them, and a copy for each would cost memory and merging.
constexpr int64_t kMostPrivateWords = 1 << 20;

// Where the slot's bin has its sum; negative if it is in none.
int64_t sum_word_of(const FilterTable& table, int64_t slot) {
  const int64_t bin = (slot >> table.log_copies) - table.first_cell;
  return bin < 0 || bin >= table.sink.find.bins ? -1 : (bin * table.sink.bin_words()) + kCountWords;
}

}  // namespace

HistogramSink WorkerSinks::of(int worker) {
  HistogramSink own = sink_;
  own.tally.contended = tables_.size() > 1;
  if (tables_.size() > 1 && sink_.words() <= kMostPrivateWords) {
    tables_[worker].resize(sink_.words());
    own.tally = {tables_[worker].data(), 1, false};
  }
  return own;
}

void WorkerSinks::merge() const {
  const WordTable whole{sink_.tally.words, 1, false};
  for (const std::vector<uint32_t>& table : tables_) {
    for (int64_t word = 0; word < std::ssize(table); ++word) whole.add(word, table[word]);
  }
}

void FilterTable::add_term(int64_t slot, double term) const {
  if (const int64_t word = sum_word_of(*this, slot); word >= 0) sink.sum.add(sink.tally, word, term);
}

void FilterTable::drain_limbs(int64_t slot) const {
  const int128 sum =
      (int128{std::exchange(limbs[2 * slot], 0)} << kLimbBits) + std::exchange(limbs[(2 * slot) + 1], 0);
  const int64_t word = sum_word_of(*this, slot);
  if (word < 0 || sum == 0) return;
  // No term has a bit below the sink's lowest.
  const int last = top - SplitSum<OneLane>::kSpan;
  int exponent = greater(last, sink.sum.lowest);
  auto magnitude = static_cast<uint128>(sum < 0 ? -sum : sum) >> (exponent - last);
  for (; magnitude != 0; exponent += 64, magnitude >>= 64)
    sink.sum.add(sink.tally, word, static_cast<uint64_t>(magnitude), exponent, sum < 0);
}

void run_filter(const PairTasks& tasks, const BinFilter& filter, TaskRange range, int threads) {
  struct Worker {
    std::vector<uint32_t> counts;
    std::vector<int64_t> limbs;
    FilterTable table;
    int64_t pairs = 0;
    StopPacer pacer;
  };
  const HistogramSink& sink = filter.exact;
  const bool has_sums = sink.term != Term::none;
  // So many copies fit the first-level cache.
  const int words = filter.cells() * (has_sums ? 5 : 1);
  const int log_copies = words <= 1024 ? 3 : (words <= 8192 ? 1 : 0);
  const int top = std::clamp(filter.top, -900, 1000);  // keeps the limbs' biases in range
  const auto drain = [&](Worker& worker) {
    for (int64_t bin = 0; bin < sink.find.bins && worker.pairs > 0; ++bin) {
      uint64_t count = 0;
      for (int copy = 0; copy < 1 << log_copies; ++copy) {
        const int64_t slot = ((filter.first_cell + bin) << log_copies) + copy;
        count += worker.counts[slot];
        if (has_sums && worker.counts[slot] > 0) worker.table.drain_limbs(slot);
      }
      worker.table.sink.tally.add(bin * sink.bin_words(), count);
    }
    worker = {};
  };
  WorkerSinks sinks(sink, threads);
  std::vector<Worker> workers(threads);
  each_task(range, threads, kShortTasksTogether, [&](int number, int64_t task) {
    Worker& worker = workers[number];
    if (worker.counts.empty()) {
      worker.counts.resize(filter.cells() << log_copies);
      worker.limbs.resize(has_sums ? 2 * worker.counts.size() : 0);
      worker.table = {worker.counts.data(), log_copies,      has_sums ? worker.limbs.data() : nullptr, top,
                      filter.first_cell,    sinks.of(number)};
    }
    const int64_t pairs = dispatch(
        [&]<Isa kIsa>() { return filter_task<kIsa>(tasks, tasks.task(task), filter, worker.table); });
    worker.pairs += pairs;
    worker.pacer.after(pairs);
    if (worker.pairs >= INT32_MAX) drain(worker);  // a task has at most 2^30 pairs
  });
  for (Worker& worker : workers) drain(worker);
  sinks.merge();
}

void bin_near_pairs(NearPairs near, const HistogramSink& sink, int threads, const Share& report) {
  if (near.tasks.prune) note(watched_paths(), Path::tree);
  near.measures = true;
  near.lists_columns = sink.term != Term::none;
  const auto take = [](void* self, const PairBatch& batch) {
    const HistogramSink own = *static_cast<const HistogramSink*>(self);
    HistogramSink::Row value = own.open({}, 0, batch.row);
    for (int n = 0; n < batch.count; ++n) own.take(value, batch.columns[n], batch.distances[n]);
  };
  const RowSlices slices(near.tasks.rows, threads);
  WorkerSinks sinks(sink, threads);
  std::vector<std::optional<BatchRoom>> rooms(threads);
  const StepSizes sizes{2 * int64_t{threads}, 2 * int64_t{threads}};
  each_task_in_steps(slices.count(), sizes, threads, report, [&](int worker, int64_t number) {
    if (!rooms[worker]) rooms[worker].emplace(near.tasks.rows.points.dimensions);
    HistogramSink own = sinks.of(worker);
    dispatch([&]<Isa kIsa>() {
      each_batch<kIsa>(near, slices.task(number), slices.rows(number), *rooms[worker], {take, &own});
    });
  });
  sinks.merge();
}

void bin_blocks(const PairTasks& tasks, std::span<const IndexBlock> blocks, const HistogramSink& sink,
                int threads) {
  constexpr int64_t kBatch = 256;
  const auto measure = visit(tasks.metric.formula,
                             []<template <class> class Formula>() { return &distance<Formula, double>; });
  const int64_t count = tasks.rows.frames * std::ssize(blocks);
  WorkerSinks sinks(sink, threads);
  parallel_for(divide_up(count, kBatch), threads, [&](int worker, int64_t turn) {
    const HistogramSink own = sinks.of(worker);
    for (int64_t number = turn * kBatch; number < lesser((turn + 1) * kBatch, count); ++number) {
      const int64_t frame = number / std::ssize(blocks);
      const IndexBlock& block = blocks[number % blocks.size()];
      for (const uint32_t i : block.rows) {
        const Point<double> a = tasks.rows.points.point<double>(tasks.rows.first_position(frame, 0) + i);
        HistogramSink::Row value = own.open({}, 0, i);
        for (const uint32_t j : block.columns) {
          const Point<double> b =
              tasks.columns.points.point<double>(tasks.columns.first_position(frame, 0) + j);
          if (tasks.allows(i, j)) own.take(value, j, measure(tasks.metric.in_double, a, b));
        }
      }
    }
  });
  sinks.merge();
}

}  // namespace onefold::cpu
