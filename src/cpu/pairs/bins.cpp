#include "cpu/pairs/bins.hpp"

#include <cmath>

#include "base/paths.hpp"
#include "base/stop_pacer.hpp"
#include "base/threads.hpp"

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

// No term passes 2^top, unless that would put a limb's bias out of range.
int top_of_terms(const PairTasks& tasks, const HistogramSink& sink) {
  double low[2] = {INFINITY, INFINITY};
  double high[2] = {-INFINITY, -INFINITY};
  for (int side = 0; side < 2; ++side) {
    const PointTree& tree = side == 0 ? tasks.rows : tasks.columns;
    for (int64_t position = 0; position < tree.count; ++position) {
      const double value = (side == 0 ? sink.row_values : sink.column_values)[tree.indices[position]];
      low[side] = lesser(low[side], value);
      high[side] = greater(high[side], value);
    }
  }
  const double widest = greater(high[0] - low[1], high[1] - low[0]);
  const double greatest =
      sink.term == Term::product ? greater(-low[0], high[0]) * greater(-low[1], high[1]) : widest * widest;
  return lesser(greater(Decoded<double>(greatest).exponent + 53, -900), 1000);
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
  const int position = top - SplitSum<OneLane>::kSpan - sink.sum.lowest;
  auto magnitude = static_cast<uint128>(sum < 0 ? -sum : sum) >> greater(-position, 0);
  for (int at = greater(position, 0); magnitude != 0; at += 32, magnitude >>= 32) {
    sink.tally.add(word + (sum < 0 ? sink.sum.length : 0) + (at / 32),
                   uint64_t{static_cast<uint32_t>(magnitude)} << (at % 32));
  }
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
  const int words = filter.cells() * (has_sums ? 5 : 1);
  const int log_copies = words <= 1024 ? 3 : (words <= 8192 ? 1 : 0);
  const int top = has_sums ? top_of_terms(tasks, sink) : 0;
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
  // Pruned tasks may be too short to hand out singly.
  const int64_t batch = lesser<int64_t>(divide_up<int64_t>(range.end - range.first, 64 * threads), 64);
  parallel_for(divide_up(range.end - range.first, batch), threads, [&](int number, int64_t turn) {
    Worker& worker = workers[number];
    const int64_t first = range.first + (turn * batch);
    for (int64_t task = first; task < lesser(first + batch, range.end); ++task) {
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
    }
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
  in_steps(slices.count(), {2 * int64_t{threads}, 2 * int64_t{threads}}, report, [&](TaskRange range) {
    parallel_for(range.end - range.first, threads, [&](int worker, int64_t k) {
      if (!rooms[worker]) rooms[worker].emplace(near.tasks.rows.points.dimensions);
      HistogramSink own = sinks.of(worker);
      const int64_t number = range.first + k;
      dispatch([&]<Isa kIsa>() {
        each_batch<kIsa>(near, slices.task(number), slices.rows(number), *rooms[worker], {take, &own});
      });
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
