#include "cpu/reduce/terms.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/stop.hpp"
#include "base/threads.hpp"
#include "reduce/term_digits.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int kWidth = TermTile::kLeastWidth;

// The three ways to lay lines into a tile. Each adds to TermStates, whose type only the kernel needs to know.
class Tiler {
 public:
  explicit Tiler(const LineJob& job) : lines_(job.lines), query_(job.outputs.query) {}

  // One line across the rows: kWidth states, which the caller merges.
  void add_along(const Line& line, void* states) {
    for (int64_t number = 0; number * TermTile::kCells < line.length(); ++number) {
      if (number % 256 == 255) poll_stop();
      const Line piece = line.piece(number, TermTile::kCells);
      const int rows = divide_up(static_cast<int>(piece.length()), kWidth);
      std::fill_n(tile_.present + ((rows - 1) * kWidth), kWidth, 0);
      stage_steps(piece, 0, 1);
      add(rows, kWidth, states);
    }
  }

  // Up to kWidth short lines, each down a column.
  void add_side_by_side(std::span<const Line> lines, void* states) {
    constexpr int kRows = TermTile::kCells / kWidth;
    const int64_t longest = std::ranges::max(lines, {}, &Line::length).length();
    for (int64_t number = 0; number * kRows < longest; ++number) {
      const auto rows = static_cast<int>(std::min<int64_t>(kRows, longest - (number * kRows)));
      std::fill_n(tile_.present, rows * kWidth, 0);
      for (int column = 0; column < std::ssize(lines); ++column)
        stage_steps(lines[column].piece(number, kRows), column, kWidth);
      add(rows, kWidth, states);
    }
  }

  // `line` and its neighbours in memory, a step of them in each row.
  void add_across(const Line& line, int columns, void* states) {
    const int width = divide_up(columns, kWidth) * kWidth;
    const int most_rows = TermTile::kCells / width;
    std::fill_n(tile_.present, TermTile::kCells, 0);
    for (int64_t number = 0; number * most_rows < line.length(); ++number) {
      const Line piece = line.piece(number, most_rows);
      const auto rows = static_cast<int>(piece.length());
      if (columns < kWidth) {
        // Rows so short are not worth a call each.
        for (int column = 0; column < columns; ++column)
          stage_steps({piece.start.moved(column, lines_.kept.loops[0].stride), piece.first, piece.end},
                      column, width);
      } else {
        for (int row = 0; row < rows; ++row)
          stage_strip({lines_.reduced.at(piece.first + row, line.start), lines_.kept.loops[0].stride, columns,
                       row * width, 1});
      }
      add(rows, width, states);
    }
  }

 private:
  void stage_strip(const Strip& strip) {
    dispatch([&]<Isa kIsa>() { stage<kIsa>(lines_, strip, tile_); });
  }

  void stage_steps(const Line& piece, int cell, int cell_stride) {
    const LoopNest::Loop& fastest = lines_.reduced.loops[0];
    for (int64_t step = piece.first; step < piece.end;) {
      const int64_t left =
          lines_.reduced.depth == 1 ? piece.end - step : fastest.length - (step % fastest.length);
      const auto count = static_cast<int>(std::min(piece.end - step, left));
      stage_strip({lines_.reduced.at(step, piece.start), fastest.stride, count, cell, cell_stride});
      cell += count * cell_stride;
      step += count;
    }
  }

  void add(int rows, int width, void* states) const {
    dispatch([&]<Isa kIsa>() { add_tile<kIsa>(query_, tile_, rows, width, states); });
  }

  const Lines& lines_;
  const Query& query_;
  TermTile tile_;
};

template <class Terms>
void redo_exactly(const LineJob& job, const Line& line, int threads) {
  using Layout = TermLayout<Terms>;
  const Lines& lines = job.lines;
  note(job.outputs.paths, Path::exact);
  const Layout layout = Layout::widest(lines.type, lines.second_type, job.outputs.query.skip_nan);
  const int workers = workers_for(line, threads);
  std::vector<std::vector<int64_t>> states(workers, std::vector<int64_t>(layout.words()));
  parallel_for(divide_up(line.length(), kLineTask), threads, [&](int worker, int64_t number) {
    const Line piece = line.piece(number, kLineTask);
    int64_t* state = states[worker].data();
    for (int64_t k = piece.first; k < piece.end; ++k) {
      const Offsets at = lines.reduced.at(k, line.start);
      if (!lines.admits(at)) continue;
      const uint64_t second =
          Terms::kOperands == 2 ? load_bits(lines.second_type, lines.second, at.second) : 0;
      layout.add(state, lines.type, load_bits(lines.type, lines.data, at.input), second, UnsharedUpdate{});
    }
    if (line.length() > kLineTask) layout.carry(state);
  });
  for (int worker = 1; worker < workers; ++worker)
    std::ranges::transform(states[0], states[worker], states[0].begin(), std::plus{});
  typename Layout::Room room;
  layout.put_exactly(states[0].data(), job.outputs, line.start.result, room);
}

template <class Terms>
void put(const LineJob& job, const TermState<Terms>& state, const Line& line, int threads) {
  if (!state.put(job.outputs, line.start.result)) redo_exactly<Terms>(job, line, threads);
}

template <class Terms>
void reduce_each(const LineJob& job, int64_t first, int64_t end) {
  Tiler tiler(job);
  while (first < end) {
    std::array<Line, kWidth> short_ones;
    size_t count = 0;
    for (; count < kWidth && first < end; ++first) {
      const Line line = job.lines.line(first);
      if (line.length() <= kShortLine) {
        short_ones[count++] = line;
        continue;
      }
      TermState<Terms> parts[kWidth];
      tiler.add_along(line, parts);
      for (int k = 1; k < kWidth; ++k) parts[0].merge(parts[k]);
      put(job, parts[0], line, 1);
    }
    TermState<Terms> states[kWidth];
    if (count > 0) tiler.add_side_by_side({short_ones.data(), count}, states);
    for (size_t k = 0; k < count; ++k) put(job, states[k], short_ones[k], 1);
  }
}

template <class Terms>
void reduce_together(const LineJob& job, int64_t first, int columns, int threads) {
  const Line line = job.lines.line(first);
  const int width = divide_up(columns, kWidth) * kWidth;
  const int64_t rows = kLineTask / columns;
  const int64_t pieces = divide_up(line.length(), rows);
  const auto workers = static_cast<int>(std::clamp<int64_t>(pieces, 1, threads));
  std::vector<TermState<Terms>> states(static_cast<size_t>(workers) * width);
  parallel_for(pieces, threads, [&](int worker, int64_t number) {
    Tiler tiler(job);
    const Line piece = line.piece(number, rows);
    columns == 1 ? tiler.add_along(piece, &states[worker * width])
                 : tiler.add_across(piece, columns, &states[worker * width]);
  });
  const int kept = columns == 1 ? 1 : width;
  for (int k = kept; k < std::ssize(states); ++k) states[k % kept].merge(states[k]);
  for (int column = 0; column < columns; ++column)
    put(job, states[column], job.lines.line(first + column), threads);
}

}  // namespace

void reduce_terms_of_each(const LineJob& job, int64_t first, int64_t end) {
  note(job.outputs.paths, Path::terms);
  visit_terms(job.outputs.query, [&]<class Terms>() { reduce_each<Terms>(job, first, end); });
}

void reduce_terms_together(const LineJob& job, int64_t first, int columns, int threads) {
  note(job.outputs.paths, Path::terms);
  visit_terms(job.outputs.query,
              [&]<class Terms>() { reduce_together<Terms>(job, first, columns, threads); });
}

void reduce_terms_exactly(const LineJob& job, const Line& line) {
  visit_terms(job.outputs.query, [&]<class Terms>() { redo_exactly<Terms>(job, line, 1); });
}

}  // namespace onefold::cpu
