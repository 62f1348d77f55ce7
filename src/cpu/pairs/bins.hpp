// The CPU's ways into a histogram of pairs, besides the tasks that serve every sink.
#pragma once

#include <span>
#include <vector>

#include "cpu/pairs/near_pairs.hpp"
#include "onefold/exact/window.hpp"
#include "pairs/bin_filter.hpp"
#include "pairs/steps.hpp"

namespace onefold::cpu {

// A sink for each thread, with a table of its own if that is small.
class WorkerSinks {
 public:
  WorkerSinks(const detail::HistogramSink& sink, int threads) : sink_(sink), tables_(threads) {}

  detail::HistogramSink of(int worker);

  // Adds their tables to the sink's.
  void merge() const;

 private:
  const detail::HistogramSink& sink_;
  std::vector<std::vector<uint32_t>> tables_;
};

// Copies of each cell take the lanes in turn: neighbours are often in one bin, and an increment of the word
// just written waits for it. A large table would leave the cache instead. A slot is one such copy.
struct FilterTable {
  // A term is cut into the two limbs of a SplitSum, and a slot takes so many of them.
  static constexpr int kLimbBits = detail::SplitSum<detail::OneLane>::kStep;
  static constexpr uint32_t kLimbTerms = 1 << 17;

  uint32_t* counts;
  int log_copies;
  int64_t* limbs;  // two for each slot; null where there are no sums
  int top;         // of the first limb's window
  int first_cell;
  detail::HistogramSink sink;

  // Both add to the sink's sum: a term that the limbs cannot hold, or a slot's limbs.
  void add_term(int64_t slot, double term) const;
  void drain_limbs(int64_t slot) const;
};

// Returns a bound on the pairs that it counted.
template <Isa kIsa>
int64_t filter_task(const detail::PairTasks& tasks, const detail::Task& task, const detail::BinFilter& filter,
                    const FilterTable& table);

void run_filter(const detail::PairTasks& tasks, const detail::BinFilter& filter, detail::TaskRange range,
                int threads);

void bin_near_pairs(NearPairs near, const detail::HistogramSink& sink, int threads,
                    const detail::Share& report);

// Each of a few rows with each of a few columns, in every frame.
struct IndexBlock {
  std::span<const uint32_t> rows;
  std::span<const uint32_t> columns;
};

// The trees hold all the points, in order.
void bin_blocks(const detail::PairTasks& tasks, std::span<const IndexBlock> blocks,
                const detail::HistogramSink& sink, int threads);

}  // namespace onefold::cpu
