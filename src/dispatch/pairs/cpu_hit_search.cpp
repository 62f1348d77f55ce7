// On the CPU each row's nearest images are sorted, and its vectors and other images are worked out as they
// are handed over.
#include <algorithm>
#include <numeric>

#include "base/stop_pacer.hpp"
#include "cpu/pairs/batches.hpp"
#include "dispatch/pairs/hit_search.hpp"
#include "dispatch/pairs/separations.hpp"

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

class CpuHitSearch final : public HitSearch {
 public:
  explicit CpuHitSearch(const Request& request);

  int64_t count() const override { return starts().back(); }

  void copy_row_counts(int64_t* counts) const override {
    std::transform(starts().begin() + 1, starts().end(), starts().begin(), counts, std::minus{});
  }

  void fill(const ListArrays& arrays) const override;

 private:
  const std::vector<int64_t>& starts() const override { return all_starts_.empty() ? starts_ : all_starts_; }
  std::vector<Hit<double>> hits_of(Stretch some) const override;

  void count_all_images(Stretch some);

  // Calls `visit(row, nearest images)` from any thread. They are sorted by column.
  using RowVisitor = std::function<void(int64_t, std::span<const Candidate>)>;
  void each_row(Stretch some, double share, const RowVisitor& visit) const;

  // Calls `put(column, distance, vector)` for each hit of a row, in order. The vector may be empty unless the
  // format has them.
  template <class Put>
  void each_hit(int64_t row, std::span<const Candidate> nearest, Put put) const;
  template <class Put>
  void each_hit_nearest_first(int64_t row, std::span<const Candidate> nearest, Put put) const;

  template <class R>
  void fill_rows(Stretch some, const ListArrays& arrays) const;

  std::optional<Separations> separations_;
  std::vector<int64_t> starts_;      // of the nearest images
  std::vector<int64_t> all_starts_;  // empty unless there may be others
};

CpuHitSearch::CpuHitSearch(const Request& request) : HitSearch(request), starts_(search_.rows().count + 1) {
  if (format_.vectors || job_.images == Images::all)
    separations_.emplace(request.pairs, farthest_, search_.stream());
  const auto add_up = [&](std::vector<int64_t>& counts) {
    ranks_.combine(Ranks::Combine::add, counts);
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
  };
  const Stretch own = own_share();
  std::vector<uint32_t> counts(search_.rows().count);
  count_nearest(own, counts.data());
  std::ranges::copy(counts, starts_.begin() + 1);
  add_up(starts_);
  if (!separations_ || !separations_->has_other_images()) return;
  all_starts_.resize(starts_.size());
  count_all_images(own);
  add_up(all_starts_);
}

void CpuHitSearch::count_all_images(Stretch some) {
  for (int64_t from = some.first; from < some.end;) {
    const int64_t to = lesser(end_of_batch(starts_, from, 2 * sizeof(Candidate)), some.end);
    each_row({from, to}, 0, [&](int64_t row, std::span<const Candidate> nearest) {
      each_hit(row, nearest, [&](int64_t, double, std::span<const double>) { ++all_starts_[row + 1]; });
    });
    from = to;
  }
}

void CpuHitSearch::each_row(Stretch some, double share, const RowVisitor& visit) const {
  const std::vector<int64_t> starts = starts_of_batch(starts_, some);
  const auto size = static_cast<double>(starts.back());
  const auto room = search_.pair_backend().allocate(size * sizeof(Candidate), "pairs: the hits");
  auto* const found = static_cast<Candidate*>(room.get());
  if (size > 0) list_nearest(some, {0, 0, nullptr, starts.data(), found}, share);
  const double steps = (size / static_cast<double>(some.size()) + 1) *
                       static_cast<double>(separations_ ? separations_->cost() : 1);
  cpu::in_batches(some.size(), static_cast<int64_t>(lesser(steps, 1e9)), search_.threads(), [&](int64_t row) {
    Candidate ranked[kMostRanked];
    visit(some.first + row, sorted_by_index({found + starts[row], found + starts[row + 1]}, ranked));
  });
}

template <class Put>
void CpuHitSearch::each_hit(int64_t row, std::span<const Candidate> nearest, Put put) const {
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
void CpuHitSearch::each_hit_nearest_first(int64_t row, std::span<const Candidate> nearest, Put put) const {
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

std::vector<Hit<double>> CpuHitSearch::hits_of(Stretch some) const {
  std::vector<Hit<double>> hits(starts()[some.end] - starts()[some.first]);
  each_row(some, share_of(std::ssize(hits)), [&](int64_t row, std::span<const Candidate> nearest) {
    Hit<double>* next = hits.data() + (starts()[row] - starts()[some.first]);
    each_hit(row, nearest, [&](int64_t j, double distance, std::span<const double>) {
      *next++ = {search_.plan().row_first + row, j, rounded_to(job_.result, distance)};
    });
  });
  return hits;
}

template <class R>
void CpuHitSearch::fill_rows(Stretch some, const ListArrays& arrays) const {
  const double share = share_of(starts()[some.end] - starts()[some.first]);
  each_row(some, share, [&](int64_t row, std::span<const Candidate> nearest) {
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

void CpuHitSearch::fill(const ListArrays& arrays) const {
  if (format_.csr) std::ranges::copy(starts(), arrays.rows);
  for (int64_t from = 0; starts()[from] < count();) {
    const int64_t to = end_of_batch(starts_, from, sizeof(Candidate));
    job_.result == DType::float32 ? fill_rows<float>({from, to}, arrays)
                                  : fill_rows<double>({from, to}, arrays);
    from = to;
  }
}

}  // namespace

std::unique_ptr<HitSearch> HitSearch::on_cpu(const Request& request) {
  return std::make_unique<CpuHitSearch>(request);
}

}  // namespace onefold::detail
