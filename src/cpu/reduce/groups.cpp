#include "cpu/reduce/groups.hpp"

#include <algorithm>
#include <utility>

#include "base/host_memory.hpp"
#include "cpu/reduce/gather.hpp"
#include "cpu/threads.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

// Threads have a table each, as long as together they stay below this.
constexpr int64_t kTablesBytes = int64_t{256} << 20;

struct UnsharedUpdate {
  static void add(int64_t& word, int64_t part) { word += part; }
  static void raise(int64_t& word, uint64_t value) { word = std::max<uint64_t>(word, value); }
};

ExponentRange exponents_of(const Lines& lines, int threads) {
  std::vector<ExponentRange> ranges(threads);
  scan_line(lines, lines.line(0), threads, [&](int worker, Gatherer& /*gatherer*/, const Run& run) {
    dispatch([&]<Isa kIsa>() { include_exponents<kIsa>(run.elements, ranges[worker]); });
  });
  for (const ExponentRange& range : ranges) ranges[0].merge(range);
  return ranges[0];
}

class GroupPass {
 public:
  GroupPass(const Lines& lines, const Grouping& grouping, const GroupLayout& layout, Fault& fault)
      : lines_(lines), grouping_(grouping), layout_(layout), fault_(fault) {}

  void add(const Run& run, const void* keys, int64_t* table) const {
    for_each_batch(
        run, keys, [&](const Elements& batch, const int64_t* starts, bool all_found, int64_t /*position*/) {
          if (all_found &&
              dispatch([&]<Isa kIsa>() { return add_if_finite<kIsa>(layout_, batch, starts, table); }))
            return;
          if (batch.type == DType::float32) return add_each<float>(batch, starts, table);
          if (batch.type == DType::float64) return add_each<double>(batch, starts, table);
          add_each<void>(batch, starts, table);
        });
  }

  void locate(const Run& run, const void* keys, int64_t* table) const {
    for_each_batch(run, keys,
                   [&](const Elements& batch, const int64_t* starts, bool /*all_found*/, int64_t position) {
                     for (int k = 0; k < batch.count; ++k) {
                       if (starts[k] >= 0)
                         layout_.locate(table + starts[k], batch.type, load_bits(batch.type, batch.data, k),
                                        position + k);
                     }
                   });
  }

 private:
  template <class Use>
  void for_each_batch(const Run& run, const void* keys, Use use) const {
    for (int64_t first = 0; first < run.elements.count; first += kGroupBatch) {
      const auto part_of = [&](const void* data, DType type) {
        return Elements{static_cast<const char*>(data) + (first * size_of(type)),
                        std::min<int64_t>(kGroupBatch, run.elements.count - first), type};
      };
      const Elements labels = part_of(keys, lines_.companion_type);
      int64_t starts[kGroupBatch];
      const bool all_found =
          dispatch([&]<Isa kIsa>() { return find_states<kIsa>(grouping_, layout_.words(), labels, starts); });
      if (!all_found && grouping_.binning.bins == 0)
        return fault_.report(run.first + first + (std::find(starts, starts + labels.count, -1) - starts));
      use(part_of(run.elements.data, lines_.type), starts, all_found, run.first + first);
    }
  }

  template <class T>
  void add_each(const Elements batch, const int64_t* starts, int64_t* table) const {
    const DType type = type_of<T>(batch.type);
    const GroupLayout layout = layout_;
    for (int k = 0; k < batch.count; ++k) __builtin_prefetch(table + std::max<int64_t>(starts[k], 0), 1);
    for (int k = 0; k < batch.count; ++k) {
      if (starts[k] >= 0)
        layout.add(table + starts[k], type, load_bits(type, batch.data, k), UnsharedUpdate{});
    }
  }

  const Lines& lines_;
  const Grouping& grouping_;
  const GroupLayout& layout_;
  Fault& fault_;
};

}  // namespace

void reduce_groups(const Lines& lines, const Grouping& grouping, const Outputs& outputs, int threads) {
  const Pass kind = pass_for(outputs.query);
  const bool has_digits = is_float(lines.type) && (kind == Pass::sum || kind == Pass::everything);
  const GroupLayout layout(lines.type, outputs.query,
                           has_digits ? exponents_of(lines, threads) : ExponentRange{});
  const GroupPass pass(lines, grouping, layout, outputs.faults->key);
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

  for (int64_t slab = 0; slab * GroupLayout::kCapacity < line.length(); ++slab) {
    scan_line(lines, line.piece(slab, GroupLayout::kCapacity), workers,
              [&](int worker, Gatherer& gatherer, const Run& run) {
                pass.add(run, gatherer.companion_of(line, run), tables[worker].data());
              });
    if (outputs.faults->key.found()) return;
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
  if (layout.has_places()) {
    scan_line(lines, line, threads, [&](int /*worker*/, Gatherer& gatherer, const Run& run) {
      pass.locate(run, gatherer.companion_of(line, run), tables[0].data());
    });
  }
  for_each_group([&](int64_t group, const int64_t* state) {
    if (layout.put(state, outputs, group)) return;
    Totals totals = Totals::none();
    layout.put_exactly(state, outputs, group, totals);
  });
}

}  // namespace onefold::cpu
