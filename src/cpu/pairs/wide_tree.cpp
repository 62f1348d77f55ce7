#include "cpu/pairs/wide_tree.hpp"

#include "base/threads.hpp"

namespace onefold::cpu {

using namespace detail;

template <class Sink>
void walk_rows(const Walks& walks, const Sink& sink, int threads, const Share& report) {
  const StepSizes sizes{16 * int64_t{threads}, 2 * int64_t{threads}};
  in_steps(walks.tasks.rows.leaves, sizes, report, [&](TaskRange range) {
    // Neighbouring leaves meet the same columns, which are then in the cache.
    const int64_t batch = lesser<int64_t>(divide_up<int64_t>(range.end - range.first, 16 * threads), 32);
    parallel_for(divide_up(range.end - range.first, batch), threads, [&](int /*worker*/, int64_t task) {
      const int64_t first = range.first + (task * batch);
      for (int64_t leaf = first; leaf < lesser(first + batch, range.end); ++leaf)
        dispatch([&]<Isa kIsa>() { walk_leaf<kIsa>(walks, leaf, sink); });
    });
  });
}

template void walk_rows(const Walks&, const HitSink&, int, const Share&);
template void walk_rows(const Walks&, const NearestSink&, int, const Share&);

}  // namespace onefold::cpu
