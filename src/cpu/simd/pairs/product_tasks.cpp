// A task of a search through the ProductFilter. The columns pass by a block of rows a group at a time, and
// each pair that is not ruled out is counted, put off in a shortlist, or rechecked.
#include "base/stop_pacer.hpp"
#include "cpu/simd/pairs/doubts.hpp"
#include "cpu/simd/pairs/shortlist.hpp"
#include "cpu/simd/pairs/task_pairs.hpp"

namespace onefold::cpu {
namespace {

ONEFOLD_INLINE int k_of(const HitSink& /*sink*/) { return 0; }
ONEFOLD_INLINE int k_of(const SignedNearestSink& sink) { return sink.k; }

template <class Sink>
class FilteredBlock {
  static constexpr bool kHits = std::is_same_v<Sink, HitSink>;

 public:
  FilteredBlock(const ProductSearch& search, const ProductTask& task, const Sink& sink, void* room)
      : search_(search),
        task_(task),
        sink_(sink),
        dimensions_(search.rows.dimensions),
        lanes_(divide_up(task.rows, kLeaf) * kLeaf),
        block_(search, lanes_, room),
        pairs_(search, task, k_of(sink), indices_) {}

  void run() {
    pack_rows();
    StopPacer pacer;
    for (Batch batch = pairs_.next_batch(); batch.count > 0;) {
      const Batch following = pairs_.next_batch();
      meet(batch, following);
      batch = following;
      pacer.after(int64_t{lanes_ / 8} * dimensions_);
    }
    if constexpr (!kHits) {
      for (int row = 0; row < task_.rows; ++row) {
        pacer.after(int64_t{shortlists_[row].size()} * dimensions_);
        shorten(row);
        settle(row);
      }
    }
    for (int band = 0; band < lanes_ / kBand; ++band) {
      if (queues_[band].count > 0) recheck(band);
    }
    for (int row = 0; row < task_.rows; ++row) {
      if constexpr (kHits) states_[row].count += sure_counts_[row];
      sink_.close(states_[row]);
    }
  }

 private:
  void pack_rows() {
    const ProjectedPoints& rows = search_.rows;
    block_.set_centre(rows.at(task_.first_row + (task_.rows / 2)));
    for (int row = 0; row < lanes_; ++row) {
      // Padding repeats the last row.
      const int64_t position = task_.first_row + lesser(row, task_.rows - 1);
      block_.put_row(row, rows.at(position));
      indices_[row] = rows.entries[position].index;
      if (row >= task_.rows) continue;
      states_[row] = sink_.open({0, 0, 0, task_.round}, position, indices_[row]);
      bounds_[row] = infinity<double>();
      follow(row);
      if (task_.shortlist == 0) continue;
      auto* const room = static_cast<uint32_t*>(block_.rest_of_room());
      shortlists_[row] = {room + (3 * row * task_.shortlist), task_.shortlist};
      deferring_[row / kStrip] |= 1U << (row % kStrip);
    }
  }

  ONEFOLD_INLINE void follow(int row) {
    block_.set_radius(row, lesser(sink_.radius(states_[row]), bounds_[row]));
  }

  void meet(const Batch& batch, const Batch& following) {
    for (int n = 0; n < kGroup; ++n) {
      block_.put_column(n, search_.columns.at(batch.positions[n]), n < batch.count);
      mirrored_counts_[n] = 0;
    }
    // The search ends at the last row that comes before a column.
    const int64_t before = batch.positions[batch.count - 1] - task_.first_row;
    const int rows = search_.mirrored ? static_cast<int>(lesser<int64_t>(before, task_.rows)) : task_.rows;
    const int strips = divide_up(rows, kStrip);
    for (int strip = 0; strip < strips; ++strip) {
      for (int n = strip; n < following.count; n += strips) prefetch(following.positions[n]);
      for (int column = 0; column < batch.count; column += kTileColumns) {
        block_.multiply(column, strip * kStrip,
                        [&](int n, uint32_t near, const StripProducts& products) __attribute__((
                            always_inline)) { sift(batch.positions[n], n, strip * kStrip, near, products); });
      }
    }
    if constexpr (kHits) {
      for (int n = 0; n < batch.count; ++n) {
        if (mirrored_counts_[n] > 0)
          sink_.close({state_of_column(batch.positions[n]).number, mirrored_counts_[n]});
      }
    }
  }

  // `near` are the rows that the filter has not ruled out.
  ONEFOLD_INLINE void sift(uint32_t position, int column, int first_row, uint32_t near,
                           const StripProducts& products) {
    const Takers wanted = pairs_.takers(position, first_row);
    near &= wanted.rows | wanted.column;
    if constexpr (kHits) {
      if (sink_.hits == nullptr) {
        const uint32_t sure = near & block_.surely_within(products, first_row, column);
        near ^= sure;
        mirrored_counts_[column] += __builtin_popcount(sure & wanted.column);
        uint32_t* const counts = sure_counts_ + first_row;
        for (int lane = 0; lane < kStrip; ++lane) counts[lane] += ((sure & wanted.rows) >> lane) & 1;
      }
    } else {
      const uint32_t deferred = near & deferring_[first_row / kStrip];
      near ^= deferred;
      each_bit(deferred, [&](int lane) {
        defer(first_row + lane, position, column, products[lane / kLanes<float>][lane % kLanes<float>]);
      });
    }
    while (near != 0) {
      const int first = __builtin_ctz(near) / kBand * kBand;
      const uint32_t lanes = (near >> first) & ((1U << kBand) - 1);
      near ^= lanes << first;
      doubt((first_row + first) / kBand, {position, lanes});
    }
  }

  ONEFOLD_INLINE void doubt(int band, Doubt next) {
    DoubtQueue& queue = queues_[band];
    queue.doubts[queue.count++] = next;
    if (queue.count == DoubtQueue::kSize) recheck(band);
  }

  ONEFOLD_INLINE void defer(int row, uint32_t position, int column, float product) {
    Shortlist& list = shortlists_[row];
    const auto [low, high] = block_.measures(row, column, product);
    list.add(position, low, high);
    if (list.size() < task_.shortlist) return;
    shorten(row);
    if (list.size() <= task_.shortlist / 4 * 3) return;
    // The filter cannot tell these apart. The band's other rows are likely to be as badly off, and each
    // recheck serves them all.
    deferring_[row / kStrip] ^= 1U << (row % kStrip);
    settle(row);
  }

  __attribute__((noinline)) void shorten(int row) {
    Shortlist& list = shortlists_[row];
    if (list.size() < sink_.k) return;
    bounds_[row] = lesser(bounds_[row], block_.radius_above(row, list.kth_high(sink_.k)));
    follow(row);
    list.drop_above(block_.outer(row));
  }

  __attribute__((noinline)) void settle(int row) {
    Shortlist& list = shortlists_[row];
    for (int n = 0; n < list.size(); ++n) {
      if (list.low(n) > block_.outer(row)) continue;
      prefetch(list.position(n));
      doubt(row / kBand, {list.position(n), 1U << (row % kBand)});
    }
    list.clear();
  }

  ONEFOLD_INLINE void prefetch(uint32_t position) const {
    const double* point = search_.columns.at(position);
    for (int k = 0; k < lesser(dimensions_, 1024); k += 8) __builtin_prefetch(point + k, 0, 2);
  }

  ONEFOLD_INLINE typename Sink::Row state_of_column(uint32_t position) const {
    return sink_.open({}, position, search_.columns.entries[position].index);
  }

  __attribute__((noinline)) void recheck(int band) {
    DoubtQueue& queue = queues_[band];
    const int first_row = band * kBand;
    const FormulaId formula = search_.metric.formula;
    const auto measure = formula == FormulaId::euclidean ? measure_doubts<Euclidean>
                         : formula == FormulaId::squared ? measure_doubts<SquaredEuclidean>
                                                         : measure_doubts<DotProduct>;
    Vector<double> distances[DoubtQueue::kSize];
    measure(search_, queue, block_.exact_rows(first_row), distances);
    uint32_t changed = 0;
    for (int n = 0; n < queue.count; ++n) {
      const uint32_t position = queue.doubts[n].position;
      const uint32_t index = search_.columns.entries[position].index;
      each_bit(queue.doubts[n].lanes, [&](int lane) {
        const int row = first_row + lane;
        const double distance = distances[n][lane];
        if (distance > sink_.radius(states_[row])) return;
        changed |= 1U << lane;
        const bool reversed = kHits && search_.pairing == Pairing::later_index && indices_[row] > index;
        if (!reversed) sink_.take(states_[row], index, distance);
        if (!reversed && !(kHits && search_.mirrored && search_.pairing == Pairing::others)) return;
        typename Sink::Row other = state_of_column(position);
        sink_.take(other, indices_[row], distance);
        sink_.close(other);
      });
    }
    queue.count = 0;
    if constexpr (!kHits) each_bit(changed, [&](int lane) { follow(first_row + lane); });
  }

  const ProductSearch& search_;
  const ProductTask& task_;
  const Sink sink_;
  int dimensions_;
  int lanes_;  // the rows, in whole leaves
  RoundedBlock block_;
  TaskPairs pairs_;

  uint32_t mirrored_counts_[kGroup];

  alignas(64) uint32_t indices_[kMostRows];
  alignas(64) uint32_t sure_counts_[kMostRows] = {};
  double bounds_[kMostRows];  // on the k-th distance, from the shortlists
  Shortlist shortlists_[kMostRows];
  uint32_t deferring_[kMostRows / kStrip] = {};  // the rows that use theirs
  typename Sink::Row states_[kMostRows];
  DoubtQueue queues_[kMostRows / kBand] = {};
};

}  // namespace

template <Isa kIsa, class Sink>
void run_product_task(const ProductSearch& search, const ProductTask& task, const Sink& sink, void* room) {
  FilteredBlock<Sink>(search, task, sink, room).run();
}

template void run_product_task<kThisIsa>(const ProductSearch&, const ProductTask&, const HitSink&, void*);
template void run_product_task<kThisIsa>(const ProductSearch&, const ProductTask&, const SignedNearestSink&,
                                         void*);

}  // namespace onefold::cpu
