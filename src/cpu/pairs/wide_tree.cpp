#include "cpu/pairs/wide_tree.hpp"

#include "cpu/pairs/batches.hpp"

namespace onefold::cpu {

using namespace detail;

template <class Sink>
void walk_rows(const Walks& walks, const Sink& sink, int threads, const Share& report) {
  const StepSizes sizes{16 * int64_t{threads}, 2 * int64_t{threads}};
  in_steps(walks.tasks.rows.leaves, sizes, report, [&](TaskRange range) {
    each_task(range, threads, kShortTasksTogether, [&](int /*worker*/, int64_t leaf) {
      dispatch([&]<Isa kIsa>() { walk_leaf<kIsa>(walks, leaf, sink); });
    });
  });
}

template void walk_rows(const Walks&, const HitSink&, int, const Share&);
template void walk_rows(const Walks&, const NearestSink&, int, const Share&);

}  // namespace onefold::cpu
