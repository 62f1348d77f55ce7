// What scanners share. A scanner is written once, for the lanes of a Team: a SIMD vector, or one thread of a
// warp. All the lanes take the same steps. A Team has
//
//   V, Cell                            a double for each lane; how one is kept in a tile
//   kLanes, kSteps                     the lanes of a V; the most steps in a tile
//   run(lane)
//   fetch(slot, role, offset, steps)   starts to fill a Tile with each run's elements from `offset` on
//   wait(pending = 0)                  for the fetches, but with kFetchesAhead perhaps not for the last
//   store(tile, offset, steps)         its cells become results
//   any(mask)                          in the whole team
//   remainder(lane), room()            for sums: see remainder.hpp
//   in_turn(mask, use)                 calls use(lane) for one lane of the team at a time
#pragma once

#include "scan/job.hpp"

// For a lambda that uses a scanner's state, which would else leave the registers.
#define ONEFOLD_ALWAYS __attribute__((always_inline))

namespace onefold::detail {

template <class Team>
using BitsIn = typename LanesOf<typename Team::V>::Bits;

template <class Team>
using MaskIn = decltype(typename Team::V{} < typename Team::V{});

template <class Team>
struct Tile {
  typename Team::Cell* cells;
  BitsIn<Team> absent;  // a bit for each step that is masked or outside its line; the cell is absent_cell()
  int slot = 0;         // one of two
};

template <class V>
ONEFOLD_INLINE auto lane_of(V values, int lane) {
  if constexpr (std::is_arithmetic_v<V>) {
    return values;
  } else {
    return values[lane];
  }
}

template <class V, class T>
ONEFOLD_INLINE void set_lane(V& values, int lane, T value) {
  if constexpr (std::is_arithmetic_v<V>) {
    values = value;
  } else {
    V copy = values;  // so that `values` can stay in a register
    copy[lane] = value;
    values = copy;
  }
}

template <class Bits>
ONEFOLD_INLINE auto has_bit(Bits bits, int k) {
  return ((bits >> k) & 1) != 0;
}

template <class V>
ONEFOLD_INLINE auto is_number(V value) {
  return absolute(value) >= 0;
}

template <class Cell, class V>
ONEFOLD_INLINE Cell narrowed(V value) {
  if constexpr (std::is_same_v<Cell, float>) {
    return is_number(value) ? static_cast<float>(value) : quiet_nan<float>();
  } else {
    return value;
  }
}

// Calls `use(lane)` for the lanes of a V where `holds`.
template <class Team, class Use>
ONEFOLD_INLINE void for_lanes(MaskIn<Team> holds, Use use) {
  for (int lane = 0; lane < Team::kLanes; ++lane) {
    if (lane_of(holds, lane)) use(lane);
  }
}

// Calls `use(done, steps)` for the tiles of `length` steps.
template <class Team, class Use>
ONEFOLD_INLINE void for_tiles(int64_t length, Use use) {
  ONEFOLD_ROLLED
  for (int64_t done = 0; done < length; done += Team::kSteps)
    use(done, static_cast<int>(lesser<int64_t>(length - done, Team::kSteps)));
}

// Calls `use(tile, done, steps)` for `length` steps of the input from `offset` on.
template <class Team, class Use>
ONEFOLD_INLINE void for_input(Team& team, int64_t offset, int64_t length, Use use) {
  constexpr int kAhead = Team::kFetchesAhead ? Team::kSteps : 0;
  const auto steps_from = [&](int64_t done) ONEFOLD_ALWAYS {
    return static_cast<int>(lesser<int64_t>(length - done, Team::kSteps));
  };
  Tile<Team> tile{};
  ONEFOLD_ROLLED
  for (int64_t done = -kAhead; done < length && length > 0; done += Team::kSteps) {
    const bool has_next = done + kAhead < length;
    const Tile<Team> last = tile;
    if (has_next)
      tile = team.fetch(1 - last.slot, Role::input, offset + done + kAhead, steps_from(done + kAhead));
    if (done < 0) continue;
    team.wait(has_next ? 1 : 0);
    use(Team::kFetchesAhead ? last : tile, done, steps_from(done));
  }
}

// The part of a run's first window that is not whole pieces, less what lies before the line for every run.
struct WarmUp {
  int64_t offset;
  int64_t length;

  ONEFOLD_INLINE explicit WarmUp(const ScanJob& job)
      : offset(greater(job.lag - job.window, (1 - job.runs) * job.run_length)),
        length(job.lag - (job.window_pieces * job.run_length) - offset) {}
};

// Where each lane's sum starts again: at the bounds of segments.
template <class Team>
class Restarts {
 public:
  ONEFOLD_INLINE Restarts(const ScanJob& job, const Team& team) : job_(job), team_(team) {
    for (int lane = 0; lane < Team::kLanes; ++lane) next_[lane] = first_from(0, team.run(lane).first);
  }

  // The piece in which the sum that reaches this run started. For use before within().
  ONEFOLD_INLINE int64_t first_piece(int lane) const {
    if (next_[lane] == 0 || !team_.run(lane).present) return 0;
    return job_.lines.bound(next_[lane] - 1) / job_.run_length;
  }

  // A bit for each step of a tile. The tiles come in order.
  ONEFOLD_INLINE BitsIn<Team> within(int64_t done, int steps) {
    BitsIn<Team> all = {};
    for (int lane = 0; lane < Team::kLanes && job_.bound_count != 0; ++lane) {
      const int64_t first = team_.run(lane).first + done;
      uint64_t bits = 0;
      for (int64_t& next = next_[lane]; next < job_.bound_count;) {
        const int64_t bound = job_.lines.bound(next);
        if (bound >= first + steps) break;
        const uint64_t bit = uint64_t{1} << (bound - first);
        next = (bits & bit) != 0 ? first_from(next, bound + 1) : next + 1;
        bits |= bit;
      }
      set_lane(all, lane, bits);
    }
    return all;
  }

 private:
  // The first bound after the first `low` that is at least `position`.
  ONEFOLD_INLINE int64_t first_from(int64_t low, int64_t position) const {
    ONEFOLD_ROLLED
    for (int64_t high = job_.bound_count; low < high;) {
      const int64_t middle = low + ((high - low) / 2);
      if (job_.lines.bound(middle) < position) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  const ScanJob& job_;
  const Team& team_;
  int64_t next_[Team::kLanes];
};

// An exclusive sum is the inclusive one of elements that come a step late, and not across a restart.
template <class Team>
class Delay {
 public:
  ONEFOLD_INLINE void apply(Tile<Team>& tile, int steps, BitsIn<Team> restarts) {
    ONEFOLD_ROLLED
    for (int k = 0; k < steps; ++k) {
      const typename Team::Cell late = held_;
      held_ = tile.cells[k];
      tile.cells[k] = has_bit(restarts, k) ? typename Team::Cell{} : late;
    }
    const BitsIn<Team> absent = tile.absent;
    tile.absent = (absent << 1) | was_absent_;
    was_absent_ = (absent >> (steps - 1)) & 1;
  }

 private:
  typename Team::Cell held_ = {};
  BitsIn<Team> was_absent_ = {};
};

// Counts the numbers and the NaNs in each lane's window, which decide whether it has a result.
template <class Team>
struct Presence {
  using V = typename Team::V;
  using L = LanesOf<V>;
  static constexpr int kWords = 2;

  V count = {};  // less the steps taken, until add_steps()
  V nans = {};   // that are not skipped

  // `sign` is -1 for a cell that leaves.
  ONEFOLD_INLINE void note(const ScanJob& job, V cell, MaskIn<Team> absent, double sign) {
    const V step = is_number(cell) ? V{} : L::all(sign);
    count -= step;
    if (!job.skip_nan) nans += absent ? V{} : step;
  }

  ONEFOLD_INLINE void add_steps(int64_t steps) { count += static_cast<double>(steps); }
  ONEFOLD_INLINE MaskIn<Team> is_lacking(const ScanJob& job) const {
    return (nans != 0) | (count < job.least_count);
  }

  ONEFOLD_INLINE void put_words(const ScanJob& job, const Run& run, int lane) const {
    job.word(0, run.line, run.piece) = static_cast<uint64_t>(lane_of(count, lane));
    job.word(1, run.line, run.piece) = static_cast<uint64_t>(lane_of(nans, lane));
  }

  ONEFOLD_INLINE void start(const ScanJob& job, const Run& run, int lane, int64_t piece) {
    set_lane(count, lane, static_cast<double>(job.since(piece, 0, run)));
    set_lane(nans, lane, static_cast<double>(job.since(piece, 1, run)));
  }
};

}  // namespace onefold::detail
