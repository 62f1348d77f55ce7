// The scanner for prefix sums of integers. They wrap, and each wrap is reported. A run that starts after one
// may report others that are not there, but those come later than the first.
#pragma once

#include "scan/tile.hpp"

namespace onefold::detail {

struct RunningIntegers {
  using Rest = void;
  static constexpr bool kSingle = false;
  static constexpr int kSummedWords = 1;
  static constexpr int kWords = 1;

  template <class Team>
  class Scanner;
};

template <class Team>
class RunningIntegers::Scanner {
  using Bits = BitsIn<Team>;

 public:
  ONEFOLD_INLINE Scanner(const ScanJob& job, Team& team) : job_(job), team_(team), restarts_(job, team) {}

  ONEFOLD_INLINE void total() {
    for_input(team_, 0, job_.run_length, [&](const Tile<Team>& tile, int64_t done, int steps) ONEFOLD_ALWAYS {
      const Bits restarts = restarts_.within(done, steps);
      for (int k = 0; k < steps; ++k)
        sum_ = (has_bit(restarts, k) ? Bits{} : sum_) + bit_cast<Bits>(tile.cells[k]);
    });
    for (int lane = 0; lane < Team::kLanes; ++lane) {
      const Run& run = team_.run(lane);
      if (run.present) job_.word(0, run.line, run.piece) = lane_of(sum_, lane);
    }
  }

  ONEFOLD_INLINE void scan() {
    for (int lane = 0; lane < Team::kLanes && job_.pieces > 0; ++lane)
      set_lane(sum_, lane,
               static_cast<uint64_t>(job_.since(restarts_.first_piece(lane), 0, team_.run(lane))));
    for_input(team_, 0, job_.run_length, [&](const Tile<Team>& tile, int64_t done, int steps) ONEFOLD_ALWAYS {
      add(tile, done, steps);
      if (job_.stage == ScanStage::results) team_.store(tile, done, steps);
    });
    // The next run starts from a sum that has its last element, and would not see that wrap.
    typename Team::Cell next = {};
    if (job_.exclusive) add({&next, Bits{}}, job_.run_length, 1);
  }

 private:
  ONEFOLD_INLINE void add(Tile<Team> tile, int64_t done, int steps) {
    const Bits restarts = restarts_.within(done, steps);
    if (job_.exclusive) delay_.apply(tile, steps, restarts);
    // A sum has wrapped if it moved against its term's sign. Flipping the top bit orders signed sums.
    const uint64_t sign = job_.lines.second_type == DType::int64 ? uint64_t{1} << 63 : 0;
    Bits wraps = {};
    for (int k = 0; k < steps; ++k) {
      const Bits before = has_bit(restarts, k) ? Bits{} : sum_;
      const auto term = bit_cast<Bits>(tile.cells[k]);
      sum_ = before + term;
      const auto fell = (sum_ ^ sign) < (before ^ sign);
      wraps |= fell != ((term & sign) != 0) ? Bits{} + (uint64_t{1} << k) : Bits{};
      tile.cells[k] = bit_cast<typename Team::Cell>(sum_);
    }
    for_lanes<Team>(wraps != 0, [&](int lane) ONEFOLD_ALWAYS {
      const Run& run = team_.run(lane);
      const uint64_t own = lane_of(wraps, lane);
      const int64_t step = run.first + done + 63 - leading_zeros(own & -own);
      if (step < job_.lines.length)
        job_.faults->overflow.report(job_.lines.reduced.at(step, run.start).second);
    });
  }

  const ScanJob& job_;
  Team& team_;
  Restarts<Team> restarts_;
  Delay<Team> delay_;
  Bits sum_ = {};
};

}  // namespace onefold::detail
