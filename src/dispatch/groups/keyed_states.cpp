#include "dispatch/groups/keyed_states.hpp"

#include <algorithm>

#include "base/promotion.hpp"
#include "base/threads.hpp"
#include "cpu/states/add_lines.hpp"

namespace onefold::detail {
namespace {

constexpr int64_t kTaskRows = 8192;

// The threads' own states together; about 40 MiB.
constexpr int64_t kMostPartStates = 1 << 18;

bool has_types_of(const KeyedStates::Groups& part, const RowBatch& batch) {
  return std::ranges::equal(part.columns, batch.columns, [](const StateArray& states, const auto& column) {
    return states.kind().type == column.values.type;
  });
}

void prepare(KeyedStates::Groups& part, const RowBatch& batch) {
  for (size_t k = part.columns.size(); k < batch.columns.size(); ++k)
    part.columns.emplace_back(StateKind{batch.columns[k].values.type});
  part.rows.resize(part.keys.size());
  for (StateArray& states : part.columns) states.grow(part.keys.size());
}

}  // namespace

KeyedStates::KeyedStates(int threads) : parts_(cpu::thread_count(threads)) {}

void KeyedStates::add_rows(const RowBatch& batch, int64_t first, int64_t count, Groups& part) const {
  KeyList keys;
  for (int64_t k = 0; k < count; ++k) keys.end_key(batch.key_of(first + k, keys));
  std::vector<int64_t> labels;
  part.keys.find_numbers(keys, labels);
  prepare(part, batch);
  for (const int64_t label : labels) {
    if (label >= 0) ++part.rows[label];
  }
  std::vector<int64_t> present;
  for (size_t column = 0; column < batch.columns.size(); ++column) {
    const auto& [values, valid] = batch.columns[column];
    present.resize(valid == nullptr ? 0 : count);
    for (size_t k = 0; k < present.size(); ++k) present[k] = valid[first + k] != 0 ? labels[k] : -1;
    const Elements run{static_cast<const char*>(values.data) + (first * size_of(values.type)), count,
                       values.type};
    part.columns[column].scatter(run, (valid == nullptr ? labels : present).data(), rows_ + first);
  }
}

void KeyedStates::add_whole(const RowBatch& batch, Groups& part) const {
  part.keys.number_of({});
  prepare(part, batch);
  part.rows[0] += batch.rows;
  const auto threads = static_cast<int>(parts_.size());
  for (size_t column = 0; column < batch.columns.size(); ++column) {
    const auto& [values, valid] = batch.columns[column];
    const ArrayView input{values.data, values.type, {batch.rows}, {1}};
    const ArrayView mask{valid, DType::boolean, {batch.rows}, {1}};
    StateArray state({values.type}, 1);
    cpu::add_lines(plan_lines({"", input, {true}, true, nullptr, valid == nullptr ? nullptr : &mask}),
                   nullptr, state, threads);
    part.columns[column].merge(state, rows_);
  }
}

void KeyedStates::hand_in(Groups& part) {
  const std::scoped_lock lock(mutex_);
  if (all_.columns.empty()) {
    all_ = std::exchange(part, {});
    return;
  }
  std::vector<int64_t> targets(part.keys.size());
  for (int64_t key = 0; key < part.keys.size(); ++key) targets[key] = all_.keys.number_of(part.keys[key]);
  all_.rows.resize(all_.keys.size());
  for (int64_t key = 0; key < part.keys.size(); ++key) all_.rows[targets[key]] += part.rows[key];
  for (size_t column = 0; column < part.columns.size(); ++column) {
    StateArray& to = all_.columns[column];
    StateArray& from = part.columns[column];
    to.promote(promoted(to.kind().type, from.kind().type));
    from.promote(to.kind().type);
    to.grow(all_.keys.size());
    to.merge(from, targets);
  }
  part = {};
}

void KeyedStates::add(const RowBatch& batch) {
  for (Groups& part : parts_) {
    if (!part.columns.empty() && !has_types_of(part, batch)) hand_in(part);
  }
  prepare(parts_[0], batch);
  if (!batch.key_of) {
    add_whole(batch, parts_[0]);
  } else {
    const auto threads = static_cast<int>(parts_.size());
    cpu::parallel_for(divide_up(batch.rows, kTaskRows), threads, [&](int worker, int64_t task) {
      Groups& part = parts_[worker];
      // One thread alone has nothing to gain by handing in.
      if (threads > 1 && part.keys.size() * std::ssize(batch.columns) > kMostPartStates / threads)
        hand_in(part);
      add_rows(batch, task * kTaskRows, lesser(kTaskRows, batch.rows - (task * kTaskRows)), part);
    });
  }
  rows_ += batch.rows;
}

const KeyedStates::Groups& KeyedStates::groups() {
  for (Groups& part : parts_) hand_in(part);
  return all_;
}

}  // namespace onefold::detail
