// Shares lines among threads. Sums go to tiles.hpp first. Short lines and rows go to kernels with a small
// state; all else is gathered into runs for the whole-array kernels.
#include "cpu/reduce/lines.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/stop.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/terms.hpp"
#include "cpu/reduce/tiles.hpp"
#include "cpu/reduce/whole.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int kGatheredColumns = Tiles::kMostRedone;

bool is_one_search(const Query& query) {
  return std::has_single_bit(query.wanted) && query.wants_any(kOfExtremes | kOfPositions);
}

void each_line(const LineJob& job, int64_t first, int64_t end) {
  if (job.pass == Pass::terms) return reduce_terms_of_each(job, first, end);
  const Lines& lines = job.lines;
  const int64_t mean_length = lines.bounds != nullptr ? lines.length / (lines.count + 1) : lines.length;
  const Query& query = job.outputs.query;
  // A row with a NaN to skip would be read twice, and few float64 values do not repay merging the lanes.
  const int64_t least_row =
      query.skip_nan && is_float(lines.type) ? kShortLine : (lines.type == DType::float64 ? 12 : 0);
  const bool are_rows = lines.is_regular() && lines.stride() == 1;
  const bool one_search = is_one_search(query);
  const bool row_sums = are_rows && job.pass == Pass::sum && mean_length >= least_row;
  note(job.outputs.paths, row_sums || (are_rows && one_search) ? Path::rows : Path::side_by_side);
  dispatch([&]<Isa kIsa>() {
    if (row_sums) return sum_rows<kIsa>(job, first, end);
    if (are_rows && one_search) return search_rows<kIsa>(job, first, end);
    reduce_side_by_side<kIsa>(job, first, end);
  });
}

template <class State>
bool reduce_with(const LineJob& job, const Line& line) {
  const Lines& lines = job.lines;
  State state;
  for (int64_t k = line.first; k < line.end; ++k) {
    const Offsets at = lines.reduced.at(k, line.start);
    if (lines.admits(at)) state.add(lines.type, load_bits(lines.type, lines.data, at.input), k);
  }
  return put_if_certain(state, lines, line, job.outputs);
}

// Adds part of a line, and of the `columns - 1` lines beside it, to their totals.
void add_lines(const LineJob& job, Gatherer& gatherer, const Line& part, int columns, Totals* totals) {
  const Lines& lines = job.lines;
  const Offsets step = lines.reduced.loops[0].stride;
  const bool is_masked_run =
      lines.mask != nullptr && lines.reduced.depth == 1 && step.input == 1 && step.mask == 1;
  if (job.pass != Pass::sum || columns > 1 || !is_masked_run) {
    return gatherer.for_each_run(part, columns, [&](int column, const Run& run) {
      poll_stop();
      add_run(run, job.pass, totals[column]);
    });
  }
  for (int64_t number = 0; number * kLineTask < part.length(); ++number) {
    poll_stop();
    const Line piece = part.piece(number, kLineTask);
    const Offsets at = piece.start.moved(piece.first, step);
    const Elements run{static_cast<const char*>(lines.data) + (at.input * size_of(lines.type)),
                       piece.length(), lines.type};
    dispatch([&]<Isa kIsa>() { add_masked<kIsa>(run, lines.mask + at.mask, *totals); });
    totals->sums.values.carry();
  }
}

// `columns` neighbouring lines from line `first` on.
void reduce_gathered(const LineJob& job, int64_t first, int columns, int threads) {
  if (job.pass == Pass::terms) return reduce_terms_together(job, first, columns, threads);
  const Line line = job.lines.line(first);
  const int64_t rows = kLineTask / std::min(columns, 16);
  const int64_t pieces = divide_up(line.length(), rows);
  const auto workers = static_cast<int>(std::clamp<int64_t>(pieces, 1, threads));
  std::vector<Totals> totals(static_cast<size_t>(workers) * columns, Totals::none());
  std::vector<Gatherer> gatherers(workers, Gatherer(job.lines));
  parallel_for(pieces, threads, [&](int worker, int64_t piece) {
    add_lines(job, gatherers[worker], line.piece(piece, rows), columns, &totals[worker * columns]);
  });
  for (int column = 0; column < columns; ++column) {
    for (int worker = 1; worker < workers; ++worker)
      totals[column].merge(totals[(worker * columns) + column]);
    put_totals(job.outputs, job.lines.line(first + column).start.result, totals[column]);
  }
}

void reduce_columns(const LineJob& job, int64_t first, int columns, int threads) {
  if (job.pass != Pass::terms && job.lines.length <= kShortLine)
    return each_line(job, first, first + columns);
  reduce_gathered(job, first, columns, threads);
}

void reduce_rows(const LineJob& job, int64_t first, int rows, int threads) {
  if (threads == 1) return each_line(job, first, first + rows);
  for (int row = 0; row < rows; ++row) reduce_gathered(job, first + row, 1, threads);
}

// Few large tasks run one after another, each on all threads; otherwise each has one thread.
void share(int64_t tasks, int64_t task_elements, int threads, const std::function<void(int64_t, int)>& task) {
  const bool nested = tasks < 4 * threads && task_elements >= 4 * kLineTask;
  const int64_t batch = std::max<int64_t>(kLineTask / (task_elements + 1), 1);
  parallel_for(divide_up(tasks, batch), nested ? 1 : threads, [&](int /*worker*/, int64_t number) {
    for (int64_t k = number * batch; k < std::min(tasks, (number + 1) * batch); ++k)
      task(k, nested ? threads : 1);
  });
}

void reduce_across(const LineJob& job, int threads) {
  const Lines& lines = job.lines;
  const int64_t width = lines.kept.loops[0].length;
  const bool searches = is_one_search(job.outputs.query) && lines.mask == nullptr && lines.length > 0 &&
                        lines.kept.loops[0].stride.input == 1 && width >= 8;
  // A search takes long stretches of memory, as long as that leaves each thread a few tiles.
  const int64_t spare = threads == 1 ? kMostSearchedColumns : lines.count / (4 * threads) / 64 * 64;
  const int64_t tile =
      std::min(width, std::clamp<int64_t>(searches ? spare : 0, kGatheredColumns, kMostSearchedColumns));
  const int64_t tiles = divide_up(width, tile);
  share(lines.count / width * tiles, tile * lines.length, threads, [&](int64_t task, int inner_threads) {
    const int64_t column = task % tiles * tile;
    const auto columns = static_cast<int>(std::min(tile, width - column));
    const int64_t first = (task / tiles * width) + column;
    if (!searches || inner_threads > 1) return reduce_columns(job, first, columns, inner_threads);
    note(job.outputs.paths, Path::columns);
    dispatch([&]<Isa kIsa>() { search_columns<kIsa>(job, first, columns); });
  });
}

void reduce_along(const LineJob& job, int threads) {
  const Lines& lines = job.lines;
  const int64_t batch = std::max<int64_t>(kLineTask / 4 / (lines.length + 1), 1);
  share(divide_up(lines.count, batch), batch * (lines.length + 1), threads,
        [&](int64_t task, int inner_threads) {
          if (inner_threads > 1) return reduce_gathered(job, task, 1, inner_threads);
          each_line(job, task * batch, std::min((task + 1) * batch, lines.count));
        });
}

void reduce_tiles(const Tiles& tiles, const Lines& lines, int threads) {
  const int64_t count = divide_up<int64_t>(lines.count, tiles.lines_in_each());
  const int64_t elements = std::min<int64_t>(lines.count, tiles.lines_in_each()) * lines.length;
  const int64_t batch = std::max<int64_t>(kLineTask / elements, 1);
  const Tiles::Redo redo = runs_across(lines) ? reduce_columns : reduce_rows;
  share(divide_up(count, batch), batch * elements, threads, [&](int64_t task, int inner_threads) {
    tiles.reduce(task * batch, std::min((task + 1) * batch, count), inner_threads, redo);
  });
}

// A task has the segments that start in its share of the work, in which an element and a segment each count
// as one. Only its last can be long, and that one may take all threads.
void reduce_segments(const LineJob& job, int threads) {
  const Lines& lines = job.lines;
  const auto first_from = [&](int64_t work) {
    const auto numbers = std::views::iota(int64_t{0}, lines.count);
    const auto found =
        std::ranges::partition_point(numbers, [&](int64_t k) { return lines.bound(k) + k < work; });
    return static_cast<int64_t>(found - numbers.begin());
  };
  parallel_for(divide_up(lines.length + lines.count, kLineTask), threads, [&](int /*worker*/, int64_t task) {
    const int64_t first = first_from(task * kLineTask);
    const int64_t end = first_from((task + 1) * kLineTask);
    const bool ends_long = first < end && lines.segment(end - 1).length() >= 4 * kLineTask;
    reduce_segment_tiles(job, first, ends_long ? end - 1 : end, each_line);
    if (ends_long) reduce_gathered(job, end - 1, 1, threads);
  });
}

}  // namespace

void add_run(const Run& run, Pass pass, Totals& totals) {
  dispatch([&]<Isa kIsa>() { accumulate_with<kIsa>(run.elements, run.first, pass, totals); });
  for (Best& best : totals.extremes.best) {
    if (run.steps != nullptr && best.found() && best.place >= run.first) {
      best.place = run.first + run.steps[best.place - run.first];
    }
  }
  // Carrying costs as much as a short run, and is due only every 2^28 elements.
  if (((totals.count - run.elements.count) ^ totals.count) >> 27 != 0) {
    totals.sums.values.carry();
    totals.sums.squares.carry();
  }
}

void reduce_line(const LineJob& job, const Line& line) {
  const auto reduce =
      job.pass == Pass::sum
          ? reduce_with<SumState>
          : (job.pass == Pass::everything ? reduce_with<FullState> : reduce_with<ExtremeState>);
  if (line.length() <= kShortLine) note(job.outputs.paths, Path::reread);
  if (line.length() > kShortLine / 2 || !reduce(job, line)) reduce_line_exactly(job, line);
}

void reduce_line_exactly(const LineJob& job, const Line& line) {
  if (job.pass == Pass::terms) return reduce_terms_exactly(job, line);
  note(job.outputs.paths, Path::exact);
  Totals totals = Totals::none();
  Gatherer gatherer(job.lines);
  add_lines(job, gatherer, line, 1, &totals);
  put_totals(job.outputs, line.start.result, totals);
}

void reduce_lines(const Lines& lines, const Outputs& outputs, int threads) {
  const LineJob job{lines, outputs, outputs.query.pass()};
  if (lines.bounds != nullptr) return reduce_segments(job, threads);
  if (const Tiles tiles(job, threads); tiles.serve()) return reduce_tiles(tiles, lines, threads);
  runs_across(lines) ? reduce_across(job, threads) : reduce_along(job, threads);
}

}  // namespace onefold::cpu
