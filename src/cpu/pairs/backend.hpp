// The pair summaries on the CPU.
#pragma once

#include "cpu/isa.hpp"
#include "pairs/backend.hpp"

namespace onefold::cpu {

std::unique_ptr<detail::PairBackend> pair_backend(int threads);

void arrange_tree(const detail::ChosenRows& selection, const detail::Space& space,
                  const detail::PointTree& tree, int threads);

// One task, for one instruction set.
template <Isa kIsa, class Sink>
void run_task(const detail::PairTasks& tasks, const detail::Task& task, const Sink& sink);

// Copies of each cell take the lanes in turn: neighbours are often in one bin, and an increment of the word
// just written waits for it. A large table would leave the cache instead.
struct FilterTable {
  std::uint32_t* counts;
  int log_copies;
};

// Returns a bound on the pairs that it counted.
template <Isa kIsa>
std::int64_t filter_task(const detail::PairTasks& tasks, const detail::Task& task,
                         const detail::BinFilter& filter, FilterTable table);

}  // namespace onefold::cpu
