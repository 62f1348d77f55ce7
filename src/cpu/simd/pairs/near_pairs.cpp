// Finds a row's displacements to a leaf of columns, and packs those that count into its batch.
#include "cpu/pairs/near_pairs.hpp"

#include "base/stop_pacer.hpp"
#include "cpu/simd/pairs/row_leaf.hpp"
#include "pairs/displacement.hpp"

namespace onefold::cpu {
namespace {

using L = SimdLanes<double>;
using Real = L::Real;
constexpr int kWidth = kLanes<double>;
constexpr int kVectors = kLeaf / kWidth;

// Copies the elements of a leaf that have a bit. It may write a leaf's worth.
template <class T>
ONEFOLD_INLINE void pack(const T* from, uint32_t chosen, T* to) {
#if defined(ONEFOLD_TARGET_AVX512)
#pragma GCC unroll 4
  for (int lane = 0; lane < kLeaf; lane += kLanes<T>) {
    store(to + __builtin_popcount(chosen & ((1U << lane) - 1)),
          compressed(load<Vector<T>>(from + lane), chosen >> lane));
  }
#else
  if (chosen == UINT32_MAX) return void(__builtin_memcpy(to, from, kLeaf * sizeof(T)));
  each_bit(chosen, [&](int lane) { *to++ = from[lane]; });
#endif
}

// Finds a row's displacements from the nearest images of the leaf at `first`, and their squares.
template <FormulaId kFormula>
struct RowDisplacer {
  const MetricParameters<double>& parameters;
  const double* own;
  const double* columns;
  int64_t dimensions;
  bool searches_images;

  ONEFOLD_INLINE void operator()(int64_t first, double* to, int64_t stride, Real (&squares)[kVectors]) const {
    const double* others = columns + (first * dimensions);
    const auto difference = [&](int64_t k, int n) {
      return own[k * kLeaf] - load<Real>(others + (k * kLeaf) + (n * kWidth));
    };
    if constexpr (kFormula == FormulaId::triclinic) {
      for (int n = 0; n < kVectors; ++n) {
        auto d = Triclinic<L>::wrap(
            parameters, {difference(0, n), difference(1, n), dimensions > 2 ? difference(2, n) : Real{}});
        if (searches_images) d = nearest_image<L>(parameters, d);
        squares[n] = Triclinic<L>::square(d);
        store(to + (n * kWidth), d.x);
        store(to + stride + (n * kWidth), d.y);
        store(to + (2 * stride) + (n * kWidth), d.z);
      }
    } else {
      for (Real& square : squares) square = Real{};
      for (int64_t k = 0; k < dimensions; ++k) {
        Real d[kVectors];
#pragma GCC unroll 8
        for (int n = 0; n < kVectors; ++n) {
          d[n] = difference(k, n);
          if constexpr (kFormula == FormulaId::orthorhombic)
            d[n] = Orthorhombic<L>::wrap(parameters, k, d[n]);
          squares[n] = L::fma(d[n], d[n], squares[n]);
        }
#pragma GCC unroll 8
        for (int n = 0; n < kVectors; ++n) store(to + (k * stride) + (n * kWidth), d[n]);
      }
    }
  }
};

template <FormulaId kFormula>
class NearWalk {
 public:
  NearWalk(const NearPairs& near, const Task& task, BatchRoom& room, BatchSink sink)
      : near_(near),
        tasks_(near.tasks),
        task_(task),
        room_(room),
        batch_(room.batch),
        sink_(sink),
        leaf_(near.tasks, task, near.radius),
        takes_all_(near.most_square == infinity<double>() && near.axis == nullptr &&
                   near.lattice_count == 0 && !near.skips_nearest),
        searches_images_(!near.wrapping_suffices()) {}

  void run(uint32_t wanted) {
    uint32_t rows = leaf_.real &= wanted;
    const auto near = [&](const Bounds& bounds) { return (rows = leaf_.near(bounds)) != 0; };
    tasks_.each_leaf(task_, near, [&](int64_t number) {
      visits_[visit_count_++] = {tasks_.columns.first_position(task_.frame, number), rows,
                                 real_lanes(tasks_.columns, number), tasks_.allows_all(task_, number)};
      if (visit_count_ == kMostVisits) pay_visits();
    });
    pay_visits();
    if (near_.own_images) each_bit(leaf_.real, [&](int row) { add_own_images(row); });
  }

 private:
  using Displacer = RowDisplacer<kFormula>;

  struct Visit {
    int64_t first;
    uint32_t rows;
    uint32_t real;
    bool allows_all;
  };

  // So many leaves stay in the cache while each row goes through them.
  static constexpr int kMostVisits = WholeLeaves::kMost;

  void pay_visits() {
    uint64_t wanted[kLeaf] = {};
    for (int n = 0; n < visit_count_; ++n) {
      for (int row = 0; row < kLeaf; ++row) wanted[row] |= uint64_t{(visits_[n].rows >> row) & 1} << n;
    }
    uint64_t whole = 0;
    for (int n = 0; n < visit_count_ && takes_all_ && near_.molecules[0] == nullptr; ++n)
      whole |= uint64_t{visits_[n].allows_all && visits_[n].real == UINT32_MAX} << n;
    each_bit(leaf_.real, [&](int row) {
      start_row(row);
      if ((wanted[row] & whole) != 0) add_whole_leaves(row, wanted[row] & whole);
      const Displacer displace = displacer(row);
      for (uint64_t left = wanted[row] & ~whole; left != 0; left &= left - 1)
        add_leaf(row, displace, visits_[__builtin_ctzll(left)]);
      hand_over();
      pacer_.after(int64_t{visit_count_} * kLeaf * batch_.dimensions);
    });
    visit_count_ = 0;
  }

  ONEFOLD_INLINE void start_row(int row) {
    batch_.lane = row;
    batch_.row = tasks_.rows.indices[leaf_.first + row];
    batch_.count = 0;
  }

  // With no choices to make, and a batch that is empty at first, a turn is little more than its subtractions.
  __attribute__((noinline)) void add_whole_leaves(int row, uint64_t visits) {
    const bool has_more = near_.weights[0] != nullptr || near_.lists_columns;
    const int64_t stride = batch_.stride;
    const int full = room_.full;
    double* const to = batch_.displacements;
    const Displacer displace = displacer(row);
    if (kFormula == FormulaId::euclidean && sink_.take_leaves != nullptr) {
      int64_t firsts[kMostVisits];
      const int count = __builtin_popcountll(visits) / WholeLeaves::kTogether * WholeLeaves::kTogether;
      for (int n = 0; n < count; ++n, visits &= visits - 1)
        firsts[n] = visits_[__builtin_ctzll(visits)].first;
      const double weight = near_.weights[0] != nullptr ? near_.weights[0][leaf_.first + row] : 1;
      sink_.take_leaves(sink_.self, {row, displace.own, weight, displace.columns, near_.weights[1],
                                     displace.dimensions, count, firsts});
    }
    for (int count = 0; visits != 0; visits &= visits - 1) {
      const int64_t first = visits_[__builtin_ctzll(visits)].first;
      Real unused[kVectors];
      displace(first, to + count, stride, unused);
      if (has_more) list_columns(row, first, UINT32_MAX, count);
      batch_.count = count += kLeaf;
      if (count < full) continue;
      hand_over();
      count = 0;
    }
  }

  ONEFOLD_INLINE void add_leaf(int row, const Displacer& displace, const Visit& visit) {
    const uint32_t paired = visit.allows_all ? visit.real : visit.real & leaf_.allowed(row, visit.first);
    const uint32_t apart = paired & ~in_molecule_of(row, visit.first);
    Real squares[kVectors];
    displace(visit.first, room_.staged, kLeaf, squares);
    if (!near_.skips_nearest) offer(row, visit.first, room_.staged, squares, apart);
    if (near_.lattice_count > 0) add_images(row, visit.first, paired & within(squares));
  }

  ONEFOLD_INLINE uint32_t in_molecule_of(int row, int64_t first) const {
    if (near_.molecules[0] == nullptr) return 0;
    const uint32_t own = near_.molecules[0][leaf_.first + row];
    uint32_t columns = 0;
    for (int lane = 0; lane < kLeaf; lane += kLanes<uint32_t>)
      columns |= lane_bits(load<Vector<uint32_t>>(near_.molecules[1] + first + lane) == own) << lane;
    return own == kNoIndex ? 0 : columns;
  }

  ONEFOLD_INLINE Displacer displacer(int row) const {
    const int64_t dimensions = batch_.dimensions;
    return {tasks_.metric.in_double,
            static_cast<const double*>(tasks_.rows.points.data) + (leaf_.first * dimensions) + row,
            static_cast<const double*>(tasks_.columns.points.data), dimensions, searches_images_};
  }

  ONEFOLD_INLINE uint32_t within(const Real (&squares)[kVectors]) const {
    uint32_t columns = 0;
#pragma GCC unroll 8
    for (int n = 0; n < kVectors; ++n) columns |= lane_bits(squares[n] <= near_.most_square) << (n * kWidth);
    return columns;
  }

  ONEFOLD_INLINE uint32_t in_cone(const double* staged, const Real (&squares)[kVectors]) const {
    uint32_t columns = 0;
#pragma GCC unroll 8
    for (int n = 0; n < kVectors; ++n) {
      Real along = {};
      for (int64_t k = 0; k < batch_.dimensions; ++k)
        along = L::fma(load<Real>(staged + (k * kLeaf) + (n * kWidth)), L::all(near_.axis[k]), along);
      columns |= lane_bits(along * along >= near_.cone * squares[n]) << (n * kWidth);
    }
    return columns;
  }

  ONEFOLD_INLINE void offer(int row, int64_t first, const double* staged, const Real (&squares)[kVectors],
                            uint32_t columns) {
    columns &= within(squares);
    if (near_.axis != nullptr) columns &= in_cone(staged, squares);
    double* to = batch_.displacements + batch_.count;
    for (int64_t k = 0, dimensions = batch_.dimensions, stride = batch_.stride; k < dimensions; ++k)
      pack(staged + (k * kLeaf), columns, to + (k * stride));
    list_columns(row, first, columns, batch_.count);
    batch_.count += __builtin_popcount(columns);
    if (batch_.count >= room_.full) hand_over();
  }

  // Their weights and indices, from place `count` of the batch on.
  ONEFOLD_INLINE void list_columns(int row, int64_t first, uint32_t columns, int count) {
    if (near_.weights[0] != nullptr) {
      const double own = near_.weights[0][leaf_.first + row];
      alignas(64) double products[kLeaf];
      double* const to = columns == UINT32_MAX ? batch_.weights + count : products;
      const double* const others = near_.weights[1] + first;
#pragma GCC unroll 8
      for (int lane = 0; lane < kLeaf; lane += kWidth) store(to + lane, own * load<Real>(others + lane));
      if (columns != UINT32_MAX) pack(products, columns, batch_.weights + count);
    }
    if (near_.lists_columns) pack(tasks_.columns.indices + first, columns, batch_.columns + count);
  }

  // A lane for each lattice vector, since cells that need this may have few points. `nearest` is the
  // displacement of the column at `position`, with its coordinates a leaf apart; null for the row itself.
  __attribute__((noinline)) void add_lattice(int row, int64_t position, const double* nearest, double sign) {
    const int64_t dimensions = batch_.dimensions;
    double* const moved = room_.staged + (greater<int64_t>(dimensions, kAxes) * kLeaf);
    for (int64_t first = 0; first < near_.lattice_count; first += kLeaf) {
      Real squares[kVectors] = {};
      for (int64_t k = 0; k < dimensions; ++k) {
        const double* vectors = near_.lattice + (first * dimensions) + (k * kLeaf);
        for (int n = 0; n < kVectors; ++n) {
          const Real d =
              (nearest != nullptr ? nearest[k * kLeaf] : 0) + (sign * load<Real>(vectors + (n * kWidth)));
          squares[n] = L::fma(d, d, squares[n]);
          store(moved + (k * kLeaf) + (n * kWidth), d);
        }
      }
      uint32_t images =
          within(squares) & (UINT32_MAX >> greater<int64_t>(first + kLeaf - near_.lattice_count, 0));
      if (near_.axis != nullptr) images &= in_cone(moved, squares);
      for (int64_t k = 0; k < dimensions; ++k)
        pack(moved + (k * kLeaf), images, batch_.displacements + (k * batch_.stride) + batch_.count);
      add_copies(row, position, __builtin_popcount(images));
    }
    pacer_.after(near_.lattice_count);
  }

  // Of one column, whose displacements are in the batch.
  ONEFOLD_INLINE void add_copies(int row, int64_t position, int copies) {
    const int count = batch_.count;
    if (near_.weights[0] != nullptr) {
      const double own = near_.weights[0][leaf_.first + row];
      const double product = own * (position < 0 ? own : near_.weights[1][position]);
      for (int lane = 0; lane < kLeaf; ++lane) batch_.weights[count + lane] = product;
    }
    const uint32_t column = position < 0 ? batch_.row : tasks_.columns.indices[position];
    for (int lane = 0; lane < kLeaf; ++lane) batch_.columns[count + lane] = column;
    batch_.count = count + copies;
    if (batch_.count >= room_.full) hand_over();
  }

  void add_images(int row, int64_t first, uint32_t columns) {
    each_bit(columns, [&](int column) {
      add_lattice(row, first + column, room_.staged + column, 1);
      add_lattice(row, first + column, room_.staged + column, -1);
    });
  }

  // Those on opposite sides are one unordered pair.
  void add_own_images(int row) {
    start_row(row);
    add_lattice(row, -1, nullptr, 1);
    if (tasks_.pairing == Pairing::others) add_lattice(row, -1, nullptr, -1);
    hand_over();
  }

  __attribute__((noinline)) void hand_over() {
    if (batch_.count == 0) return;
    for (int first = 0; first < batch_.count && near_.measures; first += kWidth) {
      Real square = {};
      for (int64_t k = 0; k < batch_.dimensions; ++k) {
        const auto d = load<Real>(batch_.displacements + (k * batch_.stride) + first);
        square = L::fma(d, d, square);
      }
      store(batch_.squares + first, square);
      store(batch_.distances + first, L::sqrt(square));
    }
    sink_.take(sink_.self, batch_);
    batch_.count = 0;
  }

  const NearPairs& near_;
  const PairTasks& tasks_;
  const Task& task_;
  const BatchRoom& room_;
  PairBatch batch_;
  BatchSink sink_;
  RowLeaf leaf_;
  bool takes_all_;
  bool searches_images_;
  StopPacer pacer_;
  int visit_count_ = 0;
  Visit visits_[kMostVisits];
};

}  // namespace

template <>
void each_batch<kThisIsa>(const NearPairs& near, const Task& task, uint32_t rows, BatchRoom& room,
                          BatchSink sink) {
  switch (near.tasks.metric.formula) {
    case FormulaId::orthorhombic: return NearWalk<FormulaId::orthorhombic>(near, task, room, sink).run(rows);
    case FormulaId::triclinic: return NearWalk<FormulaId::triclinic>(near, task, room, sink).run(rows);
    default: return NearWalk<FormulaId::euclidean>(near, task, room, sink).run(rows);
  }
}

}  // namespace onefold::cpu
