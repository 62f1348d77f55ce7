#include "tables/table_grouper.hpp"

#include <algorithm>
#include <numeric>

#include "base/threads.hpp"

namespace onefold::io {

using namespace detail;
using text::NumberKind;

namespace {

// About what a key takes for each column.
constexpr int64_t kStateBytes = 160;

// Whether both of a column's types order these integers alike, and sum them alike: -0 is less than 0 as a
// float.
bool are_short(const text::ColumnRun& run) {
  const auto* values = static_cast<const double*>(run.reals.data);
  return run.kind == NumberKind::int64 && std::all_of(values, values + run.reals.count, [](double value) {
           return absolute(value) < 0x1p53 && bit_cast<int64_t>(value) != INT64_MIN;
         });
}

}  // namespace

TableListener TableGrouper::listener() {
  const auto start = [this](size_t columns) {
    parts_.assign(cpu::thread_count(resources_.threads), {});
    groups_ = {.columns = std::vector<GroupedColumn>(columns)};
  };
  const auto use = [this](int worker, const text::ColumnRun& run, int64_t row) {
    Part& part = parts_[worker];
    Part::Column& column = part.columns[run.slot];
    const auto add = [&](StateArray& states, const Elements& values) {
      states.grow(part.keys.size());
      states.scatter(values, part.labels.data(), row, run.rows);
    };
    if (are_short(run)) return add(column.short_integers, run.integers);
    add(column.reals, run.reals);
    if (run.kind <= NumberKind::uint64) add(column.long_integers[static_cast<int>(run.kind)], run.integers);
  };
  return {start, use, [this](int worker, const KeyList& keys) { label(parts_[worker], keys); }};
}

void TableGrouper::label(Part& part, const KeyList& keys) {
  const int64_t bytes = (part.keys.size() * kStateBytes * std::ssize(part.columns)) +
                        static_cast<int64_t>(part.keys.key_bytes());
  if (bytes > resources_.memory / std::ssize(parts_)) hand_in(part);
  part.columns.resize(groups_.columns.size());
  part.keys.find_numbers(keys, part.labels);
  part.rows.resize(part.keys.size());
  for (const int64_t label : part.labels) {
    if (label >= 0) ++part.rows[label];
  }
}

void TableGrouper::hand_in(Part& part) {
  const std::scoped_lock lock(mutex_);
  const std::vector<int64_t> targets = groups_.add_keys(part.keys, part.rows);
  for (size_t k = 0; k < part.columns.size(); ++k) {
    Part::Column& from = part.columns[k];
    GroupedColumn& to = groups_.columns[k];
    if (from.long_integers[1].size() > 0) to.set_integer_type(DType::uint64);
    const auto add_integers = [&](StateArray states) {
      if (states.kind().type != to.integers.kind().type) states.change_type(DType::uint64, std::identity{});
      to.integers.merge(states, targets);
    };
    add_integers(from.short_integers);
    for (StateArray& states : from.long_integers) {
      if (states.size() > 0) add_integers(std::move(states));
    }
    from.short_integers.change_type(DType::float64, [](uint64_t bits) {
      return bit_cast<uint64_t>(static_cast<double>(static_cast<int64_t>(bits)));
    });
    to.reals.merge(from.short_integers, targets);
    to.reals.merge(from.reals, targets);
  }
  part = {};
}

State TableGrouper::finish(const Tables& tables) {
  for (Part& part : parts_) hand_in(part);
  State state = tables.state();
  groups_.names = state.groups.names;
  groups_.numbers = state.groups.numbers;
  state.groups = std::move(groups_);
  state.match_group_types();
  const Ranks& ranks = tables.ranks();
  if (ranks.count == 1) return state;

  ByteWriter out;
  out.put(tables.first_row());
  if (ranks.rank > 0) state.groups.write(out);
  const auto messages = ranks.gather(std::string(ByteReader{out.bytes}.take_text(out.bytes.size())), false);
  std::vector<int> places(state.columns.size());
  std::iota(places.begin(), places.end(), 0);
  for (size_t rank = 1; rank < messages.size(); ++rank) {
    ByteReader in{std::as_bytes(std::span(messages[rank]))};
    const auto first_row = in.take<int64_t>();
    state.groups.merge(state.read_groups(in), first_row, places);
  }
  return state;
}

}  // namespace onefold::io
