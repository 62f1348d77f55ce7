// Sums a table's columns by key, during the first pass. Memory follows the keys, and not the rows.
#pragma once

#include <mutex>

#include "tables/tables.hpp"

namespace onefold::io {

class TableGrouper {
 public:
  explicit TableGrouper(const Resources& resources) : resources_(resources) {}

  // For tables whose options name keys.
  TableListener listener();

  // The tables' state with its groups, which only the first rank gets.
  State finish(const Tables& tables);

 private:
  // What one thread has seen since it last handed in. Integers that a float64 holds stand for themselves in
  // both of a column's sums, so they are added just once, to `short_integers`.
  struct Part {
    struct Column {
      detail::StateArray reals{{DType::float64}};
      detail::StateArray short_integers{{DType::int64}};
      detail::StateArray long_integers[2] = {detail::StateArray({DType::int64}),
                                             detail::StateArray({DType::uint64})};
    };

    detail::KeyIndex keys;
    std::vector<std::int64_t> rows;  // of each key
    std::vector<Column> columns;
    std::vector<std::int64_t> labels;  // of the current chunk's rows
  };

  void label(Part& part, const detail::KeyList& keys);
  void hand_in(Part& part);

  Resources resources_;
  std::vector<Part> parts_;
  std::mutex mutex_;
  TableGroups groups_;
};

}  // namespace onefold::io
