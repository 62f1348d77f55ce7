#include "cpu/states/line_adder.hpp"

#include <algorithm>
#include <numeric>

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int kLeastWidth = TermTile::kLeastWidth;
constexpr int kMostWidth = 128;  // which leaves a patch 8 rows

// A line this long repays a Totals, and so the whole-array kernels.
constexpr int64_t kLeastRun = 1024;

template <class T, class Layout>
void add_elements(const Layout layout, const Lines& lines, const Offsets& line, Steps steps,
                  const StepGroups* groups, StateArray& states) {
  const DType type = type_of<T>(lines.type);
  const bool has_extremes = states.kind().has_extremes();
  for (int64_t k = 0; k < steps.size(); ++k) {
    const int64_t step = steps[k];
    const int64_t group = groups == nullptr ? 0 : (*groups)[step];
    const Offsets at = lines.reduced.at(step, line);
    if (group < 0 || !lines.admits(at)) continue;
    const StateTile::Words state = states[(group * lines.count) + line.result];
    const uint64_t bits = load_bits(type, lines.data, at.input);
    const uint64_t second =
        Layout::kOperands == 2 ? load_bits(lines.second_type, lines.second, at.second) : 0;
    layout.add(state, type, bits, second, UnsharedUpdate{});
    if (std::is_same_v<Layout, TotalsLayout> && has_extremes) StateArray::offer(state, type, bits, step);
  }
}

void add_elements(const Lines& lines, const Offsets& line, Steps steps, const StepGroups* groups,
                  StateArray& states) {
  states.kind().visit_layout([&]<class Layout>(const Layout& layout) {
    auto add = add_elements<void, Layout>;
    if constexpr (std::is_same_v<Layout, TotalsLayout>) {
      if (lines.type == DType::float32) add = add_elements<float, Layout>;
      if (lines.type == DType::float64) add = add_elements<double, Layout>;
    }
    add(layout, lines, line, steps, groups, states);
  });
}

Screening rules_for(const StateKind& kind) {
  using enum Screening::Nans;
  Screening rules{counted, false, false};
  if (kind.is_formula()) {
    visit_terms(kind.query, [&]<class Terms>() {
      rules = {kind.query.skip_nan ? skipped : odd, Terms::kOperands == 2, kChecksWeights<Terms>};
    });
  }
  return rules;
}

}  // namespace

LineAdder::LineAdder(const Lines& lines, StateArray& states, StateArray::Locks& locks)
    : lines_(lines),
      states_(states),
      locks_(locks),
      kind_(states.kind()),
      rules_(rules_for(kind_)),
      sums_floats_(kind_.query.pass() == Pass::sum && lines.type == DType::float32 && lines.mask == nullptr &&
                   lines.kept.loops[0].stride.input == 1),
      sums_(states) {}

void LineAdder::add_each(const Offsets& line, Steps steps) {
  const std::scoped_lock lock(locks_.of(line.result));
  add_elements(lines_, line, steps, nullptr, states_);
}

void LineAdder::scatter(const Offsets& line, Steps steps, const StepGroups& groups) {
  add_elements(lines_, line, steps, &groups, states_);
}

// Of the staged tile. Returns the number of its odd cells.
int LineAdder::add_patch(Patch patch, int first) {
  int64_t* counts = sums_.plane(TotalsLayout::kCount) + first;
  int64_t* nans = kind_.is_formula() ? unused_nans_ : sums_.plane(TotalsLayout::kNans) + first;
  const int odd =
      dispatch([&]<Isa kIsa>() { return screen<kIsa>(tile_, patch, rules_, counts, nans, odd_); });
  if (kind_.has_extremes()) {
    int64_t* bests[2 * kSearchCount];
    for (int k = 0; k < 2 * kSearchCount; ++k) bests[k] = sums_.plane(TotalsLayout::kBests + k) + first;
    dispatch([&]<Isa kIsa>() { search<kIsa>(tile_, patch, row_steps_, bests); });
  }
  if (kind_.is_formula() || kind_.query.wants_any(kOfSum | kOfSquares)) sums_.add_terms(tile_, patch, first);
  return odd;
}

// From the scores of doubles to those of the elements' own type.
void LineAdder::rescore(const Offsets& line, const Offsets& apart, int columns) {
  if (!kind_.has_extremes() || lines_.type == DType::float64) return;
  for (const int search : {kLeast, kGreatest}) {
    int64_t* scores = sums_.plane(TotalsLayout::kBests + (2 * search));
    const int64_t* places = sums_.plane(TotalsLayout::kBests + (2 * search) + 1);
    for (int column = 0; column < columns; ++column) {
      if (places[column] == 0) continue;
      const Offsets at = lines_.reduced.at(places[column] - 1, line.moved(column, apart));
      scores[column] = rank_of_bits(lines_.type, load_bits(lines_.type, lines_.data, at.input)) ^
                       (search == kLeast ? -1 : 0);
    }
  }
}

void LineAdder::add_runs(const Offsets& line, Steps steps) {
  const Pass pass = kind_.query.pass() == Pass::sum ? Pass::sum : Pass::everything;
  Totals totals = Totals::none();
  Gatherer(lines_).for_each_run({line, steps.first, steps.end}, 1,
                                [&](int /*column*/, const Run& run) { add_run(run, pass, totals); });
  const std::scoped_lock lock(locks_.of(line.result));
  states_.add(line.result, totals);
}

void LineAdder::add_along(const Offsets& line, Steps steps) {
  if (!kind_.is_formula() && steps.size() >= kLeastRun) return add_runs(line, steps);
  const LoopNest::Loop& fastest = lines_.reduced.loops[0];
  for (int64_t done = 0; done < steps.size(); done += TermTile::kCells) {
    const Steps part = steps.part(done, TermTile::kCells);
    const Patch patch{divide_up(static_cast<int>(part.size()), kLeastWidth), kLeastWidth};
    std::fill(tile_.present + part.size(), tile_.present + patch.cells(), 0);
    for (int64_t step = part.first; step < part.end;) {
      const auto count = static_cast<int>(lesser(part.end - step, fastest.length - (step % fastest.length)));
      const Strip strip{lines_.reduced.at(step, line), fastest.stride, count,
                        static_cast<int>(step - part.first), 1};
      dispatch([&]<Isa kIsa>() { stage<kIsa>(lines_, strip, tile_); });
      step += count;
    }
    for (int row = 0; row < patch.rows; ++row) row_steps_[row] = part[int64_t{row} * kLeastWidth];
    for (int k = add_patch(patch, 0); k-- > 0;) add_each(line, part.part(odd_[k], 1));
  }
  for (int search = 0; search < kSearchCount && kind_.has_extremes(); ++search) {
    int64_t* places = sums_.plane(TotalsLayout::kBests + (2 * search) + 1);
    for (int column = 0; column < kLeastWidth; ++column) places[column] += places[column] == 0 ? 0 : column;
  }
  rescore(line, {}, kLeastWidth);
  states_.add(sums_.used(), 0, kLeastWidth, line.result, 0, locks_);
  sums_.clear(kLeastWidth);
}

// Columns [first, end), in patches of a few rows, so that memory is read a long stretch at a time.
void LineAdder::add_rows(const Offsets& line, int first, int end, Steps steps) {
  const auto padded = [](int columns) { return divide_up(columns, kLeastWidth) * kLeastWidth; };
  if (first == end) return;
  const int rows = TermTile::kCells / padded(lesser(end - first, kMostWidth));
  for (int64_t done = 0; done < steps.size(); done += rows) {
    const Steps part = steps.part(done, rows);
    for (int row = 0; row < part.size(); ++row) row_steps_[row] = part[row];
    for (int column = first; column < end; column += kMostWidth) {
      const int columns = lesser(end - column, kMostWidth);
      const Patch patch{static_cast<int>(part.size()), padded(columns)};
      if (columns < patch.width) std::fill_n(tile_.present, patch.cells(), 0);
      const Offsets start = neighbour(line, column);
      for (int row = 0; row < patch.rows; ++row) {
        const Strip strip{lines_.reduced.at(row_steps_[row], start), lines_.kept.loops[0].stride, columns,
                          row * patch.width, 1};
        dispatch([&]<Isa kIsa>() { stage<kIsa>(lines_, strip, tile_); });
      }
      for (int k = add_patch(patch, column); k-- > 0;)
        add_each(neighbour(start, odd_[k] % patch.width), part.part(odd_[k] / patch.width, 1));
    }
  }
}

// Returns the number of columns that it has done. `next` are the steps after these, if any.
int LineAdder::add_float_rows(const Offsets& line, int columns, Steps steps, Steps next) {
  FloatRows block{{}, static_cast<int>(steps.size()), columns - (columns % FloatRows::kLeastColumns)};
  const auto start_of = [&](int64_t step, const Offsets& first) {
    return static_cast<const float*>(lines_.data) + lines_.reduced.at(step, first).input;
  };
  for (int row = 0; row < block.rows; ++row) block.starts[row] = start_of(steps[row], line);
  for (int row = 0; row < FloatRows::kBand; ++row)
    block.starts[block.rows + row] =
        row < next.size() ? start_of(next[row], line) : block.starts[row % block.rows] + columns;
  int64_t* counts = sums_.plane(TotalsLayout::kCount);
  int64_t* nans = sums_.plane(TotalsLayout::kNans);
  const int odd = dispatch([&]<Isa kIsa>() { return sum_floats<kIsa>(block, tile_.x, counts, nans, odd_); });
  const double largest =
      dispatch([&]<Isa kIsa>() { return largest_magnitude<kIsa>(tile_.x, block.columns); });
  sums_.add_values(tile_.x, largest, {1, block.columns}, 0, TotalsLayout::kValueOrigin);
  for (int k = 0; k < odd; ++k) add_each(neighbour(line, odd_[k]), steps);
  sums_floats_ = 8 * odd <= block.columns;
  return block.columns;
}

void LineAdder::add_across(const Offsets& line, int columns, Steps steps) {
  int64_t done = 0;
  for (; sums_floats_ && columns >= FloatRows::kLeastColumns && done < steps.size();
       done += FloatRows::kMost) {
    const Steps part = steps.part(done, FloatRows::kMost);
    add_rows(line, add_float_rows(line, columns, part, steps.part(done + part.size(), FloatRows::kBand)),
             columns, part);
  }
  add_rows(line, 0, columns, steps.part(done, steps.size()));
  const Offsets& apart = lines_.kept.loops[0].stride;
  rescore(line, apart, columns);
  states_.add(sums_.used(), 0, columns, line.result, apart.result, locks_);
  sums_.clear(columns + kLeastWidth);
}

}  // namespace onefold::cpu
