// The scanner for rolling minima, and maxima as the minima of the negatives.
//
// A run is cut into blocks no longer than the window. A window that ends in a block is then a start of that
// block, an end of the stretch that leaves during it, and perhaps whole pieces between. A walk forwards
// writes the least of the first and the last of those, and a walk backwards brings in the second.
#pragma once

#include "scan/tile.hpp"

namespace onefold::detail {

template <bool kIsSingle>
struct RunningExtremes {
  using Rest = void;
  static constexpr bool kSingle = kIsSingle;
  static constexpr int kSummedWords = 2;
  static constexpr int kWords = 4;  // the sums run one word over, so the least is in the word after next

  template <class Team>
  class Scanner;
};

template <bool kIsSingle>
template <class Team>
class RunningExtremes<kIsSingle>::Scanner {
  using V = typename Team::V;
  using L = LanesOf<V>;
  using Cell = typename Team::Cell;
  using Bits = BitsIn<Team>;

 public:
  ONEFOLD_INLINE Scanner(const ScanJob& job, Team& team)
      : job_(job),
        team_(team),
        flip_(job.statistic == kMax ? uint64_t{1} << 63 : 0),
        block_(job.window - (greater<int64_t>(job.window_pieces - 1, 0) * job.run_length)) {}

  ONEFOLD_INLINE void total() {
    const V least = add_stretch(job_.lag, job_.run_length);
    for (int lane = 0; lane < Team::kLanes; ++lane) {
      const Run& run = team_.run(lane);
      if (!run.present) continue;
      presence_.put_words(job_, run, lane);
      job_.word(kWords - 1, run.line, run.piece) = bit_cast<uint64_t>(lane_of(least, lane));
    }
  }

  ONEFOLD_INLINE void scan() {
    const V between = start();
    walk_forwards(between);
    walk_backwards();
  }

 private:
  ONEFOLD_INLINE static V none() { return L::all(infinity<double>()); }
  ONEFOLD_INLINE V flipped(V value) const { return bit_cast<V>(bit_cast<Bits>(value) ^ flip_); }

  // A NaN stays if it is `least`, and is passed over if it is `other`. -0 is below +0.
  template <class R>
  ONEFOLD_INLINE static R least_of(R least, R other) {
    using Word = typename LanesOf<R>::Bits;
    const auto both = bit_cast<R>(bit_cast<Word>(least) | bit_cast<Word>(other));
    return other < least ? other : (other == least ? both : least);
  }

  ONEFOLD_INLINE V add_stretch(int64_t offset, int64_t length) {
    V least = none();
    for_input(team_, offset, length, [&](const Tile<Team>& tile, int64_t /*done*/, int steps) ONEFOLD_ALWAYS {
      for (int k = 0; k < steps; ++k) {
        const V x = tile.cells[k];
        presence_.note(job_, x, has_bit(tile.absent, k), 1);
        least = least_of(least, flipped(x));
      }
      presence_.add_steps(steps);
    });
    return least;
  }

  // Returns the least of the whole pieces that lie in all of the run's windows.
  ONEFOLD_INLINE V start() {
    V between = none();
    for (int lane = 0; lane < Team::kLanes && job_.pieces > 0; ++lane) {
      const Run& run = team_.run(lane);
      const int64_t oldest = run.piece - job_.window_pieces;
      presence_.start(job_, run, lane, greater<int64_t>(oldest, 0));
      auto least = infinity<double>();
      for (int64_t piece = greater<int64_t>(oldest + 1, 0); piece < run.piece; ++piece)
        least = least_of(least, bit_cast<double>(job_.word(kWords - 1, run.line, piece)));
      set_lane(between, lane, least);
    }
    add_stretch(WarmUp(job_).offset, WarmUp(job_).length);
    return between;
  }

  ONEFOLD_INLINE void walk_forwards(V between) {
    V least = between;
    int64_t left = block_;
    for_tiles<Team>(job_.run_length, [&](int64_t done, int steps) ONEFOLD_ALWAYS {
      const Tile<Team> entering = team_.fetch(0, Role::input, job_.lag + done, steps);
      const Tile<Team> leaving = team_.fetch(1, Role::input, job_.lag + done - job_.window, steps);
      team_.wait();
      for (int k = 0; k < steps; ++k) {
        const V x = entering.cells[k];
        presence_.note(job_, x, has_bit(entering.absent, k), 1);
        presence_.note(job_, static_cast<V>(leaving.cells[k]), has_bit(leaving.absent, k), -1);
        least = least_of(least, flipped(x));
        entering.cells[k] = narrowed<Cell>(presence_.is_lacking(job_) ? L::all(quiet_nan<double>()) : least);
        if (--left != 0) continue;
        least = between;
        left = block_;
      }
      team_.store(entering, done, steps);
    });
  }

  // It starts at the end of the last block, which may lie past the run's.
  ONEFOLD_INLINE void walk_backwards() {
    const int64_t length = divide_up(job_.run_length, block_) * block_;
    V least = none();
    int64_t left = block_;
    ONEFOLD_ROLLED
    for (int64_t done = (length - 1) / Team::kSteps * Team::kSteps; done >= 0; done -= Team::kSteps) {
      const auto steps = static_cast<int>(lesser<int64_t>(length - done, Team::kSteps));
      const auto own = static_cast<int>(greater<int64_t>(lesser<int64_t>(job_.run_length - done, steps), 0));
      const Tile<Team> results = team_.fetch(0, Role::second, done, own);
      const Tile<Team> oldest = team_.fetch(1, Role::input, job_.lag + done + 1 - job_.window, steps);
      team_.wait();
      for (int k = steps - 1; k >= 0; --k) {
        least = least_of(least, flipped(static_cast<V>(oldest.cells[k])));
        if (k < own) {
          const V result = least_of(static_cast<V>(results.cells[k]), least);
          results.cells[k] = narrowed<Cell>(is_number(result) ? flipped(result) : result);
        }
        if (--left != 0) continue;
        least = none();
        left = block_;
      }
      team_.store(results, done, own);
    }
  }

  const ScanJob& job_;
  Team& team_;
  uint64_t flip_;
  int64_t block_;
  Presence<Team> presence_;
};

}  // namespace onefold::detail
