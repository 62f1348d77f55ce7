#include "cpu/reduce/groups.hpp"

#include <algorithm>
#include <utility>

#include "base/host_memory.hpp"
#include "base/threads.hpp"
#include "cpu/groups/groups.hpp"
#include "cpu/reduce/gather.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

// Threads have a table each, as long as together they stay below this.
constexpr int64_t kTablesBytes = int64_t{256} << 20;

MagnitudeRange range_of(const Lines& lines, Role role, int threads) {
  const Line line = lines.line(0);
  std::vector<MagnitudeRange> ranges(threads);
  scan_line(lines, line, threads, [&](int worker, Gatherer& gatherer, const Run& run) {
    const Elements elements{role == Role::input ? run.elements.data : gatherer.beside(role, line, run),
                            run.elements.count, lines.type_of(role)};
    dispatch([&]<Isa kIsa>() { include_magnitudes<kIsa>(elements, ranges[worker]); });
  });
  for (const MagnitudeRange& range : ranges) ranges[0].merge(range);
  return ranges[0];
}

// Up to kGroupBatch elements of a run, from its element `first` on.
struct Members {
  int64_t first;
  Elements values;
  const void* seconds;
  bool all_found;               // else some of the starts are -1
  int64_t starts[kGroupBatch];  // of each one's state in a table
};

// Calls `use(members)` for all of a run. A bad label is reported, and ends it.
void for_each_batch(const Lines& lines, const Grouping& grouping, int words, Fault& fault, Gatherer& gatherer,
                    const Run& run, const std::function<void(const Members&)>& use) {
  const Line line = lines.line(0);
  const void* keys = gatherer.beside(Role::key, line, run);
  const void* seconds = lines.second == nullptr ? nullptr : gatherer.beside(Role::second, line, run);
  Members batch;
  for (batch.first = 0; batch.first < run.elements.count; batch.first += kGroupBatch) {
    const auto part_of = [&](const void* data, DType type) {
      return Elements{static_cast<const char*>(data) + (batch.first * size_of(type)),
                      std::min<int64_t>(kGroupBatch, run.elements.count - batch.first), type};
    };
    const Elements labels = part_of(keys, lines.key_type);
    batch.values = part_of(run.elements.data, lines.type);
    batch.seconds = seconds == nullptr ? nullptr : part_of(seconds, lines.second_type).data;
    batch.all_found =
        dispatch([&]<Isa kIsa>() { return find_states<kIsa>(grouping, words, labels, batch.starts); });
    for (int k = 0; !batch.all_found && grouping.binning.bins == 0 && k < labels.count; ++k) {
      if (batch.starts[k] < 0 &&
          !is_no_group(labels.type, integer_of(labels.type, load_bits(labels.type, labels.data, k))))
        return fault.report(run.step(batch.first + k));
    }
    use(batch);
  }
}

template <class T, class Layout>
void add_each(const Layout layout, DType second_type, const Members& batch, int64_t* table) {
  const auto [data, count, given_type, on_device] = batch.values;
  const DType type = type_of<T>(given_type);
  for (int k = 0; k < count; ++k) __builtin_prefetch(table + std::max<int64_t>(batch.starts[k], 0), 1);
  for (int k = 0; k < count; ++k) {
    const uint64_t second = Layout::kOperands == 2 ? load_bits(second_type, batch.seconds, k) : 0;
    if (const int64_t start = batch.starts[k]; start >= 0)
      layout.add(table + start, type, load_bits(type, data, k), second, UnsharedUpdate{});
  }
}

template <class Layout>
void add_batch(const Layout& layout, DType second_type, const Members& batch, int64_t* table) {
  if constexpr (std::is_same_v<Layout, GroupLayout>) {
    if (batch.all_found &&
        dispatch([&]<Isa kIsa>() { return add_if_finite<kIsa>(layout, batch.values, batch.starts, table); }))
      return;
    if (batch.values.type == DType::float32) return add_each<float>(layout, second_type, batch, table);
    if (batch.values.type == DType::float64) return add_each<double>(layout, second_type, batch, table);
  }
  add_each<void>(layout, second_type, batch, table);
}

// The second pass, for the indices of the extremes.
void locate(const Lines& lines, const Grouping& grouping, const GroupLayout& layout, Fault& fault,
            int threads, int64_t* table) {
  scan_line(lines, lines.line(0), threads, [&](int /*worker*/, Gatherer& gatherer, const Run& run) {
    for_each_batch(lines, grouping, layout.words(), fault, gatherer, run, [&](const Members& batch) {
      for (int k = 0; k < batch.values.count; ++k) {
        if (batch.starts[k] >= 0)
          layout.locate(table + batch.starts[k], lines.type, load_bits(lines.type, batch.values.data, k),
                        run.step(batch.first + k));
      }
    });
  });
}

template <class Layout>
void reduce_with(const Layout& layout, const Lines& lines, const Grouping& grouping, const Outputs& outputs,
                 int threads, const FinishSums& finish) {
  Fault& fault = outputs.faults->key;
  const Line line = lines.line(0);
  const int words = layout.words();
  const int64_t table_words = grouping.count * words;
  const int64_t affordable = std::min(kTablesBytes / 8, line.length()) / (table_words + 1);
  const int workers = workers_for(line, static_cast<int>(std::clamp<int64_t>(affordable, 1, threads)));
  require_host_memory(8.0 * workers * grouping.count * words, "the states of the groups");
  std::vector<std::vector<int64_t>> tables(workers);
  for (auto& table : tables) table.resize(table_words);
  const auto for_each_group = [&](const std::function<void(int64_t, int64_t*)>& use) {
    constexpr int64_t kTaskGroups = 4096;
    parallel_for(divide_up(grouping.count, kTaskGroups), threads, [&](int /*worker*/, int64_t task) {
      const Line part = Line{{}, 0, grouping.count}.piece(task, kTaskGroups);
      for (int64_t group = part.first; group < part.end; ++group) use(group, &tables[0][group * words]);
    });
  };

  for (int64_t slab = 0; slab * Layout::kCapacity < line.length(); ++slab) {
    scan_line(lines, line.piece(slab, Layout::kCapacity), workers,
              [&](int worker, Gatherer& gatherer, const Run& run) {
                for_each_batch(lines, grouping, words, fault, gatherer, run, [&](const Members& batch) {
                  add_batch(layout, lines.second_type, batch, tables[worker].data());
                });
              });
    if (fault.found()) return;
    for_each_group([&](int64_t group, int64_t* state) {
      for (int worker = 1; worker < workers; ++worker) {
        for (int k = 0; k < words; ++k) {
          const int64_t word = std::exchange(tables[worker][(group * words) + k], 0);
          k < layout.added_words() ? UnsharedUpdate::add(state[k], word)
                                   : UnsharedUpdate::raise(state[k], word);
        }
      }
      layout.carry(state);
    });
  }
  if constexpr (std::is_same_v<Layout, GroupLayout>) {
    if (finish) return finish(layout.sums_in(tables[0].data(), grouping.count, words, 1));
    if (layout.has_places()) locate(lines, grouping, layout, fault, threads, tables[0].data());
  }
  for_each_group([&](int64_t group, const int64_t* state) {
    if (layout.put(state, outputs, group)) return;
    note(outputs.paths, Path::exact);
    typename Layout::Room room;
    std::fill_n(reinterpret_cast<char*>(&room), 8 * room.kZeroedWords, 0);
    layout.put_exactly(state, outputs, group, room);
  });
}

bool reduce_within(int64_t most_bytes, const Lines& lines, const Grouping& grouping, const Outputs& outputs,
                   int threads, const FinishSums& finish) {
  bool fits = false;
  visit_layout(
      lines, outputs.query, [&](Role role) { return range_of(lines, role, threads); },
      [&](const auto& layout) {
        fits = 8 * grouping.count * layout.words() <= most_bytes;
        if (fits) reduce_with(layout, lines, grouping, outputs, threads, finish);
      });
  return fits;
}

}  // namespace

void reduce_groups(const Lines& lines, const Grouping& grouping, const Outputs& outputs, int threads,
                   const FinishSums& finish) {
  reduce_within(INT64_MAX, lines, grouping, outputs, threads, finish);
}

bool reduce_in_states(const char* /*operation*/, const KeyedLines& keyed, const Outputs& outputs,
                      const Context& context) {
  return reduce_within(keyed.most_state_bytes(sizeof *keyed.order), keyed.lines, {keyed.groups, {}}, outputs,
                       thread_count(context.threads), {});
}

}  // namespace onefold::cpu
