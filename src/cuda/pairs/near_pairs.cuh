// The walk over near pairs. A lane first notes its row's columns within the radius, a leaf at a time, and
// then goes through its own notes, so that the lanes stay busy though few pairs of a tile count.
#pragma once

#include "base/ranks.hpp"
#include "cuda/pairs/tasks.cuh"
#include "pairs/displacement.hpp"
#include "pairs/near_pairs.hpp"

namespace onefold::cuda {

// A part of a task: every `leaf_slices`-th leaf of its columns, and kImagesInSlice of the lattice's vectors.
struct NearTask {
  Task task;
  int leaf_slice;
  int image_slice;
};

struct NearWalk {
  static constexpr int kImagesInSlice = 128;

  NearPairs near;
  int64_t first_leaf;  // of its rows
  int64_t tiles;
  int leaf_slices = 1;
  int image_slices;
  bool wrapping_suffices;

  // Cuts the pairs of the rows at those positions into enough tasks for a GPU, none of them long.
  NearWalk(const NearPairs& pairs, Stretch rows, int tile_leaves = 1)
      : near(pairs),
        first_leaf(rows.first / kLeaf),
        tiles(divide_up<int64_t>(rows.size(), int64_t{kLeaf} * tile_leaves)),
        image_slices(greater(divide_up(static_cast<int>(near.lattice_count), kImagesInSlice), 1)),
        wrapping_suffices(near.wrapping_suffices()) {
    PairTasks& tasks = near.tasks;
    tasks.tile_leaves = tile_leaves;
    tasks.part_level =
        near.is_sparse ? tasks.columns.height : lesser(tasks.columns.height, tasks.prune ? 15 : 8);
    while (tasks.part_level > 0 && count() < (tasks.prune ? 1 << 12 : 1 << 14)) --tasks.part_level;
  }

  int64_t count() const {
    return near.tasks.rows.frames * tiles * near.tasks.parts() * leaf_slices * image_slices;
  }

  // For in_steps(). How long a pruned task takes is not known.
  StepSizes steps() const {
    const int cost = divide_up(near.tasks.rows.points.dimensions, kAxes) * (near.lattice_count > 0 ? 64 : 1);
    return {near.tasks.prune ? 1 << 12 : (1 << 16) / cost, 1 << 12};
  }

  // Each tile starts at another part, which spreads the work of a triangle over the numbers.
  __device__ NearTask task(int64_t number) const {
    const int slices = leaf_slices * image_slices;
    const auto slice = static_cast<int>(number % slices);
    const int64_t in_round = near.tasks.rows.frames * tiles;
    const int64_t round = number / slices / in_round;
    const auto within = static_cast<uint32_t>((number / slices) - (round * in_round));
    const uint32_t tile = within % static_cast<uint32_t>(tiles);
    return {{within / static_cast<uint32_t>(tiles), first_leaf + (tile * near.tasks.tile_leaves),
             static_cast<uint32_t>(round + tile) % static_cast<uint32_t>(near.tasks.parts()), round},
            slice % leaf_slices,
            slice / leaf_slices};
  }
};

// A lane takes so many pairs in a turn. They share its choices, and their long chains of steps overlap.
inline constexpr int kPairsInTurn = 4;

template <class Use>
__device__ __forceinline__ void each_in_turn(Use use) {
#pragma unroll
  for (int n = 0; n < kPairsInTurn; ++n) use(n);
}

// A lane's row less one image of each of a few columns. Coordinates past the third are found when they are
// asked for.
struct Displacements {
  static constexpr uint32_t kOwn = UINT32_MAX;  // as a column's position: the row itself

  const NearPairs& near;
  const double* row;
  uint32_t counted;  // a bit for each that is a pair; the others are of any column
  uint32_t positions[kPairsInTurn];
  uint32_t indices[kPairsInTurn];
  double at[kPairsInTurn][kAxes];
  const double* vector;  // of the lattice; null for the nearest images
  double sign;

  __device__ int size() const { return near.tasks.rows.points.dimensions; }
  __device__ bool counts(int n) const { return (counted >> n & 1) != 0; }

  __device__ const double* column(int n) const {
    return positions[n] == kOwn ? row : first_coordinate(near.tasks.columns.points, positions[n]);
  }

  // Calls `use(n, coordinate)` for each pair.
  template <class Use>
  __device__ __forceinline__ void each_at(int k, Use use) const {
    if (k < kAxes)
      return each_in_turn([&](int n) { use(n, k == 0 ? at[n][0] : (k == 1 ? at[n][1] : at[n][2])); });
    const double own = __ldg(row + (k * kLeaf));
    double d[kPairsInTurn];
    each_in_turn([&](int n) { d[n] = own - __ldg(column(n) + (k * kLeaf)); });
    if (near.tasks.metric.formula == FormulaId::orthorhombic) {
      const double moved = vector != nullptr ? sign * __ldg(vector + (k * kLeaf)) : 0;
      each_in_turn([&](int n) {
        d[n] = Orthorhombic<ScalarLanes<double>>::wrap(near.tasks.metric.in_double, k, d[n]) + moved;
      });
    }
    each_in_turn([&](int n) { use(n, d[n]); });
  }

  // Calls `use(n, k, coordinate)` in the order of k. In fewer than three dimensions there are also zeros.
  template <class Use>
  __device__ __forceinline__ void each(Use use) const {
#pragma unroll
    for (int k = 0; k < kAxes; ++k) each_in_turn([&](int n) { use(n, k, at[n][k]); });
#pragma unroll 1
    for (int k = kAxes; k < size(); ++k) each_at(k, [&](int n, double d) { use(n, k, d); });
  }

  __device__ __forceinline__ void find_squares(double (&squares)[kPairsInTurn]) const {
    each_in_turn([&](int n) { squares[n] = 0; });
    each([&](int n, int, double d) { squares[n] = fma(d, d, squares[n]); });
  }
};

// One warp's walk through a task. Only with `kMayHaveCone` does it look for one.
template <bool kMayHaveCone = false>
class NearRows {
  using L = ScalarLanes<double>;

 public:
  __device__ NearRows(const NearWalk& walk, const NearTask& part)
      : walk_(walk),
        near_(walk.near),
        tasks_(walk.near.tasks),
        part_(part),
        row_(tasks_.rows, part.task, 0) {}

  __device__ const LaneRow& row() const { return row_; }

  // Calls `visit(displacements)` for the pairs of the lane's row, always in the same order.
  template <class Visit>
  __device__ __forceinline__ void each_pair(Visit visit) const {
    Note notes[kMostNotes];
    int count = 0;
    if (near_.own_images && row_.real() && part_.task.part == 0 && part_.leaf_slice == 0)
      notes[count++] = {Displacements::kOwn, 1};
    const auto read_notes = [&] {
      Note note{};
      for (int next = 0; __any_sync(kAllLanes, note.columns != 0 || next < count);) {
        Displacements d{near_, first_coordinate(tasks_.rows.points, row_.position)};
        each_in_turn([&](int n) {
          if (note.columns == 0 && next < count) note = notes[next++];
          d.counted |= note.columns != 0 ? 1U << n : 0;
          d.positions[n] = note.columns != 0 ? note.first + __ffs(static_cast<int>(note.columns)) - 1 : 0;
          note.columns &= note.columns - 1;
        });
        each_image(d, visit);
      }
      count = 0;
    };
    const auto is_near = [&](const Bounds& bounds) {
      const double gap = tasks_.space.gap_square(bounds, tasks_.rows.place(row_.position).at);
      return __any_sync(kAllLanes, row_.real() && gap <= tasks_.space.reach(near_.radius)) != 0;
    };
    tasks_.each_leaf(part_.task, is_near, [&](int64_t leaf) {
      if ((leaf & (walk_.leaf_slices - 1)) != part_.leaf_slice) return;
      const auto first = static_cast<uint32_t>(tasks_.columns.first_position(part_.task.frame, leaf));
      const uint32_t real =
          UINT32_MAX >> greater<int64_t>(((leaf + 1) << kLogLeaf) - tasks_.columns.count, 0);
      if (const uint32_t columns = within(first) & real; columns != 0 && row_.real())
        notes[count++] = {first, columns};
      if (__any_sync(kAllLanes, count == kMostNotes)) read_notes();
    });
    read_notes();
  }

 private:
  // Some columns of the leaf at position `first`.
  struct alignas(8) Note {
    uint32_t first;
    uint32_t columns;
  };

  static constexpr int kMostNotes = 16;

  __device__ bool has_cone() const { return kMayHaveCone && near_.axis != nullptr; }

  __device__ __noinline__ static Triclinic<L>::State nearest_in_tilted(const NearWalk& walk,
                                                                       Triclinic<L>::State d) {
    const MetricParameters<double>& box = walk.near.tasks.metric.in_double;
    d = Triclinic<L>::wrap(box, d);
    return walk.wrapping_suffices ? d : nearest_image<L>(box, d);
  }

  // A bit for each column of a leaf whose nearest image is within the radius. Where no other image counts,
  // those outside the cone may be left out too.
  __device__ uint32_t within(uint32_t first) const {
    if (near_.most_square == infinity<double>()) return UINT32_MAX;
    if (tasks_.metric.formula == FormulaId::triclinic) return within_tilted(first);
    constexpr int kTogether = 8;
    const double* const row = first_coordinate(tasks_.rows.points, row_.position);
    const double* const columns = first_coordinate(tasks_.columns.points, first);
    const uint32_t wrapped = axes_that_wrap(row, columns);
    const bool has_own_cone = has_cone() && near_.lattice_count == 0;
    uint32_t found = 0;
#pragma unroll 1
    for (int from = 0; from < kLeaf; from += kTogether) {
      double squares[kTogether] = {};
      double along[kTogether] = {};
#pragma unroll kAxes
      for (int k = 0; k < tasks_.columns.points.dimensions; ++k) {
        const double own = __ldg(row + (k * kLeaf));
        double d[kTogether];
#pragma unroll
        for (int c = 0; c < kTogether; c += 2) {
          const double2 two = __ldg(reinterpret_cast<const double2*>(columns + (k * kLeaf) + from + c));
          d[c] = own - two.x;
          d[c + 1] = own - two.y;
        }
        if ((wrapped & (1U << lesser(k, kMostBoxDimensions))) != 0) {
          for (double& each : d) each = Orthorhombic<L>::wrap(tasks_.metric.in_double, k, each);
        }
        const double axis = has_own_cone ? __ldg(near_.axis + k) : 0;
#pragma unroll
        for (int c = 0; c < kTogether; ++c) {
          squares[c] = fma(d[c], d[c], squares[c]);
          if constexpr (kMayHaveCone) along[c] = fma(d[c], axis, along[c]);
        }
      }
      uint32_t some = 0;
#pragma unroll
      for (int c = 0; c < kTogether; ++c)
        some |= (squares[c] <= near_.most_square) & (!has_own_cone | is_in_cone(along[c], squares[c]))
                    ? 1U << c
                    : 0;
      found |= some << from;
    }
    return found;
  }

  // In an upright box, most leaves lie well within half its length of all the rows, and wrapping changes
  // nothing.
  __device__ uint32_t axes_that_wrap(const double* row, const double* columns) const {
    uint32_t axes = 0;
    if (tasks_.metric.formula != FormulaId::orthorhombic) return axes;
#pragma unroll kAxes
    for (int k = 0; k < tasks_.columns.points.dimensions; ++k) {
      const double own = __ldg(row + (k * kLeaf));
      const double middle = __shfl_sync(kAllLanes, own, 0);
      const double apart =
          greater(fabs(own - middle), fabs(__ldg(columns + (k * kLeaf) + lane_id()) - middle));
      axes |= __any_sync(kAllLanes, apart * tasks_.metric.in_double.inverse_lengths[k] > 0.24) ? 1U << k : 0;
    }
    return axes;
  }

  __device__ uint32_t within_tilted(uint32_t first) const {
    const Place own = tasks_.rows.coordinates(row_.position);
    uint32_t found = 0;
#pragma unroll 2
    for (int c = 0; c < kLeaf; ++c) {
      const Place other = tasks_.columns.coordinates(first + c);
      Triclinic<L>::State d{own.at[0] - other.at[0], own.at[1] - other.at[1], own.at[2] - other.at[2]};
      d = walk_.wrapping_suffices ? Triclinic<L>::wrap(tasks_.metric.in_double, d)
                                  : nearest_in_tilted(walk_, d);
      found |= Triclinic<L>::square(d) <= near_.most_square ? 1U << c : 0;
    }
    return found;
  }

  __device__ bool is_in_cone(double along, double square) const {
    return along * along >= near_.cone * square;
  }

  __device__ __forceinline__ void find_nearest(Displacements& d) const {
#pragma unroll
    for (int k = 0; k < kAxes; ++k) {
      const bool exists = k < d.size();
      const double own = exists ? __ldg(d.row + (k * kLeaf)) : 0;
      each_in_turn([&](int n) { d.at[n][k] = own - (exists ? __ldg(d.column(n) + (k * kLeaf)) : 0); });
    }
    if (tasks_.metric.formula == FormulaId::orthorhombic) {
#pragma unroll
      for (int k = 0; k < kAxes; ++k)
        each_in_turn(
            [&](int n) { d.at[n][k] = Orthorhombic<L>::wrap(tasks_.metric.in_double, k, d.at[n][k]); });
    } else if (tasks_.metric.formula == FormulaId::triclinic) {
      each_in_turn([&](int n) {
        const auto nearest = nearest_in_tilted(walk_, {d.at[n][0], d.at[n][1], d.at[n][2]});
        d.at[n][0] = nearest.x;
        d.at[n][1] = nearest.y;
        d.at[n][2] = nearest.z;
      });
    }
  }

  // Image 0 is the nearest. Then come those of each lattice vector and of its opposite, which for the row's
  // own images are one unordered pair. The nearest is found afresh for each, which saves its registers.
  template <class Visit>
  __device__ __forceinline__ void each_image(Displacements& d, Visit& visit) const {
    const uint32_t key = tasks_.key(row_.position, row_.index);
    uint32_t own = 0;
    uint32_t paired = 0;
    each_in_turn([&](int n) {
      const bool is_own = d.positions[n] == Displacements::kOwn;
      d.indices[n] = is_own ? row_.index : __ldg(tasks_.columns.indices + d.positions[n]);
      own |= is_own ? 1U << n : 0;
      paired |= !is_own & tasks_.allows(key, tasks_.key(d.positions[n], d.indices[n])) ? 1U << n : 0;
    });
    paired &= d.counted;
    const int from = part_.image_slice * NearWalk::kImagesInSlice;
    const int last = 2 * lesser(static_cast<int>(near_.lattice_count) - from, +NearWalk::kImagesInSlice);
#pragma unroll 1
    for (int image = near_.skips_nearest || from > 0 ? 1 : 0; image <= last; ++image) {
      d.counted = paired | (image % 2 != 0 || (image > 0 && tasks_.pairing == Pairing::others) ? own : 0);
      if (d.counted == 0) continue;
      find_nearest(d);
      if (image > 0) {
        const int number = from + ((image - 1) / 2);
        d.vector = near_.lattice + (number / kLeaf * kLeaf * d.size()) + (number % kLeaf);
        d.sign = image % 2 != 0 ? 1 : -1;
#pragma unroll
        for (int k = 0; k < kAxes; ++k) {
          const double moved = k < d.size() ? d.sign * __ldg(d.vector + (k * kLeaf)) : 0;
          each_in_turn([&](int n) { d.at[n][k] += moved; });
        }
      } else if (near_.molecules[0] != nullptr) {
        const uint32_t molecule = near_.molecules[0][row_.index];
        each_in_turn([&](int n) {
          if (molecule != kNoIndex && molecule == near_.molecules[1][d.indices[n]]) d.counted &= ~(1U << n);
        });
      }
      if (image > 0 || has_cone()) leave_out_far(d);
      if (d.counted != 0) visit(d);
    }
  }

  // And those outside the cone.
  __device__ __forceinline__ void leave_out_far(Displacements& d) const {
    double squares[kPairsInTurn] = {};
    double along[kPairsInTurn] = {};
    d.each([&](int n, int k, double coordinate) {
      squares[n] = fma(coordinate, coordinate, squares[n]);
      if (has_cone() && k < d.size()) along[n] = fma(coordinate, __ldg(near_.axis + k), along[n]);
    });
    each_in_turn([&](int n) {
      if (!(squares[n] <= near_.most_square) || (has_cone() && !is_in_cone(along[n], squares[n])))
        d.counted &= ~(1U << n);
    });
  }

  const NearWalk& walk_;
  const NearPairs& near_;
  const PairTasks& tasks_;
  const NearTask& part_;
  LaneRow row_;
};

}  // namespace onefold::cuda
