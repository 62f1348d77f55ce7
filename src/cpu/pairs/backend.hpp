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

}  // namespace onefold::cpu
