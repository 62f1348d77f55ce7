// The states of some columns for each key that occurs, from rows that come in batches. Memory follows the
// keys.
#pragma once

#include <optional>

#include "onefold/view.hpp"
#include "states/key_index.hpp"
#include "states/state_array.hpp"

namespace onefold::detail {

struct RowBatch {
  struct Column {
    Elements values;
    const uint8_t* valid;  // null if all are
  };

  int64_t rows = 0;
  std::vector<Column> columns;

  // Adds the parts of a row's key, or returns false if it lacks one. Any thread may call it. Without it, all
  // rows have the empty key.
  std::function<bool(int64_t row, KeyList& keys)> key_of;
};

class KeyedStates {
 public:
  struct Groups {
    KeyIndex keys;
    std::vector<int64_t> rows;  // of each key
    std::vector<StateArray> columns;
  };

  explicit KeyedStates(int threads);

  // Its rows follow all earlier ones. A column whose type has changed is promoted. After an exception the
  // states are of no use.
  void add(const RowBatch& batch);

  // Of all rows so far.
  const Groups& groups();

 private:
  void add_rows(const RowBatch& batch, int64_t first, int64_t count, Groups& part) const;
  void add_whole(const RowBatch& batch, Groups& part) const;
  void hand_in(Groups& part);

  std::vector<Groups> parts_;  // for each thread
  std::mutex mutex_;
  Groups all_;
  int64_t rows_ = 0;
};

}  // namespace onefold::detail
