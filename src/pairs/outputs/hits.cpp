#include "pairs/outputs/hits.hpp"

#include <algorithm>
#include <numeric>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cpu/stop_pacer.hpp"
#include "cpu/threads.hpp"
#include "dispatch/placed_pairs.hpp"
#include "pairs/outputs/search.hpp"
#include "pairs/outputs/shares.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

class HitSearch {
 public:
  HitSearch(PairSearch& search, const PairJob& job, double radius, const Context& context)
      : search_(search),
        job_(job),
        threads_(context.threads),
        radius_(radius),
        first_row_(search.plan().row_first) {
    route_.pairing = search.plan().order.upper ? Pairing::later_index : Pairing::all;
    route_.prune = route_.sorted = search.may_skip(radius);
    std::tie(rows_, columns_) = search.trees(route_.sorted);
    // Each rank counts some rows and learns of all, so that any rank can list any hits.
    starts_.resize(rows_.tree.count + 1);
    const PairPlan own = own_rows(search.plan(), ranks_of(context));
    if (own.size() > 0) count_rows(own.row_first - first_row_, own.row_end - first_row_);
    ranks_of(context).combine(Ranks::Combine::add, starts_);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  int64_t count() const { return starts_.back(); }

  void list(int64_t first, int64_t end, const HitsSink& sink) const {
    const int64_t most = job_.memory / ((2 * sizeof(Candidate)) + sizeof(Hit<double>));
    const auto row_of = [&](int64_t hit) {
      return std::ranges::upper_bound(starts_, hit) - starts_.begin() - 1;
    };
    while (first < end) {
      const int64_t from = row_of(first);
      const int64_t to = greater(lesser(row_of(starts_[from] + most), row_of(end - 1) + 1), from + 1);
      const std::vector<Hit<double>> hits = list_rows(from, to);
      const int64_t stop = lesser(starts_[to], end);
      sink(first, std::span(hits).subspan(first - starts_[from], stop - first));
      first = stop;
    }
  }

 private:
  // Rows count from the job's first.
  HeldTree tree_of(int64_t from, int64_t to) const {
    if (to - from == rows_.tree.count) return rows_;
    return search_.tree(search_.rows(first_row_ + from, first_row_ + to), route_.sorted);
  }

  void count_rows(int64_t from, int64_t to) {
    const HeldTree rows = tree_of(from, to);
    const auto counts =
        search_.filled<uint32_t>(static_cast<double>(to - from), 0, "pairs: the rows' counts");
    search_.run(search_.tasks(rows.tree, columns_.tree, route_),
                HitSink{radius_, first_row_ + from, counts.get()}, search_.progress().next(0.5));
    std::ranges::copy(search_.get(counts.get(), to - from), starts_.begin() + from + 1);
  }

  std::vector<Hit<double>> list_rows(int64_t from, int64_t to) const {
    std::vector<int64_t> starts(starts_.begin() + from, starts_.begin() + to + 1);
    for (int64_t& start : starts) start -= starts_[from];
    const int64_t size = starts.back();
    const HeldTree rows = tree_of(from, to);
    const auto placed_starts = search_.put(starts);
    const auto counts =
        search_.filled<uint32_t>(static_cast<double>(to - from), 0, "pairs: the rows' counts");
    const auto room = search_.filled<Candidate>(static_cast<double>(size), 0, "pairs: the hits");
    search_.run(search_.tasks(rows.tree, columns_.tree, route_),
                HitSink{radius_, first_row_ + from, counts.get(), placed_starts.get(), room.get()},
                search_.progress().next(0.5 * static_cast<double>(size) / static_cast<double>(count())));

    std::vector<Candidate> found = search_.get(room.get(), size);
    std::vector<Hit<double>> hits(size);
    const int64_t batch = divide_up<int64_t>((to - from) << 12, size);
    cpu::parallel_for(divide_up(to - from, batch), cpu::thread_count(threads_),
                      [&](int /*worker*/, int64_t task) {
                        for (int64_t row = task * batch; row < lesser((task + 1) * batch, to - from); ++row) {
                          const std::span own(found.begin() + starts[row], found.begin() + starts[row + 1]);
                          cpu::sort_with_polls(
                              std::ssize(own), [](const Candidate& hit) { return hit.index; },
                              [&](auto key) { std::ranges::sort(own, {}, key); });
                          for (int64_t k = starts[row]; k < starts[row + 1]; ++k)
                            hits[k] = {first_row_ + from + row, found[k].index,
                                       rounded_to(job_.result, found[k].distance())};
                        }
                      });
    return hits;
  }

  PairSearch& search_;
  const PairJob& job_;
  int threads_;
  double radius_;
  int64_t first_row_;
  Route route_;
  HeldTree rows_;
  HeldTree columns_;
  std::vector<int64_t> starts_;  // of each row's hits
};

}  // namespace

double checked_farthest(const PlannedPairs& pairs, Radius radius) {
  check_search(pairs, "a search within a radius");
  check_radius(pairs.job(), pairs.framed(), radius);
  return farthest_within(radius, pairs.job().result);
}

void with_hits(const PlannedPairs& pairs, double farthest, const std::function<void(const HitList&)>& use,
               const Context& context) {
  PairSearch::run(pairs.job(), pairs.framed(), {}, context, [&](PairSearch& search) {
    const HitSearch hits(search, pairs.job(), farthest, context);
    use({hits.count(), std::bind_front(&HitSearch::list, &hits)});
  });
  if (pairs.size() == 0) use({0, [](int64_t, int64_t, const HitsSink&) {}});
}

int64_t count_within(const PlannedPairs& pairs, Radius radius, const Context& context) {
  const std::vector<int64_t> counts = counts_by_frame(pairs, radius, context);
  return std::reduce(counts.begin(), counts.end());
}

void list_within(const PlannedPairs& pairs, Radius radius, bool held,
                 const std::function<void(int64_t)>& expect, const HitsSink& sink, const Context& context) {
  const double farthest = checked_farthest(pairs, radius);
  const auto hand_over = [&](const HitList& hits) {
    if (held) {
      require_host_memory(
          static_cast<double>(hits.count) * (16 + size_of(pairs.job().result)),
          join("pairs: the list of ", hits.count, " hits, which could go to a file instead,"));
    }
    expect(hits.count);
    relay(
        ranks_of(context), {0, hits.count}, sizeof(Hit<double>),
        [&](Stretch some, const ChunkSink& to) {
          hits.list(some.first, some.end, [&](int64_t first, std::span<const Hit<double>> listed) {
            to(first, listed.data(), std::ssize(listed));
          });
        },
        [&](int64_t first, const void* listed, int64_t count) {
          sink(first, {static_cast<const Hit<double>*>(listed), static_cast<size_t>(count)});
        });
  };
  run_waiting(pairs, context, [&] { with_hits(pairs, farthest, hand_over, context); });
}

}  // namespace onefold::detail
