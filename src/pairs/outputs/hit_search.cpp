#include "pairs/outputs/hit_search.hpp"

#include <algorithm>
#include <numeric>

#include "cpu/pairs/batches.hpp"
#include "cpu/stop_pacer.hpp"
#include "pairs/outputs/shares.hpp"

namespace onefold::detail {
namespace {

// A short row is sorted by counting the lower indices, which is done in vectors and has no branch to
// mispredict.
constexpr int kMostRanked = 192;

// Into `room`, or else in place.
std::span<const Candidate> sorted_by_index(std::span<Candidate> hits, Candidate (&room)[kMostRanked]) {
  if (hits.size() > kMostRanked) {
    cpu::sort_with_polls(
        std::ssize(hits), [](const Candidate& hit) { return hit.index; },
        [&](auto key) { std::ranges::sort(hits, {}, key); });
    return hits;
  }
  constexpr int kRun = 16;
  const auto count = static_cast<int>(hits.size());
  int32_t indices[kMostRanked];
  for (int k = 0; k < divide_up(count, kRun) * kRun; ++k) indices[k] = k < count ? hits[k].index : 0;
  for (int first = 0; first < count; first += kRun) {
    int32_t ranks[kRun] = {};
    for (int other = 0; other < count; ++other) {
#pragma GCC unroll 4
      for (int k = 0; k < kRun; ++k) ranks[k] += indices[other] < indices[first + k] ? 1 : 0;
    }
    for (int k = first; k < lesser(first + kRun, count); ++k) room[ranks[k - first]] = hits[k];
  }
  return {room, hits.size()};
}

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
    use(HitSearch(search, pairs, farthest, format, counting, context));
  });
}

HitSearch::HitSearch(PairSearch& search, const PlannedPairs& pairs, double farthest, ListFormat format,
                     double counting, const Context& context)
    : search_(search),
      job_(pairs.job()),
      farthest_(farthest),
      format_(format),
      counting_(counting),
      pairing_(pairing_of(pairs.framed().plan, format)),
      finder_(Finder::of(search, farthest)),
      starts_(search.rows().count + 1) {
  if (format.vectors || job_.images == Images::all) separations_.emplace(pairs, farthest, context.stream);
  // Each rank counts some rows and learns of all, so that any rank can list any hits.
  const Ranks& ranks = ranks_of(context);
  const PairPlan own = own_rows(search.plan(), ranks);
  const Stretch some{own.row_first - search.plan().row_first, own.row_end - search.plan().row_first};
  const auto add_up = [&](std::vector<int64_t>& counts) {
    ranks.combine(Ranks::Combine::add, counts);
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
  };
  if (own.size() > 0) count_nearest_images(some);
  add_up(starts_);
  if (!separations_ || !separations_->has_other_images()) return;
  all_starts_.resize(starts_.size());
  count_all_images(some);
  add_up(all_starts_);
}

void HitSearch::count_nearest_images(Stretch some) {
  const int64_t first_row = search_.plan().row_first;
  const int64_t rows = some.end - some.first;
  const auto counts = search_.filled<uint32_t>(static_cast<double>(rows), 0, "pairs: the rows' counts");
  finder_->hits(first_row + some.end, pairing_, {farthest_, first_row + some.first, counts.get()},
                search_.progress().next(counting_));
  std::ranges::copy(search_.get(counts.get(), rows), starts_.begin() + some.first + 1);
}

void HitSearch::count_all_images(Stretch some) {
  for (int64_t from = some.first; from < some.end;) {
    const int64_t to = lesser(end_of_batch(starts_, from, 2 * sizeof(Candidate)), some.end);
    each_row({from, to}, 0, [&](int64_t row, std::span<const Candidate> nearest) {
      each_hit(row, nearest, [&](int64_t, double, std::span<const double>) { ++all_starts_[row + 1]; });
    });
    from = to;
  }
}

int64_t HitSearch::end_of_batch(const std::vector<int64_t>& starts, int64_t from, int64_t bytes) const {
  const auto past = std::ranges::upper_bound(starts, starts[from] + (job_.memory / bytes));
  return greater<int64_t>(past - starts.begin() - 1, from + 1);
}

double HitSearch::share_of(Stretch some) const {
  return (1 - counting_) * static_cast<double>(starts()[some.end] - starts()[some.first]) /
         static_cast<double>(count());
}

void HitSearch::each_row(Stretch some, double share, const RowVisitor& visit) const {
  const int64_t first_row = search_.plan().row_first;
  const int64_t rows = some.end - some.first;
  std::vector<int64_t> starts(starts_.begin() + some.first, starts_.begin() + some.end + 1);
  for (int64_t& start : starts) start -= starts_[some.first];
  const int64_t size = starts.back();
  const auto placed_starts = search_.put(starts);
  const auto counts = search_.filled<uint32_t>(static_cast<double>(rows), 0, "pairs: the rows' counts");
  const auto room = search_.on_gpu()
                        ? search_.filled<Candidate>(static_cast<double>(size), 0, "pairs: the hits")
                        : std::static_pointer_cast<Candidate>(search_.pair_backend().allocate(
                              static_cast<double>(size) * sizeof(Candidate), "pairs: the hits"));
  std::vector<Candidate> copied;
  if (size > 0) {
    finder_->hits(first_row + some.end, pairing_,
                  {farthest_, first_row + some.first, counts.get(), placed_starts.get(), room.get()},
                  search_.progress().next(share));
    if (search_.on_gpu()) copied = search_.get(room.get(), size);
  }
  Candidate* const found = search_.on_gpu() ? copied.data() : room.get();
  const double steps = (static_cast<double>(size) / static_cast<double>(rows) + 1) *
                       static_cast<double>(separations_ ? separations_->cost() : 1);
  cpu::in_batches(rows, static_cast<int64_t>(lesser(steps, 1e9)), search_.threads(), [&](int64_t row) {
    Candidate ranked[kMostRanked];
    visit(some.first + row, sorted_by_index({found + starts[row], found + starts[row + 1]}, ranked));
  });
}

template <class Put>
void HitSearch::each_hit(int64_t row, std::span<const Candidate> nearest, Put put) const {
  const bool is_dot = search_.plan().metric.formula == FormulaId::dot;
  const auto distance_of = [is_dot](const Candidate& hit) {
    return is_dot ? 0 - bit_cast<double>(hit.bits) : bit_cast<double>(hit.bits);
  };
  if (!separations_) {
    for (const Candidate& hit : nearest) put(hit.index, distance_of(hit), {});
    return;
  }
  const int64_t i = search_.plan().row_first + row;
  std::vector<double> vector(separations_->dimensions());
  cpu::StopPacer pacer;
  const auto put_others = [&](int64_t j, bool both_ways) {
    pacer.after(separations_->cost());
    separations_->each_other_image(
        vector, both_ways, [&](double distance, std::span<const double> moved) { put(j, distance, moved); });
  };
  const auto put_all = [&](std::span<const Candidate> hits) {
    for (const Candidate& hit : hits) separations_->prefetch(hit.index);
    for (const Candidate& hit : hits) {
      separations_->nearest(i, hit.index, vector);
      put(hit.index, distance_of(hit), vector);
      if (separations_->has_other_images()) put_others(hit.index, true);
    }
  };
  if (!search_.plan().one_input || !separations_->has_other_images()) return put_all(nearest);
  const auto own_place = std::ranges::lower_bound(nearest, i, {}, &Candidate::index);
  put_all({nearest.begin(), own_place});
  std::ranges::fill(vector, 0);
  put_others(i, format_.csr);
  put_all({own_place, nearest.end()});
}

template <class Put>
void HitSearch::each_hit_nearest_first(int64_t row, std::span<const Candidate> nearest, Put put) const {
  struct Held {
    double distance;
    int64_t column;
    size_t first;  // of its vector
  };
  std::vector<Held> hits;
  hits.reserve(starts()[row + 1] - starts()[row]);
  std::vector<double> vectors;
  each_hit(row, nearest, [&](int64_t j, double distance, std::span<const double> vector) {
    hits.push_back({distance, j, vectors.size()});
    vectors.insert(vectors.end(), vector.begin(), vector.end());
  });
  const double sign = search_.plan().metric.formula == FormulaId::dot ? -1 : 1;
  cpu::sort_with_polls(
      std::ssize(hits), [sign](const Held& hit) { return sign * hit.distance; },
      [&](auto key) { std::ranges::stable_sort(hits, {}, key); });
  for (const Held& hit : hits)
    put(hit.column, hit.distance, std::span(vectors).subspan(hit.first, vectors.size() / hits.size()));
}

void HitSearch::list(int64_t first, int64_t end, const HitsSink& sink) const {
  const std::vector<int64_t>& starts = this->starts();
  const auto row_of = [&](int64_t hit) { return std::ranges::upper_bound(starts, hit) - starts.begin() - 1; };
  while (first < end) {
    const int64_t from = row_of(first);
    const int64_t to = lesser(end_of_batch(starts, from, (2 * sizeof(Candidate)) + sizeof(Hit<double>)),
                              row_of(end - 1) + 1);
    std::vector<Hit<double>> hits(starts[to] - starts[from]);
    each_row({from, to}, share_of({from, to}), [&](int64_t row, std::span<const Candidate> nearest) {
      Hit<double>* next = hits.data() + (starts[row] - starts[from]);
      each_hit(row, nearest, [&](int64_t j, double distance, std::span<const double>) {
        *next++ = {search_.plan().row_first + row, j, rounded_to(job_.result, distance)};
      });
    });
    const int64_t stop = lesser(starts[to], end);
    sink(first, std::span(hits).subspan(first - starts[from], stop - first));
    first = stop;
  }
}

template <class R>
void HitSearch::fill_rows(Stretch some, const ListArrays& arrays) const {
  each_row(some, share_of(some), [&](int64_t row, std::span<const Candidate> nearest) {
    int64_t at = starts()[row];
    if (!format_.csr)
      std::fill(arrays.rows + at, arrays.rows + starts()[row + 1], search_.plan().row_first + row);
    const auto put = [&](int64_t j, double distance, std::span<const double> vector) {
      if (format_.vectors) std::ranges::copy(vector, static_cast<R*>(arrays.vectors) + (at * vector.size()));
      arrays.columns[at] = j;
      static_cast<R*>(arrays.distances)[at++] = static_cast<R>(distance);
    };
    format_.nearest_first ? each_hit_nearest_first(row, nearest, put) : each_hit(row, nearest, put);
  });
}

void HitSearch::fill(const ListArrays& arrays) const {
  if (format_.csr) std::ranges::copy(starts(), arrays.rows);
  for (int64_t from = 0; starts()[from] < count();) {
    const int64_t to = end_of_batch(starts_, from, (search_.on_gpu() ? 2 : 1) * sizeof(Candidate));
    job_.result == DType::float32 ? fill_rows<float>({from, to}, arrays)
                                  : fill_rows<double>({from, to}, arrays);
    from = to;
  }
}

}  // namespace onefold::detail
