// The fused outputs on the CPU.
#pragma once

#include "cpu/targets.hpp"
#include "fused/walker.hpp"

namespace onefold::cpu {

std::unique_ptr<detail::Walker> walker(int threads);

void arrange_cloud(const detail::ChosenRows& selection, const detail::Space& space,
                   const detail::Cloud& cloud, int threads);

// One task, for one instruction set.
template <Target kTarget, class Sink>
void walk_task(const detail::PairWalk& walk, const detail::Task& task, const Sink& sink);

// Copies of each cell take the lanes in turn: neighbours are often in one bin, and an increment of the word
// just written waits for it. A large table would leave the cache instead.
struct FilterTable {
  std::uint32_t* counts;
  int log_copies;
};

// Returns a bound on the pairs that it counted.
template <Target kTarget>
std::int64_t filter_task(const detail::PairWalk& walk, const detail::Task& task,
                         const detail::BinFilter& filter, FilterTable table);

}  // namespace onefold::cpu
