#include "cpu/reduce/tiles.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/threads.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTileElements = 1 << 15;
constexpr int64_t kLeastStrip = 24;  // elements that repay a kernel's call
constexpr int64_t kAheadBytes = 8192;

// The error bound of a block grows with the square of its length.
constexpr int kLongestRun = 4096;
constexpr int kMostRuns = 256;

// So many places in memory are read in turn, at most, unless they are close together.
constexpr int kStreams = 4;

// Short rows are turned into columns, so many at a time.
constexpr int kShortRowBytes = 56;
constexpr int kTurnedRows = 256;
constexpr int kTurnedPitch = kTurnedRows + 16;

struct alignas(64) CacheLine {
  double cells[8];
};

// An odd number of cache lines, which keeps the fields out of each other's sets.
int pitch_of(int lines) { return (divide_up(lines, 16) * 16) + TileSums::kPadding + 8; }

}  // namespace

Tiles::Tiles(const LineJob& job, int threads)
    : job_(job), lines_(job.lines), are_rows_(job.lines.stride() == 1) {
  step_ = (are_rows_ ? lines_.reduced : lines_.kept).loops[0].stride;
  const bool second_fits = lines_.second == nullptr ||
                           (lines_.second_type == lines_.type && (step_.second == 0 || step_.second == 1));
  if (step_.input != 1 || !second_fits || (lines_.mask != nullptr && step_.mask != 1) ||
      lines_.kept.loops[0].length * lines_.length < kLeastStrip)
    return;
  visit_wanted(job.outputs.query, [&]<class Op>(Op /*op*/) { terms_ = Op::Terms::kCount; }, Reductions{});
  are_short_rows_ = are_rows_ && lines_.reduced.depth == 1 &&
                    lines_.length * std::max(size_of(lines_.type), 4) <= kShortRowBytes;
  add_block_ = dispatch([&]<Isa kIsa>() {
    return are_rows_ && !are_short_rows_ ? row_kernel<kIsa>(job) : column_kernel<kIsa>(job);
  });
  if (are_short_rows_) {
    plan_short_rows();
  } else {
    are_rows_ ? plan_rows(threads) : plan_columns();
  }
}

void Tiles::plan_short_rows() {
  tile_lines_ = kTurnedRows;
  piece_steps_ = lines_.length;
  spare_cells_ = 3 * static_cast<int>(lines_.length) * kTurnedPitch;
}

void Tiles::plan_rows(int threads) {
  const int64_t length = lines_.reduced.loops[0].length;
  const int64_t ahead = kAheadBytes / size_of(lines_.type);
  tile_lines_ =
      static_cast<int>(std::clamp<int64_t>(kTileElements / length / 8 * 8, 8, TileSums::kMostLines));
  if (length >= kLongestRun)
    tile_lines_ = static_cast<int>(std::clamp<int64_t>(lines_.count / (4 * threads), 1, tile_lines_));
  if (lines_.reduced.depth > 1) runs_ = lines_.reduced.loops[1];
  const int64_t width = std::min<int64_t>(lines_.kept.loops[0].length, tile_lines_) * length;
  const int64_t runs = width < ahead ? std::min<int64_t>(divide_up(4 * ahead, width), kMostRuns) : kStreams;
  most_runs_ = static_cast<int>(std::min({runs, runs_.length, divide_up<int64_t>(kLongestRun / 8, length)}));
  ahead_ = width < ahead && runs_.length > kStreams
               ? Offsets{}.moved(std::max<int64_t>(most_runs_, ahead / width), runs_.stride)
               : Offsets{}.moved(ahead / std::min(most_runs_, kStreams), step_);
  piece_steps_ =
      std::max<int64_t>(kLineTask / std::min<int64_t>(tile_lines_, lines_.count) / kLongestRun, 1) *
      kLongestRun;
}

void Tiles::plan_columns() {
  const int64_t width = lines_.kept.loops[0].length;
  const int64_t ahead = kAheadBytes / size_of(lines_.type);
  runs_ = lines_.reduced.loops[0];
  most_runs_ = kMostRuns;
  const Offsets across = Offsets{}.moved(width, step_);
  const bool is_dense = runs_.stride == Offsets{across.input, across.second, across.mask, 0};
  // Stacking fills the lanes that each row would leave empty. Merging a lane costs as much as a few rows.
  const auto rows = static_cast<int>(runs_.length >= 2048 ? 16 / std::gcd(width, 16) : 16 / width);
  if (is_dense && width < 64 && rows > 1 && runs_.length > 96) {
    stacked_ = rows;
    spare_cells_ = fields() * pitch_of(static_cast<int>(width) * rows);
  }
  const int64_t strips = std::min(kLineTask / (width * lines_.length), TileSums::kMostLines / width);
  tile_lines_ =
      static_cast<int>(std::min<int64_t>(width * std::max<int64_t>(strips, 1), TileSums::kMostLines));
  piece_steps_ =
      std::max<int64_t>(kLineTask / tile_lines_ / (kMostRuns * stacked_), 1) * kMostRuns * stacked_;
  // Where the strips lie between the parts of a line, the tile is read across them.
  if (strips > 1 && lines_.kept.depth > 1 && lines_.reduced.depth > 1 &&
      lines_.kept.loops[1].stride.input < lines_.reduced.loops[1].stride.input)
    piece_steps_ = runs_.length;
  band_ = static_cast<int>(std::max<int64_t>(kStreams, ahead / (width * stacked_)));
  ahead_ = runs_.length > kStreams || (is_dense && width < ahead)
               ? Offsets{}.moved(band_ * stacked_, runs_.stride)
               : Offsets{}.moved(ahead / 4, step_);
}

// Piece by piece, in the order of memory.
void Tiles::add_long_rows(const Block& rows, TileSums sums) const {
  Block piece = rows;
  piece.lines = 1;
  for (int line = 0; line < rows.lines; ++line) {
    for (int done = 0; done < rows.length; done += kLongestRun) {
      piece.start = rows.start.moved(line, rows.apart).moved(done, step_);
      piece.length = std::min(rows.length - done, kLongestRun);
      piece.is_first = rows.is_first && done == 0;
      add_block_(job_, piece, {sums.cells + line, sums.pitch});
    }
  }
}

// A row would fill few lanes, and folding them costs more than copying its elements.
void Tiles::add_short_rows(const Block& rows, TileSums sums, double* spare) const {
  const auto turned = [&](Role role) -> const void* {
    const auto* from = static_cast<const char*>(lines_.data_of(role));
    if (from == nullptr) return nullptr;
    const int size = size_of(lines_.type_of(role));
    double* to = spare + (static_cast<int>(role) * rows.length * kTurnedPitch);
    Transposition{size,        rows.lines, offset_of(role, rows.apart), rows.length, offset_of(role, step_),
                  kTurnedPitch}
        .copy(from + (offset_of(role, rows.start) * size), to);
    return to;
  };
  const void* x = turned(Role::input);
  // From the copy to the next rows, so that they arrive while these are added.
  const int size = size_of(lines_.type);
  const Offsets ahead{
      ((reinterpret_cast<std::intptr_t>(lines_.data) - reinterpret_cast<std::intptr_t>(x)) / size) +
      rows.start.moved(rows.lines, rows.apart).input};
  constexpr Offsets kNext = {1, 1, 1};
  add_block_(job_,
             {.x = x,
              .y = turned(Role::second),
              .mask = static_cast<const uint8_t*>(turned(Role::mask)),
              .start = {},
              .apart = kNext,
              .run_stride = Offsets{}.moved(kTurnedPitch, kNext),
              .step = kNext,
              .ahead = ahead,
              .beyond = ahead,
              .lines = rows.lines,
              .runs = rows.length,
              .length = 1,
              .band = rows.length,
              .is_first = rows.is_first},
             sums);
}

// Each `stacked_` runs are taken as one.
void Tiles::add_stacked(const Block& columns, TileSums sums, double* spare) const {
  Block wide = columns;
  wide.lines *= stacked_;
  wide.runs /= stacked_;
  wide.run_stride = Offsets{}.moved(stacked_, columns.run_stride);
  wide.is_first = true;
  const TileSums layers{spare, pitch_of(wide.lines)};
  add_block_(job_, wide, layers);
  merge(layers, columns.lines, stacked_, columns.is_first, sums);
}

// `line`, or a part of it, and its neighbours.
void Tiles::add_strip(const Line& line, int lines, bool is_first, TileSums sums, double* spare) const {
  const int64_t length = are_rows_ ? lines_.reduced.loops[0].length : 1;
  Block block{lines_.data,
              lines_.second,
              lines_.mask,
              line.start,
              lines_.kept.loops[0].stride,
              runs_.stride,
              step_,
              ahead_,
              ahead_,
              lines,
              1,
              1,
              band_,
              is_first};
  for (int64_t step = line.first; step < line.end; block.is_first = false) {
    const int64_t left = line.end - step;
    block.start = lines_.reduced.at(step, line.start);
    block.length = static_cast<int>(std::min(length - (step % length), left));
    const int64_t runs =
        block.length < length ? 1 : std::min(left / length, runs_.length - (step / length % runs_.length));
    const int together = runs >= stacked_ ? stacked_ : 1;
    block.runs = static_cast<int>(std::min<int64_t>(runs / together, most_runs_)) * together;
    step += int64_t{block.runs} * block.length;
    if (!are_rows_ && step == lines_.length && lines_.kept.loops[0].length > tile_lines_) {
      // What follows is the top of the next tile.
      const Offsets last_band = block.start.moved((block.runs - 1) / band_ * band_, runs_.stride);
      block.beyond = line.start.moved(lines, step_).moved(-1, last_band);
    }
    if (are_short_rows_) {
      add_short_rows(block, sums, spare);
    } else if (together > 1) {
      add_stacked(block, sums, spare);
    } else {
      block.length > kLongestRun ? add_long_rows(block, sums) : add_block_(job_, block, sums);
    }
  }
}

void Tiles::add_piece(int64_t first, int count, int64_t piece, bool is_first, TileSums sums) const {
  const int64_t width = lines_.kept.loops[0].length;
  for (int k = 0; k < count;) {
    const auto lines = static_cast<int>(std::min<int64_t>(count - k, width - ((first + k) % width)));
    add_strip(lines_.line(first + k).piece(piece, piece_steps_), lines, is_first,
              {sums.cells + k, sums.pitch}, sums.field(fields()));
    k += lines;
  }
}

// `from` has `layers` sums for each of `count` lines, one layer after another.
void Tiles::merge(TileSums from, int count, int layers, bool is_first, TileSums to) const {
  for (int line = 0; line < count; ++line) {
    for (int k = 0; k < 3 * terms_; k += 3) {
      const auto at = [&](TileSums sums, int place) {
        return Estimate{sums.field(k)[place], sums.field(k + 1)[place], sums.field(k + 2)[place]};
      };
      Estimate sum = is_first ? Estimate{} : at(to, line);
      for (int layer = 0; layer < layers; ++layer) sum.merge(at(from, (layer * count) + line));
      to.field(k)[line] = sum.high;
      to.field(k + 1)[line] = sum.low;
      to.field(k + 2)[line] = sum.lost;
    }
    if (!has_gaps(job_)) continue;
    double& counted = to.field(3 * terms_)[line];
    if (is_first) counted = 0;
    for (int layer = 0; layer < layers; ++layer) counted += from.field(3 * terms_)[(layer * count) + line];
  }
}

void Tiles::finish(int64_t first, int count, TileSums sums, int threads, Redo redo) const {
  for (int field = 0; field < fields(); ++field) std::fill_n(sums.field(field) + count, 8, 0);
  int doubtful[TileSums::kMostLines];
  const int doubts = dispatch([&]<Isa kIsa>() { return put_tile<kIsa>(job_, first, count, sums, doubtful); });
  // Columns in one cache line cost no more to redo than one of them.
  const int gap = are_rows_ ? 1 : 16;
  const int64_t width = lines_.kept.loops[0].length;
  for (int k = 0; k < doubts;) {
    const int from = doubtful[k];
    const int64_t end = from + std::min<int64_t>(kMostRedone, width - ((first + from) % width));
    for (++k; k < doubts && doubtful[k] < end && doubtful[k] - doubtful[k - 1] <= gap;) ++k;
    note(job_.outputs.paths, Path::reread);
    redo(job_, first + from, doubtful[k - 1] + 1 - from, threads);
  }
}

void Tiles::reduce(int64_t first_tile, int64_t end_tile, int threads, Redo redo) const {
  note(job_.outputs.paths, are_rows_ ? Path::rows : Path::columns);
  const int64_t pieces = divide_up(lines_.length, piece_steps_);
  const auto workers = static_cast<int>(std::min<int64_t>(pieces, threads));
  const int pitch = pitch_of(static_cast<int>(std::min<int64_t>(tile_lines_, lines_.count)));
  const int64_t cells = (fields() * pitch) + spare_cells_;
  const auto memory = std::make_unique_for_overwrite<CacheLine[]>(workers * cells / 8);
  const auto sums_of = [&](int worker) {
    return TileSums{reinterpret_cast<double*>(memory.get()) + (worker * cells), pitch};
  };
  for (int64_t tile = first_tile; tile < end_tile; ++tile) {
    const int64_t first = tile * tile_lines_;
    const auto count = static_cast<int>(std::min<int64_t>(tile_lines_, lines_.count - first));
    if (pieces == 1) {
      add_piece(first, count, 0, true, sums_of(0));
    } else {
      std::fill_n(sums_of(0).cells, workers * cells, 0);
      parallel_for(pieces, threads, [&](int worker, int64_t piece) {
        add_piece(first, count, piece, false, sums_of(worker));
      });
      for (int worker = 1; worker < workers; ++worker) merge(sums_of(worker), count, 1, false, sums_of(0));
    }
    finish(first, count, sums_of(0), threads, redo);
  }
}

}  // namespace onefold::cpu
