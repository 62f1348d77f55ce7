// A task of a search through the ProductFilter. The block's rows lie in the lanes, each with its own limits,
// and the columns pass by a group at a time, rounded as they come.
#include "cpu/pairs/product_search.hpp"
#include "cpu/simd/multiply_add.hpp"
#include "cpu/simd/pairs/register_tile.hpp"
#include "cpu/simd/pairs/shortlist.hpp"
#include "cpu/stop_pacer.hpp"
#include "pairs/product_filter.hpp"

namespace onefold::cpu {
namespace {

constexpr int kGroup = ProductTask::kGroup;
constexpr int kMostRows = ProductTask::kMostRows;
constexpr int kTileColumns = kThisIsa == Isa::avx512 ? 8 : 4;
constexpr int kStrip = 2 * kLanes<float>;  // the rows of a tile
constexpr int kBand = kLanes<double>;      // the rows that are rechecked together

struct Float32Product : FormulaBase<SimdLanes<float>> {
  ONEFOLD_INLINE static void step(const Parameters&, Real& sum, int, int, Real a, Real b) {
    sum = multiply_add(a, b, sum);
  }
};

// A column, and the rows of a band that are in doubt about it.
struct Doubt {
  uint32_t position;
  uint32_t lanes;
};

// Doubts wait until there are enough to hide the latency of their sums.
struct DoubtQueue {
  static constexpr int kSize = 8;

  Doubt doubts[kSize];
  int count;
};

template <template <class> class Formula>
void measure_doubts(const ProductSearch& search, const DoubtQueue& queue, const double* band,
                    Vector<double> (&distances)[DoubtQueue::kSize]) {
  using F = Formula<SimdLanes<double>>;
  const auto& parameters = search.metric.in_double;
  const int dimensions = search.columns.dimensions;
  const double* columns[DoubtQueue::kSize];
  for (int n = 0; n < DoubtQueue::kSize; ++n)
    columns[n] = search.columns.at(queue.doubts[n < queue.count ? n : 0].position);
  const RegisterTile<F, DoubtQueue::kSize, 1, F, 0> tile(parameters, columns, band, dimensions);
#pragma GCC unroll 8
  for (int n = 0; n < DoubtQueue::kSize; ++n) distances[n] = tile.values[n][0];
  if (!tile.needs_care()) return;
  for (int n = 0; n < queue.count; ++n) {
    if ((lane_bits(~(SimdLanes<double>::abs(distances[n]) >= 0)) & queue.doubts[n].lanes) != 0)
      distances[n] = with_care<F>(parameters, distances[n], columns[n], band, dimensions, 0);
  }
}

template <class Sink>
class FilteredBlock {
  static constexpr bool kHits = std::is_same_v<Sink, HitSink>;

  // Columns to be met together.
  struct Batch {
    uint32_t positions[kGroup];
    int count;
  };

 public:
  FilteredBlock(const ProductSearch& search, const ProductTask& task, const Sink& sink, void* room)
      : search_(search),
        task_(task),
        sink_(sink),
        dimensions_(search.rows.dimensions),
        padded_(ProductTask::padded(dimensions_)),
        lanes_(divide_up(task.rows, kLeaf) * kLeaf),
        filter_(search.metric, dimensions_, search.columns.scale),
        centre_(static_cast<double*>(room)),
        exact_rows_(centre_ + padded_),
        rounded_rows_(reinterpret_cast<float*>(exact_rows_ + (lanes_ * padded_))),
        rounded_columns_(rounded_rows_ + (lanes_ * padded_)),
        groups_(divide_up<int64_t>(search.columns.count, kGroup)),
        turn_(task.first_turn),
        next_column_(task.first_turn * task.stride % groups_ * kGroup) {}

  void run() {
    pack_rows();
    StopPacer pacer;
    for (Batch batch = next_batch(); batch.count > 0;) {
      const Batch following = next_batch();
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
  // Of a row's first coordinate, in either type.
  ONEFOLD_INLINE int64_t offset_of(int row) const { return (row / kLeaf * kLeaf * padded_) + (row % kLeaf); }

  // Returns the square.
  ONEFOLD_INLINE double round_point(const double* point, float* to) const {
    const double scale = filter_.scale();
    Vector<double> squares[2] = {};
    const auto put = [&](int k, Vector<double> values, Vector<double>& sum) {
      const Vector<double> offsets = (values - load_doubles(centre_ + k)) * scale;
      sum = multiply_add(offsets, offsets, sum);
      store(to + k, __builtin_convertvector(offsets, Vector<float, kBand>));
    };
    int k = 0;
    for (; k + (2 * kBand) <= dimensions_; k += 2 * kBand) {
      put(k, load_doubles(point + k), squares[0]);
      put(k + kBand, load_doubles(point + k + kBand), squares[1]);
    }
    for (; k < dimensions_; k += kBand)
      put(k, load_first<double>(point + k, lesser(kBand, dimensions_ - k)), squares[0]);
    const double square = sum_of_lanes<double>(squares[0] + squares[1]);
    if (!filter_.in_range(square)) __builtin_memset(to, 0, dimensions_ * sizeof(float));
    return square;
  }

  void pack_rows() {
    const ProjectedPoints& rows = search_.rows;
    __builtin_memset(centre_, 0, padded_ * sizeof(double));
    if (filter_.is_centred())
      __builtin_memcpy(centre_, rows.at(task_.first_row + (task_.rows / 2)), dimensions_ * sizeof(double));
    for (int row = 0; row < lanes_; ++row) {
      // Padding repeats the last row, and no measure is within its limits.
      const int64_t position = task_.first_row + lesser(row, task_.rows - 1);
      const double* point = rows.at(position);
      squares_[row] = round_point(point, rounded_columns_);
      const float factor = filter_.row_factor();
      for (int64_t k = 0, at = offset_of(row); k < dimensions_; ++k, at += kLeaf) {
        exact_rows_[at] = point[k];
        rounded_rows_[at] = factor * rounded_columns_[k];
      }
      weights_[row] = filter_.row_weight(squares_[row]);
      indices_[row] = rows.entries[position].index;
      outer_[row] = inner_[row] = quiet_nan<float>();
      if (row >= task_.rows) continue;
      states_[row] = sink_.open({0, 0, 0, task_.round}, position, indices_[row]);
      bounds_[row] = infinity<double>();
      follow(row);
      if (task_.shortlist == 0) continue;
      auto* const room = reinterpret_cast<uint32_t*>(rounded_columns_ + (kGroup * padded_));
      shortlists_[row] = {room + (3 * row * task_.shortlist), task_.shortlist};
      deferring_[row / kStrip] |= 1U << (row % kStrip);
    }
  }

  ONEFOLD_INLINE void follow(int row) {
    const ProductFilter::RowLimits limits =
        filter_.row_limits(squares_[row], lesser(sink_.radius(states_[row]), bounds_[row]));
    outer_[row] = limits.outer;
    inner_[row] = limits.inner;
  }

  // Copies of a point tie, so no row has a use for more than the first k beside itself.
  ONEFOLD_INLINE bool is_needed(int64_t position) const {
    if constexpr (!kHits) {
      if (search_.pairing != Pairing::later_index)
        return search_.columns.entries[position].earlier_copies <= static_cast<uint32_t>(sink_.k);
    }
    return true;
  }

  ONEFOLD_INLINE Batch next_batch() {
    Batch batch{};
    while (batch.count < kGroup && turn_ < task_.end_turn) {
      const int64_t position = next_column_++;
      if (position < search_.columns.count && is_needed(position))
        batch.positions[batch.count++] = static_cast<uint32_t>(position);
      if (next_column_ % kGroup != 0) continue;
      ++turn_;
      next_column_ += (task_.stride - 1) * kGroup;
      if (next_column_ >= groups_ * kGroup) next_column_ -= groups_ * kGroup;
    }
    return batch;
  }

  void meet(const Batch& batch, const Batch& following) {
    for (int n = 0; n < kGroup; ++n) {
      const double* point = search_.columns.at(batch.positions[n]);
      ends_[n] = filter_.column_ends(round_point(point, rounded_columns_ + (n * padded_)));
      if (n >= batch.count) ends_[n].low = quiet_nan<float>();
      mirrored_counts_[n] = 0;
    }
    // The search ends at the last row that comes before a column.
    const int64_t before = batch.positions[batch.count - 1] - task_.first_row;
    const int rows = search_.mirrored ? static_cast<int>(lesser<int64_t>(before, task_.rows)) : task_.rows;
    const int strips = divide_up(rows, kStrip);
    for (int strip = 0; strip < strips; ++strip) {
      for (int n = strip; n < following.count; n += strips) prefetch(following.positions[n]);
      for (int column = 0; column < batch.count; column += kTileColumns)
        multiply(batch, column, strip * kStrip);
    }
    if constexpr (kHits) {
      for (int n = 0; n < batch.count; ++n) {
        if (mirrored_counts_[n] > 0)
          sink_.close({state_of_column(batch.positions[n]).number, mirrored_counts_[n]});
      }
    }
  }

  ONEFOLD_INLINE void multiply(const Batch& batch, int first_column, int first_row) {
    const float* columns[kTileColumns];
    for (int n = 0; n < kTileColumns; ++n) columns[n] = rounded_columns_ + ((first_column + n) * padded_);
    const RegisterTile<Float32Product, kTileColumns, 2, Float32Product, 0> tile(
        search_.metric.in_float, columns, rounded_rows_ + offset_of(first_row), dimensions_);
    uint32_t any = 0;
#pragma GCC unroll 2
    for (int v = 0; v < 2; ++v) {
      const int row = first_row + (v * kLanes<float>);
      Vector<float> least = SimdLanes<float>::all(infinity<float>());
#pragma GCC unroll 8
      for (int n = 0; n < kTileColumns; ++n)
        least = lane_min(measures_of(tile.values[n][v], row, ends_[first_column + n].low), least);
      any |= lane_bits(least <= load<Vector<float>>(outer_ + row));
    }
    if (any == 0) [[likely]]
      return;
    Vector<float> products[kTileColumns][2];
#pragma GCC unroll 16
    for (int n = 0; n < 2 * kTileColumns; ++n) products[n / 2][n % 2] = tile.values[n / 2][n % 2];
#pragma GCC unroll 1
    for (int n = 0; n < kTileColumns; ++n) {
      const int column = first_column + n;
      if (const uint32_t near = within(products[n], first_row, ends_[column].low, outer_); near != 0)
        sift(batch.positions[column], column, first_row, near, products[n]);
    }
  }

  ONEFOLD_INLINE Vector<float> measures_of(Vector<float> products, int first_row, float end) const {
    return multiply_add(load<Vector<float>>(weights_ + first_row), SimdLanes<float>::all(end), products);
  }

  // The rows of a strip whose measure is at most their limit.
  ONEFOLD_INLINE uint32_t within(const Vector<float> (&products)[2], int first_row, float end,
                                 const float* limits) const {
    uint32_t rows = 0;
#pragma GCC unroll 2
    for (int v = 0; v < 2; ++v) {
      const int row = first_row + (v * kLanes<float>);
      rows |= lane_bits(measures_of(products[v], row, end) <= load<Vector<float>>(limits + row))
              << (v * kLanes<float>);
    }
    return rows;
  }

  // Of a strip's rows, those that take a column, and those that the column takes.
  struct Takers {
    uint32_t rows;
    uint32_t column;
  };

  // Where a row takes only later indices: those that do not find k earlier copies of a column among them.
  ONEFOLD_INLINE uint32_t short_of_copies(uint32_t position, int first_row) const {
    const ProjectedPoints::Entry* entries = search_.columns.entries;
    if (entries[position].earlier_copies < static_cast<uint32_t>(sink_.k)) return UINT32_MAX;
    uint32_t rows = 0;
    for (int lane = 0; lane < kStrip; lane += kLanes<uint32_t>) {
      rows |=
          lane_bits(load<Vector<uint32_t>>(indices_ + first_row + lane) >= entries[position - sink_.k].index)
          << lane;
    }
    return rows;
  }

  ONEFOLD_INLINE Takers takers(uint32_t position, int first_row) const {
    const uint32_t index = search_.columns.entries[position].index;
    uint32_t lower = 0;
    uint32_t higher = 0;
    for (int lane = 0; lane < kStrip; lane += kLanes<uint32_t>) {
      const auto indices = load<Vector<uint32_t>>(indices_ + first_row + lane);
      lower |= lane_bits(indices < index) << lane;
      higher |= lane_bits(indices > index) << lane;
    }
    const Pairing pairing = search_.pairing;
    if constexpr (!kHits) {
      if (pairing == Pairing::later_index) lower &= short_of_copies(position, first_row);
    }
    const uint32_t rows = pairing == Pairing::all           ? UINT32_MAX
                          : pairing == Pairing::later_index ? lower
                                                            : lower | higher;
    if (!search_.mirrored) return {rows, 0};
    const int64_t before = greater<int64_t>(position - task_.first_row - first_row, 0);
    const uint32_t met = before >= 32 ? UINT32_MAX : (1U << before) - 1;
    return {rows & met,
            met & (pairing == Pairing::others ? rows : (pairing == Pairing::later_index ? higher : 0))};
  }

  // `near` are the rows that the filter has not ruled out.
  ONEFOLD_INLINE void sift(uint32_t position, int column, int first_row, uint32_t near,
                           const Vector<float> (&products)[2]) {
    const Takers wanted = takers(position, first_row);
    near &= wanted.rows | wanted.column;
    if constexpr (kHits) {
      if (sink_.hits == nullptr) {
        const uint32_t sure = near & within(products, first_row, ends_[column].high, inner_);
        near ^= sure;
        mirrored_counts_[column] += __builtin_popcount(sure & wanted.column);
        uint32_t* const counts = sure_counts_ + first_row;
        for (int lane = 0; lane < kStrip; ++lane) counts[lane] += ((sure & wanted.rows) >> lane) & 1;
      }
    } else {
      const uint32_t deferred = near & deferring_[first_row / kStrip];
      near ^= deferred;
      each_bit(deferred, [&](int lane) {
        defer(first_row + lane, position, ends_[column],
              products[lane / kLanes<float>][lane % kLanes<float>]);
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

  ONEFOLD_INLINE void defer(int row, uint32_t position, ProductFilter::ColumnEnds ends, float product) {
    Shortlist& list = shortlists_[row];
    list.add(position, product + (weights_[row] * ends.low), product + (weights_[row] * ends.high));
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
    bounds_[row] = lesser(bounds_[row], filter_.radius_above(squares_[row], list.kth_high(sink_.k)));
    follow(row);
    list.drop_above(outer_[row]);
  }

  __attribute__((noinline)) void settle(int row) {
    Shortlist& list = shortlists_[row];
    for (int n = 0; n < list.size(); ++n) {
      if (list.low(n) > outer_[row]) continue;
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
    measure(search_, queue, exact_rows_ + offset_of(first_row), distances);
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
  int64_t padded_;
  int lanes_;  // the rows, in whole leaves
  ProductFilter filter_;

  double* centre_;
  double* exact_rows_;  // packed in leaves, as are the next
  float* rounded_rows_;
  float* rounded_columns_;

  int64_t groups_;
  int64_t turn_;
  int64_t next_column_;

  ProductFilter::ColumnEnds ends_[kGroup];
  uint32_t mirrored_counts_[kGroup];

  alignas(64) float weights_[kMostRows];
  alignas(64) float outer_[kMostRows];
  alignas(64) float inner_[kMostRows];
  alignas(64) uint32_t indices_[kMostRows];
  alignas(64) uint32_t sure_counts_[kMostRows] = {};
  double squares_[kMostRows];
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
