// The Team of a scan on the CPU: a run in each lane of a vector.
#include "base/stop_pacer.hpp"
#include "cpu/scan/scan.hpp"
#include "cpu/simd/lanes.hpp"
#include "scan/scanners.hpp"

namespace onefold::cpu {
namespace {

using Doubles = Vector<double>;
constexpr int kRuns = kLanes<double>;
constexpr int kTileSteps = 64;

// Evenly spaced elements, for each lane.
template <class Byte>
struct Strips {
  Byte* first[kRuns];
  int64_t stride;
  int steps;
};

template <class T, bool kAsIntegers>
void gather(const Strips<const char>& from, Doubles* cells) {
  using Lane = std::conditional_t<kAsIntegers, int64_t, std::conditional_t<Floating<T>, Widened<T>, double>>;
  for (int k = 0; k < from.steps; ++k) {
    const auto lanes = [&]<int... kLane>(std::integer_sequence<int, kLane...> /*each*/) {
      return Vector<Lane, kRuns>{
          static_cast<Lane>(reinterpret_cast<const T*>(from.first[kLane])[k * from.stride])...};
    }(std::make_integer_sequence<int, kRuns>{});
    if constexpr (kAsIntegers) {
      cells[k] = bit_cast<Doubles>(lanes);
    } else {
      cells[k] = __builtin_convertvector(lanes, Doubles);
    }
  }
}

template <class T>
void scatter(const Doubles* cells, const Strips<char>& to) {
  for (int k = 0; k < to.steps; ++k) {
    const auto lanes = __builtin_convertvector(cells[k], Vector<T, kRuns>);
    for (int lane = 0; lane < kRuns; ++lane) {
      const T value = lanes[lane];
      __builtin_memcpy(to.first[lane] + (k * to.stride * int64_t{sizeof(T)}), &value, sizeof value);
    }
  }
}

// Moves tiles between the runs' lines and vectors.
class TileMover {
 public:
  explicit TileMover(const ScanJob& job) : job_(job) {}

  void take_runs(int64_t first) {
    for (int lane = 0; lane < kRuns; ++lane) {
      runs_[lane] = job_.run(first + lane);
      // A lane that is left over does a run twice, which keeps the tiles whole.
      if (!runs_[lane].present) runs_[lane] = runs_[0];
    }
  }

  const Run& run(int lane) const { return runs_[lane]; }

  // Returns which steps are absent.
  Vector<uint64_t> load(Role role, int64_t offset, int steps, Doubles* cells) {
    pacer_.after(int64_t{steps} * kRuns);
    const Lines& lines = job_.lines;
    const DType type = lines.type_of(role);
    const bool as_integers = job_.kind == ScanKind::integer_sums;
    if (lines.is_regular() && is_inside(offset, steps)) {
      const auto from = strips<const char>(role, offset, steps);
      visit(type, [&]<class T>() {
        if constexpr (!Floating<T>) {
          if (as_integers) return gather<T, true>(from, cells);
        }
        gather<T, false>(from, cells);
      });
      if (as_integers || !is_wide_integer(type) || are_small(cells, steps)) return Vector<uint64_t>{};
    }
    Vector<uint64_t> absent = {};
    for (int k = 0; k < steps; ++k) cells[k] = SimdLanes<double>::all(absent_cell<double>(job_.kind));
    for (int lane = 0; lane < kRuns; ++lane) {
      uint64_t present = 0;
      for_each_step(lane, offset, steps, [&](int k, const Offsets& at) {
        if (role == Role::input && !lines.admits(at)) return;
        cells[k][lane] = cell_of(job_.kind, type, load_bits(type, lines.data_of(role), offset_of(role, at)));
        present |= uint64_t{1} << k;
      });
      absent[lane] = ~present;
    }
    return absent;
  }

  void store(int64_t offset, int steps, const Doubles* cells) const {
    if (job_.lines.reduced.depth == 1 && is_inside(offset, steps)) {
      const auto to = strips<char>(Role::second, offset, steps);
      return job_.is_single() ? scatter<float>(cells, to) : scatter<double>(cells, to);
    }
    void* result = const_cast<void*>(job_.lines.second);
    for (int lane = 0; lane < kRuns; ++lane) {
      for_each_step(lane, offset, steps, [&](int k, const Offsets& at) {
        const double cell = cells[k][lane];
        job_.is_single() ? store_bits(4, result, at.second, bit_cast<uint32_t>(static_cast<float>(cell)))
                         : store_bits(8, result, at.second, bit_cast<uint64_t>(cell));
      });
    }
  }

 private:
  // Whether these integers were not rounded.
  static bool are_small(const Doubles* cells, int steps) {
    Doubles largest = {};
    for (int k = 0; k < steps; ++k) largest = lane_max(largest, absolute(cells[k]));
    return !any_lane(largest >= 0x1p53);
  }

  bool is_inside(int64_t offset, int steps) const {
    bool all = true;
    for (const Run& run : runs_)
      all &= run.first + offset >= 0 && run.first + offset + steps <= job_.lines.length;
    return all;
  }

  template <class Byte>
  Strips<Byte> strips(Role role, int64_t offset, int steps) const {
    const Lines& lines = job_.lines;
    Strips<Byte> all{{}, offset_of(role, lines.reduced.loops[0].stride), steps};
    for (int lane = 0; lane < kRuns; ++lane) {
      const int64_t first = offset_of(role, runs_[lane].start) + ((runs_[lane].first + offset) * all.stride);
      all.first[lane] =
          static_cast<Byte*>(const_cast<void*>(lines.data_of(role))) + (first * size_of(lines.type_of(role)));
    }
    return all;
  }

  // Calls `use(k, offsets)` for the steps that lie inside the line.
  template <class Use>
  void for_each_step(int lane, int64_t offset, int steps, Use use) const {
    const LoopNest& nest = job_.lines.reduced;
    const int64_t first = runs_[lane].first + offset;
    const int64_t end = lesser(first + steps, job_.lines.length);
    for (int64_t step = greater<int64_t>(first, 0); step < end;) {
      const int64_t in_loop =
          nest.depth == 1 ? end : step + nest.loops[0].length - (step % nest.loops[0].length);
      for (Offsets at = nest.at(step, runs_[lane].start); step < lesser(in_loop, end); ++step) {
        use(static_cast<int>(step - first), at);
        at = at.moved(1, nest.loops[0].stride);
      }
    }
  }

  const ScanJob& job_;
  Run runs_[kRuns];
  StopPacer pacer_;
};

template <class Rest>
struct Remainders {
  Rest of[kRuns];
  typename Rest::Room room;
};

template <>
struct Remainders<void> {};

template <class Scan>
class VectorTeam : public TileMover {
 public:
  using V = Doubles;
  using Cell = Doubles;
  static constexpr int kLanes = kRuns;
  static constexpr int kSteps = kTileSteps;
  static constexpr bool kFetchesAhead = false;

  using TileMover::TileMover;

  ONEFOLD_INLINE Tile<VectorTeam> fetch(int slot, Role role, int64_t offset, int steps) {
    return {cells_[slot], load(role, offset, steps, cells_[slot]), slot};
  }

  ONEFOLD_INLINE static void wait(int /*pending*/ = 0) {}
  ONEFOLD_INLINE void store(const Tile<VectorTeam>& tile, int64_t offset, int steps) const {
    TileMover::store(offset, steps, tile.cells);
  }
  ONEFOLD_INLINE static bool any(Vector<int64_t> holds) { return any_lane(holds); }
  ONEFOLD_INLINE auto& remainder(int lane) { return remainders_.of[lane]; }
  ONEFOLD_INLINE auto& room() { return remainders_.room; }

  template <class Use>
  ONEFOLD_INLINE static void in_turn(Vector<int64_t> holds, Use use) {
    for_lanes<VectorTeam>(holds, use);
  }

 private:
  Doubles cells_[2][kSteps];
  Remainders<typename Scan::Rest> remainders_;
};

template <class Scan>
__attribute__((noinline)) void walk_runs(const ScanJob& job, int64_t first, int64_t end) {
  VectorTeam<Scan> team(job);
  for (; first < end; first += kRuns) {
    team.take_runs(first);
    typename Scan::template Scanner<VectorTeam<Scan>> scanner(job, team);
    job.stage == ScanStage::totals ? scanner.total() : scanner.scan();
  }
}

}  // namespace

template <>
int scan_lanes<kThisIsa>() {
  return kRuns;
}

template <>
void scan_runs<kThisIsa>(const ScanJob& job, int64_t first, int64_t end) {
  visit_scan(job, [&]<class Scan>() { walk_runs<Scan>(job, first, end); });
}

}  // namespace onefold::cpu
