// Picks a way through the lines, and shares it among threads.
#include "cpu/states/add_lines.hpp"

#include <algorithm>
#include <optional>

#include "base/stop_pacer.hpp"
#include "base/threads.hpp"
#include "cpu/states/line_adder.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskElements = 1 << 19;

// An element's term has up to 8 parts, each of which adds to a word as an element does.
constexpr int64_t kMostParts = 8;
constexpr int64_t kRoundSteps = StateArray::kMostAdditions / kMostParts / 2;

class Round {
 public:
  Round(const Lines& lines, Steps steps, StateArray& states, int threads)
      : lines_(lines),
        steps_(steps),
        states_(states),
        adders_(std::clamp<int64_t>(lines.count * steps.size() / (kTaskElements / 4), 1, threads)) {}

  void add(const StepGroups* groups) {
    const bool has_neighbours = lines_.kept.loops[0].length >= TermTile::kLeastWidth;
    if (groups != nullptr) return has_neighbours ? add_groups_across(*groups) : scatter(*groups);
    if (has_neighbours && (runs_across(lines_) || steps_.size() < 256)) return add_across({{0, steps_}});
    add_along();
  }

 private:
  struct Members {
    int64_t group;
    Steps steps;
  };

  void share(int64_t tasks, const std::function<void(LineAdder&, int64_t)>& task) {
    parallel_for(tasks, static_cast<int>(adders_.size()), [&](int worker, int64_t number) {
      if (!adders_[worker]) adders_[worker] = std::make_unique<LineAdder>(lines_, states_, locks_);
      task(*adders_[worker], number);
    });
  }

  void add_across(const std::vector<Members>& all) {
    const int64_t width = lines_.kept.loops[0].length;
    const int64_t tile = lesser<int64_t>(width, PlaneSums::kColumns);
    const int64_t tiles = divide_up(width, tile);
    const int64_t blocks = lines_.count / width * tiles;
    std::vector<Members> pieces;
    for (const auto& [group, steps] : all) {
      for (int64_t done = 0; done < steps.size(); done += kTaskElements / tile)
        pieces.push_back({group, steps.part(done, kTaskElements / tile)});
    }
    share(blocks * std::ssize(pieces), [&](LineAdder& adder, int64_t task) {
      const auto& [group, steps] = pieces[task / blocks];
      const int64_t column = task % tiles * tile;
      Offsets line = lines_.line((task % blocks / tiles * width) + column).start;
      line.result += group * lines_.count;
      adder.add_across(line, static_cast<int>(lesser(tile, width - column)), steps);
    });
  }

  void add_groups_across(const StepGroups& groups) {
    std::vector<int64_t> order;
    for (int64_t step = steps_.first; step < steps_.end; ++step) {
      if (groups[step] >= 0) order.push_back(step);
    }
    sort_with_polls(
        std::ssize(order), [&](int64_t step) { return std::pair{groups[step], step}; },
        [&](const auto& key) { std::ranges::sort(order, {}, key); });
    std::vector<Members> all;
    for (int64_t k = 0; k < std::ssize(order); ++k) {
      if (all.empty() || all.back().group != groups[order[k]])
        all.push_back({groups[order[k]], {k, k, order.data()}});
      ++all.back().steps.end;
    }
    add_across(all);
  }

  // Calls `use` for pieces of long lines, or for batches of short ones.
  void for_each_piece(const std::function<void(LineAdder&, const Offsets&, Steps)>& use) {
    const int64_t batch = greater<int64_t>(kTaskElements / 4 / steps_.size(), 1);
    const int64_t batches = divide_up(lines_.count, batch);
    share(batches * divide_up(steps_.size(), kTaskElements), [&](LineAdder& adder, int64_t task) {
      const Line part = Line{{}, 0, lines_.count}.piece(task % batches, batch);
      for (int64_t line = part.first; line < part.end; ++line)
        use(adder, lines_.line(line).start, steps_.part(task / batches * kTaskElements, kTaskElements));
    });
  }

  void add_along() {
    for_each_piece([](LineAdder& adder, const Offsets& line, Steps steps) {
      steps.size() < 64 ? adder.add_each(line, steps) : adder.add_along(line, steps);
    });
  }

  void scatter(const StepGroups& groups) {
    adders_.resize(1);
    for_each_piece(
        [&](LineAdder& adder, const Offsets& line, Steps steps) { adder.scatter(line, steps, groups); });
  }

  const Lines& lines_;
  Steps steps_;
  StateArray& states_;
  StateArray::Locks locks_;
  std::vector<std::unique_ptr<LineAdder>> adders_;
};

}  // namespace

void add_lines(const Lines& lines, const StepGroups* groups, StateArray& states, int threads) {
  for (int64_t done = 0; done < lines.length && states.size() > 0; done += kRoundSteps) {
    const Steps steps = Steps{0, lines.length}.part(done, kRoundSteps);
    states.expect(kMostParts * steps.size());
    Round(lines, steps, states, threads).add(groups);
  }
}

}  // namespace onefold::cpu
