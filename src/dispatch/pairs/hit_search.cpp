#include "dispatch/pairs/hit_search.hpp"

#include <algorithm>

#include "dispatch/pairs/shares.hpp"

namespace onefold::detail {
namespace {

Pairing pairing_of(const PairPlan& plan, ListFormat format) {
  if (plan.one_input && format.csr) return Pairing::others;
  return plan.order.upper ? Pairing::later_index : Pairing::all;
}

}  // namespace

void HitSearch::run(const PlannedPairs& pairs, double farthest, ListFormat format, double counting,
                    const Context& context, const std::function<void(const HitSearch&)>& use) {
  FramePlan framed = pairs.framed();
  // Even the last row may then have hits.
  if (framed.plan.one_input && (format.csr || pairs.job().images == Images::all))
    framed.plan.order.upper = false;
  PairSearch::run(pairs.job(), framed, {}, context, [&](PairSearch& search) {
    const Request request{search, pairs, farthest, format, counting, context};
    use(*(search.on_gpu() ? on_gpu(request) : on_cpu(request)));
  });
}

HitSearch::HitSearch(const Request& request)
    : search_(request.search),
      job_(request.pairs.job()),
      ranks_(ranks_of(request.context)),
      farthest_(request.farthest),
      format_(request.format),
      counting_(request.counting),
      pairing_(pairing_of(request.pairs.framed().plan, format_)),
      finder_(Finder::of(search_, farthest_)) {}

Stretch HitSearch::own_share() const {
  const PairPlan own = own_rows(search_.plan(), ranks_);
  return {own.row_first - search_.plan().row_first, own.row_end - search_.plan().row_first};
}

void HitSearch::count_nearest(Stretch some, uint32_t* counts) const {
  if (some.size() == 0) return;
  const int64_t first_row = search_.plan().row_first;
  finder_->hits(first_row + some.end, pairing_, {farthest_, first_row + some.first, counts + some.first},
                search_.progress().next(counting_));
}

void HitSearch::list_nearest(Stretch some, HitSink sink, double share) const {
  const auto counts =
      search_.filled<uint32_t>(static_cast<double>(some.size()), 0, "pairs: the rows' counts");
  sink.within = farthest_;
  sink.first_index = search_.plan().row_first + some.first;
  sink.counts = counts.get();
  finder_->hits(sink.first_index + some.size(), pairing_, sink, search_.progress().next(share));
}

int64_t HitSearch::end_of_batch(const std::vector<int64_t>& starts, int64_t from, int64_t bytes) const {
  const auto past = std::ranges::upper_bound(starts, starts[from] + (job_.memory / bytes));
  return greater<int64_t>(past - starts.begin() - 1, from + 1);
}

std::vector<int64_t> HitSearch::starts_of_batch(const std::vector<int64_t>& starts, Stretch some) {
  std::vector<int64_t> own(starts.begin() + some.first, starts.begin() + some.end + 1);
  for (int64_t& start : own) start -= starts[some.first];
  return own;
}

double HitSearch::share_of(int64_t hits) const {
  return (1 - counting_) * static_cast<double>(hits) / static_cast<double>(count());
}

void HitSearch::list(int64_t first, int64_t end, const HitsSink& sink) const {
  const std::vector<int64_t>& starts = this->starts();
  const auto row_of = [&](int64_t hit) { return std::ranges::upper_bound(starts, hit) - starts.begin() - 1; };
  while (first < end) {
    const int64_t from = row_of(first);
    const int64_t to = lesser(end_of_batch(starts, from, (2 * sizeof(Candidate)) + sizeof(Hit<double>)),
                              row_of(end - 1) + 1);
    const std::vector<Hit<double>> hits = hits_of({from, to});
    const int64_t stop = lesser(starts[to], end);
    sink(first, std::span(hits).subspan(first - starts[from], stop - first));
    first = stop;
  }
}

}  // namespace onefold::detail
