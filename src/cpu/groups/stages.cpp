// Any reduction or quantile of sorted rows, a Stage at a time. A stage fits the cache, unless one group of
// one column is larger.
#include <algorithm>

#include "base/host_memory.hpp"
#include "base/stop.hpp"
#include "base/threads.hpp"
#include "cpu/groups/groups.hpp"
#include "cpu/reduce/lines.hpp"
#include "cpu/select/select.hpp"
#include "groups/stage.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kStageElements = 1 << 16;
constexpr int64_t kLeastColumns = 16;  // a cache line of float32
constexpr int64_t kMostColumns = 256;
constexpr int64_t kMostElements = 1 << 22;  // of a stage with several columns

// Memory that only grows.
class Room {
 public:
  void* of(int64_t bytes) {
    if (bytes > bytes_ || memory_ == nullptr) {
      memory_.reset();
      memory_ = allocate_on_host(static_cast<double>(bytes), "a copy of a group");
      bytes_ = bytes;
    }
    return memory_.get();
  }

 private:
  std::shared_ptr<void> memory_;
  int64_t bytes_ = 0;
};

struct Rooms {
  Room values;
  Room weights;
  Room mask;
  Room bounds;
  Room results;
};

// Word is as wide as an element.
template <class Word>
void copy_columns(const KeyedLines& keyed, const Stage& stage, Role role, void* to) {
  constexpr int kBand = 64;
  const GroupRows places = stage.places(keyed);
  const auto* from = static_cast<const Word*>(keyed.lines.data_of(role));
  int64_t columns[kMostColumns];
  for (int64_t k = 0; k < stage.columns; ++k)
    columns[k] = offset_of(role, keyed.column(stage.first_column + k));
  for (int64_t first = places.first; first < places.end; first += kBand) {
    if ((first - places.first) % kStageElements == 0) poll_stop();
    const int64_t count = std::min<int64_t>(kBand, places.end - first);
    int64_t rows[kBand];
    for (int64_t k = 0; k < count; ++k) rows[k] = offset_of(role, keyed.element({}, first + k));
    for (int64_t column = 0; column < stage.columns; ++column) {
      Word* copies = static_cast<Word*>(to) + (column * places.length()) + first - places.first;
      for (int64_t k = 0; k < count; ++k) copies[k] = from[columns[column] + rows[k]];
    }
  }
}

void* copy_of(const KeyedLines& keyed, const Stage& stage, Role role, Room& room) {
  if (role != Role::input && keyed.lines.data_of(role) == nullptr) return nullptr;
  const int size = size_of(keyed.lines.type_of(role));
  void* to = room.of(stage.places(keyed).length() * stage.columns * size);
  switch (size) {
    case 1: copy_columns<uint8_t>(keyed, stage, role, to); break;
    case 2: copy_columns<uint16_t>(keyed, stage, role, to); break;
    case 4: copy_columns<uint32_t>(keyed, stage, role, to); break;
    default: copy_columns<uint64_t>(keyed, stage, role, to);
  }
  return to;
}

Lines fill(const KeyedLines& keyed, Stage& stage, Rooms& rooms) {
  const GroupRows places = stage.places(keyed);
  stage.values = copy_of(keyed, stage, Role::input, rooms.values);
  stage.weights = copy_of(keyed, stage, Role::second, rooms.weights);
  stage.mask = static_cast<uint8_t*>(copy_of(keyed, stage, Role::mask, rooms.mask));
  stage.bounds = static_cast<int64_t*>(rooms.bounds.of(8 * (stage.segments() + 1)));
  int64_t* bound = stage.bounds;
  for (int64_t column = 0; column < stage.columns; ++column) {
    for (int64_t group = 0; group < stage.groups; ++group)
      *bound++ = stage.bound(keyed, places, column, group);
  }
  *bound = stage.columns * places.length();
  return stage.as_lines(keyed.lines, *bound);
}

// Calls `use(stage, its lines, room for results)`, on many threads.
void for_each_stage(const KeyedLines& keyed, const Context& context,
                    const std::function<void(const Stage&, const Lines&, Room&)>& use) {
  const int threads = thread_count(context.threads);
  const int64_t work = keyed.rows() + keyed.groups;
  const int64_t width =
      std::min(std::clamp(kStageElements / work, kLeastColumns, kMostColumns), keyed.columns());
  const int64_t share = kStageElements / width;
  const int64_t shares = divide_up(work, share);
  const int64_t tasks = shares * divide_up(keyed.columns(), width);
  std::vector<Rooms> rooms(std::min<int64_t>(threads, tasks));
  parallel_for(tasks, threads, [&](int worker, int64_t task) {
    Stage stage{keyed.first_group_from(task % shares * share)};
    stage.groups = keyed.first_group_from(((task % shares) + 1) * share) - stage.first_group;
    if (stage.groups == 0) return;
    const int64_t most = std::max<int64_t>(kMostElements / (stage.places(keyed).length() + 1), 1);
    const Line columns = Line{{}, 0, keyed.columns()}.piece(task / shares, width);
    for (stage.first_column = columns.first; stage.first_column < columns.end; stage.first_column += most) {
      stage.columns = std::min(most, columns.end - stage.first_column);
      const Lines lines = fill(keyed, stage, rooms[worker]);
      use(stage, lines, rooms[worker].results);
    }
  });
}

void put_all(const KeyedLines& keyed, const Stage& stage, const Targets& staged, const Outputs& outputs) {
  const GroupRows places = stage.places(keyed);
  for (int64_t group = 0; group < stage.groups; ++group) {
    for (int64_t column = 0; column < stage.columns; ++column)
      stage.put(keyed, places, column, group, staged, outputs);
  }
}

}  // namespace

void reduce_in_stages(const KeyedLines& keyed, const Outputs& outputs, const Context& context) {
  if (outputs.faults->key.found()) return;
  for_each_stage(keyed, context, [&](const Stage& stage, const Lines& lines, Room& room) {
    Faults faults;
    const Outputs staged =
        staged_outputs(outputs, lines.count, room.of(staged_bytes(outputs, lines.count)), &faults);
    reduce_lines(lines, staged, 1);
    stage.report(keyed, faults, *outputs.faults);
    if (!faults.weight.found()) put_all(keyed, stage, staged.targets, outputs);
  });
}

void select_in_stages(const KeyedLines& keyed, const QuantileOutputs& outputs, Faults& faults,
                      const Context& context) {
  if (faults.key.found()) return;
  const int size = size_of(outputs.rounded_type);
  for_each_stage(keyed, context, [&](const Stage& stage, const Lines& lines, Room& room) {
    Faults found;
    QuantileOutputs staged = outputs;
    staged.result = room.of(outputs.q_count * lines.count * size);
    lines.second != nullptr ? weighted_quantiles(lines, staged, found.weight, 1)
                            : quantiles(lines, staged, 1);
    stage.report(keyed, found, faults);
    for (int64_t k = 0; k < outputs.q_count; ++k) {
      const auto layer = [&](void* first, int64_t count) {
        return Targets::only(static_cast<char*>(first) + (k * count * size));
      };
      Outputs means{
          {.rounded_type = outputs.rounded_type}, lines.type, layer(outputs.result, keyed.results())};
      means.query.want(kMean);
      put_all(keyed, stage, layer(staged.result, lines.count), means);
    }
  });
}

}  // namespace onefold::cpu
