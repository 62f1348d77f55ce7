#include "cpu/groups.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "base/host_memory.hpp"
#include "cpu/gather.hpp"
#include "cpu/threads.hpp"
#include "fold/group_table.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

// Threads have a table each, as long as together they stay below this.
constexpr int64_t kTablesBytes = int64_t{256} << 20;
constexpr int kBatch = 256;

struct PlainUpdate {
  static void add(int64_t& word, int64_t part) { word += part; }
  static void raise(int64_t& word, uint64_t value) { word = std::max<uint64_t>(word, value); }
};

ExponentRange exponents_of(const Lines& lines, int threads) {
  std::vector<ExponentRange> ranges(threads);
  scan_line(lines, lines.line(0), threads, [&](int worker, Gatherer& /*gatherer*/, const Run& run) {
    visit(lines.type, [&]<class T>() {
      if constexpr (Floating<T>) {
        // In the element's own width, so that it vectorises. Less one, 0 is out of the way.
        using Bits = BitsOf<T>;
        Bits largest = 0;
        auto smallest = static_cast<Bits>(-1);
        for (const T& value : std::span(static_cast<const T*>(run.elements.data), run.elements.count)) {
          const Bits size = is_finite(value) ? bit_cast<Bits>(value) & (FloatLayout<T>::kSign - 1) : 0;
          largest = std::max(largest, size);
          smallest = std::min<Bits>(smallest, size - 1);
        }
        ranges[worker].include(lines.type, largest);
        ranges[worker].include(lines.type, static_cast<Bits>(smallest + 1));
      }
    });
  });
  for (const ExponentRange& range : ranges) ranges[0].merge(range);
  return ranges[0];
}

class GroupPass {
 public:
  GroupPass(const Lines& lines, const Grouping& grouping, const GroupLayout& layout, Fault& fault)
      : lines_(lines), grouping_(grouping), layout_(layout), fault_(fault) {}

  // Calls `use(state, bits, index)` for each element of the run that has a group.
  template <class Use>
  void for_each(DType type, const Run& run, const void* keys, int64_t* table, Use use) const {
    for (int64_t first = 0; first < run.elements.count; first += kBatch) {
      const auto count = static_cast<int>(std::min<int64_t>(kBatch, run.elements.count - first));
      int64_t* states[kBatch];
      find_states(keys, first, count, run.first, table, states);
      for (int k = 0; k < count; ++k) {
        if (states[k] != nullptr)
          use(states[k], load_bits(type, run.elements.data, first + k), run.first + first + k);
      }
    }
  }

  template <class T>
  __attribute__((flatten)) void add(const Run& run, const void* keys, int64_t* table) const {
    const DType type = type_of<T>(lines_.type);
    for_each(type, run, keys, table,
             [type, layout = layout_](int64_t* state, uint64_t bits, int64_t /*index*/) {
               layout.add(state, type, bits, PlainUpdate{});
             });
  }

 private:
  __attribute__((noinline)) void find_states(const void* keys, int64_t first, int count, int64_t position,
                                             int64_t* table, int64_t** states) const {
    const int words = layout_.words();
    const auto find = [&](DType type) __attribute__((always_inline)) {
      for (int k = 0; k < count; ++k) {
        const int64_t group = grouping_.group_of(type, load_bits(type, keys, first + k));
        states[k] = grouping_.holds(group) ? table + (group * words) : nullptr;
        __builtin_prefetch(states[k], 1);
        if (states[k] == nullptr && grouping_.binning.bins == 0) fault_.report(position + first + k);
      }
    };
    if (lines_.companion_type == DType::int32) return find(DType::int32);
    if (lines_.companion_type == DType::int64) return find(DType::int64);
    find(lines_.companion_type);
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
                const void* keys = gatherer.companion_of(line, run);
                if (lines.type == DType::float32) return pass.add<float>(run, keys, tables[worker].data());
                if (lines.type == DType::float64) return pass.add<double>(run, keys, tables[worker].data());
                pass.add<void>(run, keys, tables[worker].data());
              });
    if (outputs.faults->key.found()) return;
    for_each_group([&](int64_t group, int64_t* state) {
      for (int worker = 1; worker < workers; ++worker) {
        for (int k = 0; k < words; ++k) {
          const int64_t word = std::exchange(tables[worker][(group * words) + k], 0);
          k < layout.added_words() ? PlainUpdate::add(state[k], word) : PlainUpdate::raise(state[k], word);
        }
      }
      layout.carry(state);
    });
  }
  if (layout.has_places()) {
    scan_line(lines, line, threads, [&](int /*worker*/, Gatherer& gatherer, const Run& run) {
      pass.for_each(lines.type, run, gatherer.companion_of(line, run), tables[0].data(),
                    [&](int64_t* state, uint64_t bits, int64_t index) {
                      layout.locate(state, lines.type, bits, index);
                    });
    });
  }
  for_each_group([&](int64_t group, const int64_t* state) {
    if (layout.put(state, outputs, group)) return;
    Totals totals = Totals::none();
    layout.put_exactly(state, outputs, group, totals);
  });
}

}  // namespace onefold::cpu
