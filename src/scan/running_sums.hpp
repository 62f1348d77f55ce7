// The scanner for prefix sums of floats, and for rolling sums, means, variances and deviations.
//
// A lane adds the element that enters, and takes away the one that leaves, without any rounding: in two
// doubles, with what finds no room in its Remainder. So an element that has left leaves no trace.
#pragma once

#include "scan/quick_finish.hpp"
#include "scan/remainder.hpp"
#include "scan/tile.hpp"

namespace onefold::detail {

template <bool kIsSingle, bool kRolls, bool kSquares>
struct RunningSums {
  using Rest = Remainder<kIsSingle, kSquares>;
  static constexpr bool kSingle = kIsSingle;
  static constexpr int kSummedWords = 2 + Rest::kWords;
  static constexpr int kWords = kSummedWords;

  template <class Team>
  class Scanner;
};

template <bool kIsSingle, bool kRolls, bool kSquares>
template <class Team>
class RunningSums<kIsSingle, kRolls, kSquares>::Scanner {
  using V = typename Team::V;
  using L = LanesOf<V>;
  using Cell = typename Team::Cell;
  using Mask = MaskIn<Team>;
  static constexpr int kParts = Rest::kParts;
  static constexpr int kFirstWord = Presence<Team>::kWords;

  static constexpr bool kRetriesOffsets = kParts == 3;

  // What changes only at a step with an element that is not finite.
  struct Status {
    WindowCounts<V> counts;
    Mask is_forced = {};  // the result is NaN or infinite, whatever the finite elements add up to
    Cell forced = {};
  };

 public:
  ONEFOLD_INLINE Scanner(const ScanJob& job, Team& team) : job_(job), team_(team), restarts_(job, team) {
    for (int lane = 0; lane < Team::kLanes; ++lane) team.remainder(lane).clear();
  }

  ONEFOLD_INLINE void total() {
    add_stretch(job_.lag, job_.run_length);
    for (int lane = 0; lane < Team::kLanes; ++lane) {
      if (!team_.run(lane).present) continue;
      presence_.put_words(job_, team_.run(lane), lane);
      team_.remainder(lane).put_words(held(lane), job_, team_.run(lane), kFirstWord);
    }
  }

  ONEFOLD_INLINE void scan() {
    start();
    if constexpr (kRolls) {
      for_tiles<Team>(job_.run_length, [&](int64_t done, int steps) ONEFOLD_ALWAYS {
        const Tile<Team> entering = team_.fetch(0, Role::input, job_.lag + done, steps);
        const Tile<Team> leaving = team_.fetch(1, Role::input, job_.lag + done - job_.window, steps);
        team_.wait();
        walk(entering, leaving, BitsIn<Team>{}, job_.lag + done, steps);
        team_.store(entering, done, steps);
      });
    } else {
      Delay<Team> delay;
      for_input(team_, 0, job_.run_length, [&](Tile<Team> tile, int64_t done, int steps) ONEFOLD_ALWAYS {
        const BitsIn<Team> restarts = restarts_.within(done, steps);
        if (job_.exclusive) delay.apply(tile, steps, restarts);
        walk(tile, tile, restarts, job_.exclusive ? done - 1 : done, steps);
        team_.store(tile, done, steps);
      });
    }
  }

 private:
  // Replaces the entering cells, which are from `offset` on, by results.
  ONEFOLD_INLINE void walk(const Tile<Team>& entering, const Tile<Team>& leaving, BitsIn<Team> restarts,
                           int64_t offset, int steps) {
    const bool may_restart = !kRolls && team_.any(restarts != 0);
    int k = may_restart
                ? 0
                : try_steps<true>(entering, leaving, try_steps<false>(entering, leaving, 0, steps), steps);
    ONEFOLD_ROLLED
    for (; k < steps; ++k) {
      V x = entering.cells[k];
      V y = kRolls ? static_cast<V>(leaving.cells[k]) : V{};
      const Mask repeats = x == y && is_usual(x) && !status_.is_forced;
      if (may_restart) restart(has_bit(restarts, k));
      if (team_.any(!(kRolls ? is_usual(x) && is_usual(y) : is_usual(x)))) {
        x = admit(x, has_bit(entering.absent, k), offset + k, 1);
        if (kRolls) y = admit(y, has_bit(leaving.absent, k), offset + k - job_.window, -1);
        status_ = status_of(presence_);
      }
      add<kRolls>(x, y);
      const V value = finish(repeats);
      entering.cells[k] = status_.is_forced ? status_.forced : static_cast<Cell>(value);
    }
    normalize();
  }

  // Whether the doubles can take it. Their sums then cannot overflow, and a square is two doubles.
  ONEFOLD_INLINE static Mask is_usual(V x) {
    if (kIsSingle || !kSquares) return absolute(x) < 0x1p990;
    return absolute(x) < 0x1p490 && (absolute(x) > 0x1p-450 || x == 0);
  }

  ONEFOLD_INLINE typename Rest::Held held(int lane) const {
    typename Rest::Held one;
    for (int part = 0; part < kParts; ++part) {
      const Estimated<V>& sum = held_.of[part];
      one.of[part] = {lane_of(sum.high, lane), lane_of(sum.low, lane), lane_of(sum.lost, lane)};
    }
    return one;
  }

  ONEFOLD_INLINE void hold(int lane, const typename Rest::Held& one) {
    for (int part = 0; part < kParts; ++part) {
      set_lane(held_.of[part].high, lane, one.of[part].high);
      set_lane(held_.of[part].low, lane, one.of[part].low);
      set_lane(held_.of[part].lost, lane, one.of[part].lost);
    }
  }

  ONEFOLD_INLINE void start() {
    for (int lane = 0; lane < Team::kLanes && job_.pieces > 0; ++lane) {
      const Run& run = team_.run(lane);
      const int64_t piece =
          kRolls ? greater<int64_t>(run.piece - job_.window_pieces, 0) : restarts_.first_piece(lane);
      if (piece == run.piece) continue;
      presence_.start(job_, run, lane, piece);
      hold(lane, team_.remainder(lane).start(job_, run, kFirstWord, piece));
      set_lane(non_finite_, lane, team_.remainder(lane).non_finite());
    }
    if (kRolls) add_stretch(WarmUp(job_).offset, WarmUp(job_).length);
    status_ = status_of(presence_);
  }

  ONEFOLD_INLINE void add_stretch(int64_t offset, int64_t length) {
    for_input(team_, offset, length, [&](const Tile<Team>& tile, int64_t done, int steps) ONEFOLD_ALWAYS {
      const BitsIn<Team> restarts = kRolls ? BitsIn<Team>{} : restarts_.within(done, steps);
      const bool may_restart = !kRolls && team_.any(restarts != 0);
      int k = may_restart ? 0 : try_adding<true>(tile, try_adding<false>(tile, 0, steps), steps);
      ONEFOLD_ROLLED
      for (; k < steps; ++k) {
        V x = tile.cells[k];
        if (may_restart) restart(has_bit(restarts, k));
        if (team_.any(!is_usual(x))) x = admit(x, has_bit(tile.absent, k), offset + done + k, 1);
        add<false>(x, x);
      }
      presence_.add_steps(steps);
      normalize();
    });
  }

  ONEFOLD_INLINE void restart(Mask now) {
    Estimated<V>& sum = held_.of[0];
    sum = {now ? V{} : sum.high, now ? V{} : sum.low, now ? V{} : sum.lost};
    presence_.nans = now ? V{} : presence_.nans;
    non_finite_ = now ? V{} : non_finite_;
    status_.is_forced = status_.is_forced && !now;
    for_lanes<Team>(now, [&](int lane) ONEFOLD_ALWAYS { team_.remainder(lane).clear(); });
  }

  // Returns what is left for the doubles to add.
  ONEFOLD_INLINE V admit(V x, Mask absent, int64_t offset, int sign) {
    presence_.note(job_, x, absent, sign);
    for_lanes<Team>(!is_usual(x) && is_number(x), [&](int lane) ONEFOLD_ALWAYS {
      const Run& run = team_.run(lane);
      Rest& rest = team_.remainder(lane);
      hold(lane, rest.add_unusual(held(lane), job_, run.start, run.first + offset, lane_of(x, lane), sign));
      set_lane(non_finite_, lane, rest.non_finite());
    });
    return is_usual(x) ? x : V{};
  }

  ONEFOLD_INLINE Status status_of(const Presence<Team>& presence) const {
    const Mask lacks = kRolls ? presence.is_lacking(job_) : presence.nans != 0;
    const Mask is_infinite = kSquares ? Mask{} : (!lacks) & (absolute(non_finite_) > 0);
    Status status;
    status.is_forced = lacks | (non_finite_ != 0);
    status.forced =
        is_infinite ? static_cast<Cell>(non_finite_) : narrowed<Cell>(L::all(quiet_nan<double>()));
    if (kRolls) status.counts = {job_, status.is_forced ? L::all(job_.least_count) : presence.count};
    return status;
  }

  ONEFOLD_INLINE void spill(int part, V term) {
    held_.of[part].lost += absolute(term);
    for_lanes<Team>(term != 0,
                    [&](int lane) ONEFOLD_ALWAYS { team_.remainder(lane).spill(part, lane_of(term, lane)); });
  }

  // Adds x, and with kLeaves takes y away. Calls `use(part, term)` with what found no room, or 0.
  template <bool kLeaves, class Use>
  ONEFOLD_INLINE static void take(HeldSums<V, kParts>& held, V x, V y, Use use) {
    const auto take_one = [&](V value, V signed_value) ONEFOLD_ALWAYS {
      use(0, held.of[0].take(signed_value));
      const V square = signed_value * value;
      if constexpr (kParts > 1) use(1, held.of[1].take(square));
      if constexpr (kParts > 2) use(2, held.of[2].take(L::fma(signed_value, value, -square)));
    };
    take_one(x, x);
    if (kLeaves) take_one(y, -y);
  }

  template <bool kLeaves>
  ONEFOLD_INLINE void add(V x, V y) {
    take<kLeaves>(held_, x, y, [&](int part, V term) ONEFOLD_ALWAYS {
      if (L::any(term != 0)) spill(part, term);
    });
  }

  // As add(), to a copy. Returns where that is spoilt. What is not finite spills a NaN.
  template <bool kLeaves>
  ONEFOLD_INLINE static Mask spoils(HeldSums<V, kParts>& copy, V x, V y) {
    Mask spoilt = {};
    if (!kIsSingle) spoilt = !(kLeaves ? is_usual(x) & is_usual(y) : is_usual(x));
    take<kLeaves>(copy, x, y, [&](int /*part*/, V term) ONEFOLD_ALWAYS { spoilt |= term != 0; });
    return spoilt;
  }

  // With kGaps, counts a NaN and gives 0 for it.
  template <bool kGaps>
  ONEFOLD_INLINE V term_at(const Tile<Team>& tile, int k, Presence<Team>& presence, double sign) const {
    const V cell = tile.cells[k];
    if (!kGaps) return cell;
    presence.note(job_, cell, has_bit(tile.absent, k), sign);
    return is_number(cell) ? cell : V{};
  }

  // These two take the steps from `k` on, a few at a time and without a branch among them, while nothing
  // spills and every result is certain. They return the first step that is left.
  template <bool kGaps>
  ONEFOLD_INLINE int try_adding(const Tile<Team>& tile, int k, int steps) {
    constexpr int kAtOnce = kGaps || kParts == 3 ? 4 : 8;
    ONEFOLD_ROLLED
    for (; k + kAtOnce <= steps; k += kAtOnce) {
      HeldSums<V, kParts> held = held_;
      Presence<Team> presence = presence_;
      Mask fails = {};
      ONEFOLD_UNROLL
      for (int turn = 0; turn < kAtOnce; ++turn)
        fails |= spoils<false>(held, term_at<kGaps>(tile, k + turn, presence, 1), V{});
      if (team_.any(fails)) break;
      held_ = held;
      presence_ = presence;
    }
    return k;
  }

  template <bool kGaps>
  ONEFOLD_INLINE int try_steps(const Tile<Team>& entering, const Tile<Team>& leaving, int first, int steps) {
    constexpr int kAtOnce = (kIsSingle ? 8 : 4) / (kSquares || (kGaps && kRolls) ? 2 : 1);
    int k = first;
    ONEFOLD_ROLLED
    for (; k + kAtOnce <= steps; k += kAtOnce) {
      HeldSums<V, kParts> held = held_;
      Presence<Team> presence = presence_;
      Mask fails = {};
      Cell results[kAtOnce];
      Proposal<V> last{};
      ONEFOLD_UNROLL
      for (int turn = 0; turn < kAtOnce; ++turn) {
        const V x = term_at<kGaps>(entering, k + turn, presence, 1);
        fails |= spoils<kRolls>(held, x, kRolls ? term_at<kGaps>(leaving, k + turn, presence, -1) : V{});
        const Status now = kGaps ? status_of(presence) : status_;
        last = propose<kIsSingle, kRolls>(job_, held, now.counts);
        fails |= !(last.is_certain | now.is_forced);
        results[turn] = now.is_forced ? now.forced : static_cast<Cell>(last.value);
      }
      if (team_.any(fails)) break;
      held_ = held;
      presence_ = presence;
      previous_ = last.value;
      ONEFOLD_UNROLL
      for (int turn = 0; turn < kAtOnce; ++turn) entering.cells[k + turn] = results[turn];
    }
    if (kGaps && k > first) status_ = status_of(presence_);
    return k;
  }

  ONEFOLD_INLINE void normalize() {
    for (Estimated<V>& sum : held_.of) sum = normalized(sum);
  }

  // Where the window has the same elements as the last, so has the result. That spares a constant stretch,
  // whose variance cancels, the exact arithmetic.
  ONEFOLD_INLINE V finish(Mask repeats) {
    Proposal<V> result = propose<kIsSingle, kRolls>(job_, held_, status_.counts);
    if (team_.any(!(result.is_certain || status_.is_forced))) {
      normalize();
      if constexpr (kRetriesOffsets) {
        const Proposal<V> second = propose_offset_spread(job_, held_, status_.counts.count);
        result = {result.is_certain ? result.value : second.value, result.is_certain || second.is_certain};
      }
      if constexpr (kSquares) {
        repeats &= previous_ >= 0;
        result = {repeats ? previous_ : result.value, result.is_certain || repeats};
      } else if constexpr (kIsSingle) {
        result = propose<kIsSingle, kRolls>(job_, held_, status_.counts);
      }
      const Mask in_doubt = !(result.is_certain || status_.is_forced);
      if (team_.any(in_doubt)) settle_doubts(in_doubt, result.value);
    }
    previous_ = result.value;
    return result.value;
  }

  ONEFOLD_INLINE void settle_doubts(Mask in_doubt, V& value) {
    for_lanes<Team>(in_doubt, [&](int lane) ONEFOLD_ALWAYS {
      const auto refined = team_.remainder(lane).refined(held(lane), job_, lane_of(presence_.count, lane));
      hold(lane, refined.held);
      set_lane(value, lane, refined.value);
    });
    if constexpr (kRetriesOffsets) {
      // What had spilt is now back in the doubles.
      const Proposal<V> again = propose_offset_spread(job_, held_, status_.counts.count);
      value = in_doubt && again.is_certain ? again.value : value;
    }
    team_.in_turn(in_doubt && !is_number(value), [&](int lane) ONEFOLD_ALWAYS {
      const double count = lane_of(presence_.count, lane);
      set_lane(value, lane, team_.remainder(lane).finish_exactly(held(lane), job_, count, team_.room()));
    });
  }

  const ScanJob& job_;
  Team& team_;
  Restarts<Team> restarts_;
  HeldSums<V, kParts> held_;
  Presence<Team> presence_;
  Status status_;
  V non_finite_ = {};        // as in the Remainder
  V previous_ = L::all(-1);  // the last step's variance or deviation
};

}  // namespace onefold::detail
