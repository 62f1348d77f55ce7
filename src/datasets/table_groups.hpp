// The exact state of a table's columns for each key that occurs.
#pragma once

#include <optional>

#include "states/key_index.hpp"
#include "states/state_array.hpp"
#include "text/columns.hpp"

namespace onefold::io {

// As a TableColumn, which says whether the integers count, and of which type they are.
struct GroupedColumn {
  detail::StateArray reals{{DType::float64}};
  detail::StateArray integers{{DType::int64}};

  // Negative numbers lose their meaning in a uint64, and then the column has no integer type.
  void set_integer_type(DType type);
};

struct TableGroups {
  text::Names names = {};         // of the key columns; none if the table is not grouped
  std::vector<int> numbers = {};  // in the first file
  detail::KeyIndex keys = {};
  std::vector<std::int64_t> rows = {};  // of each key
  std::vector<GroupedColumn> columns = {};

  std::int64_t size() const { return keys.size(); }

  // The numbers here of those keys, which are added if they are new, with their rows.
  std::vector<std::int64_t> add_keys(const detail::KeyIndex& others,
                                     std::span<const std::int64_t> their_rows);

  // `other`'s rows come after `offset` others, and its column `places[k]` is column k here.
  void merge(TableGroups other, std::int64_t offset, std::span<const int> places);

  // The keys' numbers, sorted by each key column in turn: by value if it holds only numbers, else by bytes.
  std::vector<std::int64_t> sorted() const;

  // The first two cells of a key column, among the first 10,000 keys of `order`, that a reader may take for
  // one.
  std::optional<std::pair<std::string_view, std::string_view>> alike_keys(
      std::span<const std::int64_t> order) const;

  // The keys and the columns. Equal groups give equal bytes.
  void write(detail::ByteWriter& out) const;

  // A column without a name goes by its number.
  std::string name_of(std::size_t key_column) const;
};

}  // namespace onefold::io
