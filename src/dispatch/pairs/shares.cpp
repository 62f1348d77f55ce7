#include "dispatch/pairs/shares.hpp"

namespace onefold::detail {

PairPlan own_rows(PairPlan plan, const Ranks& ranks) {
  const Stretch pairs = ranks.share(plan.size());
  const auto row_at = [&](int64_t pair) {
    return pair < plan.size() ? plan.order.pair_at(plan.first() + pair).i : plan.row_first;
  };
  const Stretch rows{ranks.rank == 0 ? plan.row_first : row_at(pairs.first),
                     ranks.rank + 1 == ranks.count ? plan.row_end : row_at(pairs.end)};
  plan.row_first = rows.first;
  plan.row_end = rows.end;
  return plan;
}

FramePlan own_rows(FramePlan framed, const Ranks& ranks) {
  framed.plan = own_rows(framed.plan, ranks);
  return framed;
}

void relay(const Ranks& ranks, Stretch all, int size,
           const std::function<void(Stretch, const ChunkSink&)>& make, const ChunkSink& sink) {
  if (ranks.count == 1) return make(all, sink);
  constexpr int64_t kRoundBytes = 32 << 20;
  for (int64_t first = all.first; first < all.end; first += kRoundBytes / size) {
    const Stretch part = ranks.share(lesser(kRoundBytes / size, all.end - first));
    std::string mine;
    make({first + part.first, first + part.end}, [&](int64_t /*first*/, const void* values, int64_t count) {
      mine.append(static_cast<const char*>(values), count * size);
    });
    int64_t at = first;
    for (const std::string& values : ranks.gather(std::move(mine), false)) {
      if (!values.empty()) sink(at, values.data(), std::ssize(values) / size);
      at += std::ssize(values) / size;
    }
  }
}

}  // namespace onefold::detail
