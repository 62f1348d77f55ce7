// Sums by label in a SumTable. Each thread has its own, and a result is the sum of its cell in all of them.
#include <algorithm>
#include <numeric>

#include "base/host_memory.hpp"
#include "base/threads.hpp"
#include "cpu/groups/groups.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskElements = 1 << 17;
constexpr int64_t kTablesBytes = int64_t{256} << 20;

// How many elements ahead a cell is fetched, in a table of more than so many words.
constexpr int kAhead = 64;
constexpr int64_t kCachedWords = 1 << 15;

// False if the data is too wide for one.
bool choose_scale(const KeyedLines& keyed, SumTable& table) {
  std::vector<unsigned> counts(TableScale::kFields);
  const int64_t sampled = std::min<int64_t>(TableScale::kSampled, keyed.rows() * keyed.columns());
  for (int k = 0; k < sampled; ++k) {
    if (const int field = TableScale::sampled_field(keyed, k); field >= 0) ++counts[field];
  }
  unsigned best = 0;
  for (int top = 0; top < TableScale::kFields; ++top) {
    if (counts[top] != 0) best = std::max(best, TableScale::score(table.type, counts.data(), top));
  }
  table.scale = TableScale::of_score(table.type, best);
  return TableScale::holds_enough(best, std::reduce(counts.begin(), counts.end()));
}

class OwnTable {
 public:
  OwnTable(const SumTable& layout, int64_t cells)
      : table_(layout), leaves_the_cache_(cells * layout.pitch() > kCachedWords) {
    const int64_t words = cells * layout.pitch();
    memory_ = allocate_on_host((8.0 * static_cast<double>(words)) + (4.0 * static_cast<double>(cells)),
                               "the sums of the groups");
    table_.words = static_cast<int64_t*>(memory_.get());
    table_.marks = reinterpret_cast<uint32_t*>(table_.words + words);
    std::fill_n(table_.words, words, 0);
    std::fill_n(table_.marks, cells, 0);
  }

  const SumTable& table() const { return table_; }

  // A bad label is reported, and ends it.
  void add(const KeyedLines& keyed, const Line& rows, bool skip_nan, Fault& fault) {
    const int64_t step = CellBatch::kMost / keyed.columns();
    CellBatch batch;
    for (int64_t first = rows.first; first < rows.end; first += step) {
      const auto count = static_cast<int>(std::min(step, rows.end - first));
      const bool is_ordinary =
          dispatch([&]<Isa kIsa>() { return split_rows<kIsa>(keyed, table_.scale, first, count, batch); });
      if (!is_ordinary && !take_out_the_rest(keyed, first, skip_nan, fault, batch)) return;
      leaves_the_cache_ ? add_batch<true>(batch) : add_batch<false>(batch);
    }
  }

 private:
  // Spills the misfits, and drops the elements that do not count. False after a bad label.
  bool take_out_the_rest(const KeyedLines& keyed, int64_t first_row, bool skip_nan, Fault& fault,
                         CellBatch& batch) {
    const Lines& lines = keyed.lines;
    const auto columns = static_cast<int>(keyed.columns());
    int kept = 0;
    for (int k = 0; k < batch.count; ++k) {
      const int32_t cell = batch.cells[k];
      bool counts = cell >= 0;
      if (!counts) {
        bool is_bad = false;
        keyed.group_of(first_row + (k / columns), is_bad);
        if (is_bad) fault.report(first_row + (k / columns));
        if (is_bad) return false;
      } else if (batch.misfits[k] != 0) {
        const Offsets at = lines.reduced.at(first_row + (k / columns), keyed.column(k % columns));
        const uint64_t bits = load_bits(lines.type, lines.data, at.input);
        const Scaled value(lines.type, bits);
        counts = !(skip_nan && is_nan_bits(lines.type, bits));
        if (value.finite) spill(cell, table_.spilled(value));
        if (!value.finite && counts) table_.marks[cell] |= table_.mark_of(bits);
      }
      batch.cells[kept] = cell;
      for (int word = 0; word < table_.scale.words; ++word) batch.parts[word][kept] = batch.parts[word][k];
      kept += counts ? 1 : 0;
    }
    batch.count = kept;
    return true;
  }

  template <bool kFetches>
  void add_batch(const CellBatch& batch) {
    switch ((2 * table_.scale.words) + (table_.counts ? 1 : 0)) {
      case 1: add_parts<0, true, kFetches>(batch); break;
      case 2: add_parts<1, false, kFetches>(batch); break;
      case 3: add_parts<1, true, kFetches>(batch); break;
      case 4: add_parts<2, false, kFetches>(batch); break;
      default: add_parts<2, true, kFetches>(batch);
    }
  }

  template <int kWords, bool kCounts, bool kFetches>
  __attribute__((noinline)) void add_parts(const CellBatch& batch) {
    constexpr int64_t kPitch = kWords + (kCounts ? 1 : 0);
    int64_t* const words = table_.words;
    const int count = batch.count;
    for (int k = 0; kFetches && k < std::min(kAhead, count); ++k)
      __builtin_prefetch(words + (batch.cells[k] * kPitch), 1);
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) {
      if (kFetches && k + kAhead < count) __builtin_prefetch(words + (batch.cells[k + kAhead] * kPitch), 1);
      int64_t* own = words + (batch.cells[k] * kPitch);
      for (int word = 0; word < kWords; ++word) {
        int64_t sum = 0;
        const bool overflows = __builtin_add_overflow(own[word], batch.parts[word][k], &sum);
        own[word] = sum;
        if (overflows) [[unlikely]]
          spill_overflow(batch, k, word);
      }
      if constexpr (kCounts) ++own[kWords];
    }
  }

  __attribute__((noinline, cold)) void spill_overflow(const CellBatch& batch, int k, int word) {
    spill(batch.cells[k], table_.overflow(word, batch.parts[word][k]));
  }

  __attribute__((noinline)) void spill(int32_t cell, const DigitParts& parts) {
    uint32_t& mark = table_.marks[cell];
    if (mark >> SumTable::kMarkBits == 0) {
      if (spills_.capacity() < spills_.size() + table_.spill_digits())
        require_host_memory(16.0 * static_cast<double>(spills_.size()), "the sums of the groups");
      spills_.resize(spills_.size() + table_.spill_digits());
      table_.spills = spills_.data();
      mark |= static_cast<uint32_t>(spills_.size() / table_.spill_digits()) << SumTable::kMarkBits;
    }
    parts.add_to(table_.spill_of(mark), UnsharedAdd{});
  }

  SumTable table_;
  bool leaves_the_cache_;
  std::shared_ptr<void> memory_;
  std::vector<int64_t> spills_;
};

void put_cell(const KeyedLines& keyed, const SumOutput& output, const std::vector<SumTable>& tables,
              int64_t cell) {
  const auto columns = static_cast<uint32_t>(keyed.columns());
  const auto number = static_cast<uint32_t>(cell);
  const Offsets at = keyed.result(keyed.column(number % columns), number / columns);
  SumState sum;
  for (const SumTable& table : tables) table.add_cell_to(cell, sum);
  if (output.put(at, sum)) return;
  SumRoom room{};
  for (const SumTable& table : tables) table.add_cell_to(cell, room);
  output.put_exactly(at, room);
}

// Whether cell k is element k of the results, and of any target.
bool is_in_order(const KeyedLines& keyed, const SumOutput& output) {
  const auto is = [&](const Offsets& stride, int64_t apart) {
    return stride.result == apart && (!output.has_target || stride.second == apart);
  };
  return is(keyed.group_stride, keyed.columns()) &&
         (keyed.columns() == 1 || is(keyed.lines.kept.loops[0].stride, 1));
}

// Each word as a double, for a scale far from the ends of their range. A cell that has a mark, or a word that
// no double holds, has lost everything.
void read_cells(const std::vector<SumTable>& tables, const Line& cells, RowSums& sums) {
  const SumTable& layout = tables[0];
  const int pitch = layout.pitch();
  const auto count = static_cast<int>(cells.length());
  uint64_t doubts[RowSums::kMostColumns] = {};
  const auto read = [&](int word, double scale, double* to) {
    std::fill_n(to, count, 0);
    for (const SumTable& table : tables) {
      const int64_t* from = table.words + (cells.first * pitch) + word;
      for (int k = 0; k < count; ++k) {
        to[k] += static_cast<double>(from[k * pitch]) * scale;
        doubts[k] |= absolute(to[k]) < 0x1p52 * scale ? 0 : 1;
      }
    }
  };
  read(0, power_of_two<double>(layout.scale.exponent_of(0)), sums.high);
  std::fill_n(sums.low, count, 0);
  std::fill_n(sums.counts, count, 0);
  if (layout.scale.words == 2) read(1, power_of_two<double>(layout.scale.lowest), sums.low);
  if (layout.counts) read(layout.scale.words, 1, sums.counts);
  for (const SumTable& table : tables) {
    for (int k = 0; k < count; ++k) doubts[k] |= table.marks[cells.first + k];
  }
  for (int k = 0; k < count; ++k) sums.lost[k] = doubts[k] != 0 ? infinity<double>() : 0;
}

void put_cells(const KeyedLines& keyed, const SumOutput& output, const std::vector<SumTable>& tables,
               const Line& cells) {
  const bool puts_vectors = output.gives_floats() && is_in_order(keyed, output) && !tables.empty() &&
                            std::abs(tables[0].scale.lowest) < 800;
  RowSums sums;
  if (puts_vectors) read_cells(tables, cells, sums);
  const ColumnRun results{{0, cells.first, 0, cells.first}, static_cast<int>(cells.length())};
  for (int k = 0; k < results.count; ++k) {
    if (puts_vectors) k = dispatch([&]<Isa kIsa>() { return put_rows<kIsa>(output, results, k, 0, sums); });
    if (k < results.count) put_cell(keyed, output, tables, cells.first + k);
  }
}

}  // namespace

bool sum_in_table(const KeyedLines& keyed, const SumOutput& output, const Context& context) {
  const Query& query = output.outputs.query;
  SumTable layout = SumTable::for_query(keyed.lines.type, query);
  if (layout.needs_sample() && !choose_scale(keyed, layout)) return false;
  const int threads = thread_count(context.threads);
  const int64_t cells = keyed.results();
  const int64_t task_rows = kTaskElements / keyed.columns();
  const int64_t tasks = divide_up(keyed.rows(), task_rows);
  // A table repays its clearing and its reading once a thread has a few elements for each cell.
  const int64_t affordable =
      std::min(kTablesBytes / (4 + (8 * layout.pitch())), keyed.rows() * keyed.columns() / 4) / (cells + 1);
  const auto workers = static_cast<int>(std::clamp<int64_t>(std::min(affordable, tasks), 1, threads));
  std::vector<std::unique_ptr<OwnTable>> owned(workers);
  Fault& fault = output.outputs.faults->key;
  parallel_for(tasks, workers, [&](int worker, int64_t task) {
    if (owned[worker] == nullptr) owned[worker] = std::make_unique<OwnTable>(layout, cells);
    owned[worker]->add(keyed, Line{{}, 0, keyed.rows()}.piece(task, task_rows), query.skip_nan, fault);
  });
  if (fault.found()) return true;
  std::vector<SumTable> tables;
  for (const auto& each : owned) {
    if (each != nullptr) tables.push_back(each->table());
  }
  constexpr int kRun = RowSums::kMostColumns;
  constexpr int kTaskRuns = 16;
  parallel_for(divide_up<int64_t>(cells, kRun * kTaskRuns), threads, [&](int /*worker*/, int64_t task) {
    const Line part = Line{{}, 0, cells}.piece(task, kRun * kTaskRuns);
    for (int run = 0; run * kRun < part.length(); ++run)
      put_cells(keyed, output, tables, part.piece(run, kRun));
  });
  return true;
}

}  // namespace onefold::cpu
