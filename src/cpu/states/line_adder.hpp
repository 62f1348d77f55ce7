// One thread's ways to add some steps of some lines to their states.
#pragma once

#include "cpu/states/add_lines.hpp"
#include "cpu/states/plane_sums.hpp"

namespace onefold::cpu {

// Items [first, end) of a list of rising steps; without a list, those steps themselves.
struct Steps {
  std::int64_t first = 0;
  std::int64_t end = 0;
  const std::int64_t* list = nullptr;

  std::int64_t size() const { return end - first; }
  std::int64_t operator[](std::int64_t k) const { return list == nullptr ? first + k : list[first + k]; }
  Steps part(std::int64_t from, std::int64_t most) const {
    return {first + from, detail::lesser(first + from + most, end), list};
  }
};

// A line is given by its start, whose `result` is the number of its state.
class LineAdder {
 public:
  // Threads that share the states share the locks.
  LineAdder(const detail::Lines& lines, detail::StateArray& states, detail::StateArray::Locks& locks);

  // One element at a time.
  void add_each(const detail::Offsets& line, Steps steps);

  // The same, each to its group's state, for a thread that has the states to itself.
  void scatter(const detail::Offsets& line, Steps steps, const StepGroups& groups);

  // One line in SIMD. The steps are not listed.
  void add_along(const detail::Offsets& line, Steps steps);

  // Up to PlaneSums::kColumns neighbours in the fastest kept loop, a lane for each.
  void add_across(const detail::Offsets& line, int columns, Steps steps);

 private:
  void add_runs(const detail::Offsets& line, Steps steps);
  void add_rows(const detail::Offsets& line, int first, int end, Steps steps);
  int add_float_rows(const detail::Offsets& line, int columns, Steps steps, Steps next);
  int add_patch(Patch patch, int first);
  void rescore(const detail::Offsets& line, const detail::Offsets& apart, int columns);

  detail::Offsets neighbour(const detail::Offsets& line, int column) const {
    return line.moved(column, lines_.kept.loops[0].stride);
  }

  const detail::Lines& lines_;
  detail::StateArray& states_;
  detail::StateArray::Locks& locks_;
  const detail::StateKind& kind_;
  Screening rules_;
  bool sums_floats_;  // until too many of the sums are in doubt
  PlaneSums sums_;
  TermTile tile_;
  std::int64_t row_steps_[TermTile::kCells / TermTile::kLeastWidth];
  std::int16_t odd_[TermTile::kCells];
  std::int64_t unused_nans_[TermTile::kCells] = {};  // a formula counts none
};

}  // namespace onefold::cpu
