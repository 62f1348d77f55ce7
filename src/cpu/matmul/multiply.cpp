// The steps of a Panel, as tasks for the threads.
#include "cpu/matmul/multiply.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "base/host_memory.hpp"
#include "base/stop_pacer.hpp"
#include "base/threads.hpp"
#include "matmul/exact_entry.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

Interval part_of(int64_t count, int64_t size, int64_t number) {
  return {number * size, lesser((number + 1) * size, count)};
}

// The size of equal parts of at most about `most`, a multiple of `unit`.
int64_t even_size(int64_t count, int64_t most, int64_t unit) {
  count = greater<int64_t>(count, 1);
  return divide_up(divide_up(count, divide_up(count, most)), unit) * unit;
}

// The states of groups whose depth is cut into pieces. Tasks start in order, so few groups are open at once.
template <class State>
class PieceMerger {
 public:
  explicit PieceMerger(int64_t pieces) : pieces_(pieces) {}

  // True for a group's last piece, and `states` are then the whole group's.
  bool merge(int64_t group, std::vector<State>& states) {
    if (pieces_ == 1) return true;
    const std::scoped_lock lock(mutex_);
    Open& open = open_[group];
    for (size_t k = 0; k < open.states.size(); ++k) states[k].merge(open.states[k]);
    open.states.swap(states);
    if (++open.arrived < pieces_) return false;
    open.states.swap(states);
    open_.erase(group);
    return true;
  }

 private:
  struct Open {
    std::vector<State> states;
    int64_t arrived = 0;
  };

  int64_t pieces_;
  std::mutex mutex_;
  std::map<int64_t, Open> open_;
};

class PanelRun {
 public:
  PanelRun(const ProductJob& job, int threads) : panel_{job} {
    constexpr double kStepsForThread = 1 << 18;
    const double steps = static_cast<double>(job.entries() + (16 * job.batches * job.lines_in_batch())) *
                         static_cast<double>(job.depth + 16);
    threads_ = static_cast<int>(std::clamp<double>(steps / kStepsForThread, 1, threads));
  }

  void run() {
    if (prefers_direct_look()) return run_directly();
    const bool tiled = prefers_tiles();
    std::vector<uint32_t> flags(panel_.words(), tiled ? 0 : UINT32_MAX);
    const int64_t lines = panel_.batches * panel_.lines_in_batch();
    std::vector<LineBounds> bounds(tiled || panel_.is_centred() ? lines : 0);
    std::vector<double> centres(panel_.is_centred() ? lines : 0);
    std::vector<Spread<double>> spreads(centres.size());
    panel_.flags = flags.data();
    panel_.bounds = bounds.data();
    panel_.centres = centres.data();
    panel_.spreads = spreads.data();

    if (!bounds.empty()) {
      for (const bool of_columns : {false, true}) {
        if (of_columns && !panel_.has_own_columns()) break;
        panel_.is_centred() ? survey<CentredSurvey<double>>(of_columns)
                            : survey<LineSurvey<double>>(of_columns);
      }
      if (panel_.out.faults->weight.found()) return;
    }
    if (tiled) look(panel_.first_look(), false);
    if (tiled && panel_.first_look() == Look::plain) look(Look::split, true);
    recheck();
  }

 private:
  // These two go by rough counts of cycles.
  bool prefers_direct_look() const {
    if (!has_one_float_type(panel_) || panel_.depth > kMostDirectDepth) return false;
    const auto rows = static_cast<double>(panel_.rows.count);
    const auto columns = static_cast<double>(panel_.columns.count);
    const auto depth = static_cast<double>(panel_.depth);
    const double slices = panel_.first_look() == Look::split ? 4 : 1;
    return rows * columns * depth * slices / 12 < ((rows + columns) * (depth + 100)) + 2000;
  }

  bool prefers_tiles() const {
    const auto rows = static_cast<double>(panel_.rows.count);
    const auto columns = static_cast<double>(panel_.columns.count);
    const auto depth = static_cast<double>(panel_.depth);
    const double slices = panel_.first_look() == Look::split ? 4 : 1;
    const double in_tiles = ((rows + 4) * (columns + 12) * slices / 16) + (2 * (rows + columns));
    const bool are_along = panel_.rows.lies_along_lines && panel_.columns.lies_along_lines;
    const double entries = rows * columns * (panel_.is_triangle ? 0.5 : 1);
    return depth > 0 && (in_tiles * depth) + 2000 < entries * (((are_along ? 1.5 : 3) * depth) + 60);
  }

  void run_directly() {
    constexpr int64_t kTaskProducts = 1 << 19;
    if (panel_.column_stride != 1) {
      std::swap(panel_.rows, panel_.columns);
      std::swap(panel_.row_stride, panel_.column_stride);
      for (LoopNest::Loop& loop : panel_.nest.loops) std::swap(loop.stride.input, loop.stride.second);
    }
    std::vector<uint32_t> flags(panel_.words());
    panel_.flags = flags.data();
    const int64_t most = kTaskProducts / (panel_.depth + 4);  // entries
    const int64_t width = even_size(panel_.columns.count, 1024, Panel::kStrip);
    const int64_t height = most / width;
    const int64_t batches = greater<int64_t>(most / (panel_.rows.count * width), 1);
    const int64_t down = divide_up(panel_.rows.count, height);
    const int64_t across = divide_up(panel_.columns.count, width);
    note(panel_.out.paths, Path::plain_look);
    parallel_for(
        divide_up(panel_.batches, batches) * down * across, threads_, [&](int /*worker*/, int64_t task) {
          const Interval some = part_of(panel_.batches, batches, task / (down * across));
          const EntryBlock block{some.first, part_of(panel_.rows.count, height, task / across % down),
                                 part_of(panel_.columns.count, width, task % across)};
          dispatch([&]<Isa kIsa>() { look_directly<kIsa>(panel_, block, some.size()); });
        });
    recheck();
  }

  // A piece is short enough to poll between them, and the pieces of `groups` keep every thread busy.
  int64_t piece_for(int64_t groups, int64_t most) const {
    const int64_t shared =
        groups >= threads_ ? most : panel_.depth / divide_up<int64_t>(2 * threads_, groups);
    return even_size(panel_.depth, lesser(greater<int64_t>(shared, 1024), most), EntryBlock::kChain);
  }

  int64_t pieces_of(int64_t piece) const { return greater<int64_t>(divide_up(panel_.depth, piece), 1); }

  template <class Survey>
  void survey(bool of_columns) {
    const Side& side = panel_.side(of_columns);
    const int64_t size = side.lies_along_lines ? 64 : LineGroup::kMost;
    const int64_t in_batch = divide_up(side.count, size);
    const int64_t piece = piece_for(panel_.batches * in_batch, 1 << 15);
    const int64_t pieces = pieces_of(piece);
    for (int64_t line = 0; panel_.is_centred() && line < side.count; ++line) {
      panel_.centres[panel_.line_number(of_columns, 0, line)] =
          centre_of(side, panel_.line_offset(of_columns, 0, line), panel_.depth);
    }
    PieceMerger<Survey> merger(pieces);
    std::vector<std::vector<Survey>> of_worker(threads_);
    parallel_for(panel_.batches * in_batch * pieces, threads_, [&](int worker, int64_t task) {
      const int64_t number = task / pieces;
      const LineGroup group{of_columns, number / in_batch, part_of(side.count, size, number % in_batch)};
      std::vector<Survey>& surveys = of_worker[worker];
      surveys.resize(group.lines.size());
      dispatch([&]<Isa kIsa>() {
        survey_lines<kIsa>(panel_, group, part_of(panel_.depth, piece, task % pieces), surveys.data());
      });
      if (!merger.merge(number, surveys)) return;
      const int64_t first = panel_.line_number(of_columns, group.batch, group.lines.first);
      for (int k = 0; k < group.lines.size(); ++k) panel_.put_survey(first + k, surveys[k]);
    });
  }

  // Whether a second look is quicker than rechecks.
  bool is_crowded(const EntryBlock& block) const {
    int64_t doubts = 0;
    for (int64_t column = block.columns.first; column < block.columns.end; column += Panel::kStrip) {
      const uint32_t* words = panel_.flags + panel_.word_of({block.batch, block.rows.first, column});
      for (int row = 0; row < block.rows.size(); ++row)
        doubts += words[row] == 0 ? 0 : std::popcount(words[row]);
    }
    return doubts * 8 > int64_t{block.rows.size() + 4} * (block.columns.size() + 12);
  }

  void look(Look kind, bool is_second) {
    // Large blocks pack each line less often, but a chain of a block's columns must stay in the L2 cache.
    int64_t most_rows = kind == Look::plain && !panel_.is_triangle ? 1024 : 288;
    int64_t most_columns = kind == Look::plain && !panel_.is_triangle ? 576 : 288;
    const auto count_blocks = [&] {
      return panel_.batches * divide_up(panel_.rows.count, most_rows) *
             divide_up(panel_.columns.count, most_columns);
    };
    const int64_t wanted = threads_ == 1 ? 1 : divide_up<int64_t>(4 * threads_, pieces_of(1 << 13));
    while (count_blocks() < wanted && most_rows > 2 * EntryBlock::kUnit)
      (most_rows >= most_columns ? most_rows : most_columns) /= 2;
    const int64_t height = even_size(panel_.rows.count, most_rows, 8);
    const int64_t width = even_size(panel_.columns.count, most_columns, EntryBlock::kUnit);
    const int64_t down = divide_up(panel_.rows.count, height);
    const int64_t across = divide_up(panel_.columns.count, width);
    std::vector<EntryBlock> blocks;
    for (int64_t n = 0; n < panel_.batches * down * across; ++n) {
      const EntryBlock block{n / (down * across), part_of(panel_.rows.count, height, n / across % down),
                             part_of(panel_.columns.count, width, n % across)};
      if (is_second ? is_crowded(block) : panel_.has({block.batch, block.rows.first, block.columns.end - 1}))
        blocks.push_back(block);
    }
    if (blocks.empty()) return;
    note(panel_.out.paths, kind == Look::split ? Path::split_look : Path::plain_look);

    const int64_t piece = piece_for(std::ssize(blocks), 1 << 14);
    const int64_t pieces = pieces_of(piece);
    const BlockLook job{panel_, Chains::of(kind, EntryBlock::kChain, lesser(piece, panel_.depth), false),
                        is_second};
    PieceMerger<Partial> merger(pieces);
    std::vector<std::shared_ptr<void>> rooms(threads_);
    parallel_for(std::ssize(blocks) * pieces, threads_, [&](int worker, int64_t task) {
      const EntryBlock& block = blocks[task / pieces];
      if (rooms[worker] == nullptr)
        rooms[worker] = allocate_on_host(8.0 * EntryBlock::room(height, width), "a thread's tiles");
      std::vector<Partial> partials(pieces > 1 ? block.rows.size() * block.columns.size() : 0);
      dispatch([&]<Isa kIsa>() {
        look_at_block<kIsa>(job, block, part_of(panel_.depth, piece, task % pieces),
                            static_cast<double*>(rooms[worker].get()),
                            pieces > 1 ? partials.data() : nullptr);
      });
      if (!merger.merge(task / pieces, partials)) return;
      for (int k = 0; k < std::ssize(partials); ++k) {
        job.settle({block.batch, block.rows.first + (k / block.columns.size()),
                    block.columns.first + (k % block.columns.size())},
                   partials[k]);
      }
    });
  }

  // Flagged entries that follow each other, from the word `first` on. Flags no longer change by now.
  struct Doubts {
    int64_t first;
    int count;
  };

  std::vector<Entry> entries_of(const Doubts& doubts) const {
    std::vector<Entry> entries;
    entries.reserve(doubts.count);
    for (int64_t word = doubts.first; std::ssize(entries) < doubts.count; ++word) {
      uint32_t bits = panel_.doubts_in(word);
      const Entry first = bits != 0 ? panel_.entry_at(word, 0) : Entry{};
      for (; bits != 0; bits &= bits - 1)
        entries.push_back({first.batch, first.row, first.column + std::countr_zero(bits)});
    }
    return entries;
  }

  void recheck() {
    constexpr size_t kMostGroups = 4096;
    std::vector<Doubts> groups;
    for (int64_t word = 0, words = panel_.words(); word < words; ++word) {
      const uint32_t bits = panel_.doubts_in(word);
      if (bits == 0) continue;
      if (groups.empty() || groups.back().count + std::popcount(bits) > kMostRechecked) {
        if (groups.size() == kMostGroups) recheck(std::exchange(groups, {}));
        groups.push_back({word, 0});
      }
      groups.back().count += std::popcount(bits);
    }
    if (!groups.empty()) recheck(groups);
  }

  void recheck(const std::vector<Doubts>& groups) {
    note(panel_.out.paths, Path::recheck);
    const int64_t piece = piece_for(std::ssize(groups), 1 << 15);
    const int64_t pieces = pieces_of(piece);
    PieceMerger<ProductSum<double>> merger(pieces);
    parallel_for(std::ssize(groups) * pieces, threads_, [&](int /*worker*/, int64_t task) {
      std::vector<Entry> entries = entries_of(groups[task / pieces]);
      const auto count = static_cast<int>(entries.size());
      std::vector<ProductSum<double>> sums(count);
      dispatch([&]<Isa kIsa>() {
        sum_entries<kIsa>(panel_, entries.data(), count, part_of(panel_.depth, piece, task % pieces),
                          sums.data());
      });
      if (!merger.merge(task / pieces, sums)) return;
      entries.resize(dispatch(
          [&]<Isa kIsa>() { return settle_entries<kIsa>(panel_, entries.data(), count, sums.data()); }));
      if (!entries.empty()) redo_exactly(entries);
    });
  }

  void redo_exactly(const std::vector<Entry>& entries) const {
    note(panel_.out.paths, Path::exact);
    const ExactEntry layout(panel_);
    std::vector<int64_t> state(layout.words_with_room());
    StopPacer pacer;
    for (const Entry& entry : entries) {
      std::fill_n(state.begin(), layout.words(), 0);
      const Offsets place = panel_.place(entry);
      for (int64_t k = 0; k < panel_.depth; ++k) {
        if (k % ExactEntry::kCapacity == ExactEntry::kCapacity - 1) layout.carry(state.data());
        layout.add_step(state.data(), panel_, place, k, UnsharedAdd{});
        pacer.after(4);
      }
      layout.put(state.data(), panel_, entry);
    }
  }

  Panel panel_;
  int threads_;
};

}  // namespace

void multiply(const ProductJob& job, int threads) {
  if (!multiply_with_vector(job, threads)) PanelRun(job, threads).run();
}

}  // namespace onefold::cpu
