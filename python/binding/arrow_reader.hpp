// Columns and tables of any library, read through the Arrow PyCapsule interface.
#pragma once

#include <string>

#include "array.hpp"
#include "arrow.hpp"

namespace onefold::python {

// Both are in C order. The second is of bool, and absent if nothing is null.
using Column = std::pair<Array, std::optional<Array>>;

// Rows of a chunk, counted from its own offset.
struct Rows {
  const arrow::Chunk& chunk;
  std::int64_t first;
  std::int64_t count;

  std::int64_t start() const { return chunk.offset + first; }
  bool may_have_nulls() const { return chunk.null_count != 0 && chunk.buffers[0] != nullptr; }
  bool bit(int buffer, std::int64_t row) const {
    const std::int64_t at = start() + row;
    return ((static_cast<const std::uint8_t*>(chunk.buffers[buffer])[at / 8] >> (at % 8)) & 1) != 0;
  }
  bool is_null(std::int64_t row) const { return may_have_nulls() && !bit(0, row); }

  // Of a column of values of that size.
  const char* value(std::int64_t row, std::int64_t size) const {
    return static_cast<const char*>(chunk.buffers[1]) + ((start() + row) * size);
  }

  // Of a column with a dictionary. What lies under a null code may be any number. Throws ArgumentError.
  std::int64_t code(std::int64_t row, DType type) const;
};

// Of a format that is a plain number.
std::optional<DType> type_of_format(std::string_view format);

// "d:precision,scale" with an optional ",bits".
struct DecimalFormat {
  int scale;
  int bytes;

  static std::optional<DecimalFormat> of(std::string_view format);
};

// The name of its extension type, if it has one.
std::string_view extension_of(const arrow::Schema& schema);

// " of column 'name'", or nothing.
std::string whose(const arrow::Schema& field);

// Whether read_column() gives it a number for each row, or takes it for decimals.
bool holds_numbers(const arrow::Schema& field);

// Numbers that are stored as such are borrowed, and `loan` keeps them. Throws DTypeError.
Column read_column(const arrow::Schema& schema, const Rows& rows, const std::shared_ptr<void>& loan);

// Each becomes the nearest float64.
Column read_decimals(DecimalFormat format, const Rows& rows);

// A null row makes all its elements null.
void mark_nulls(const Rows& rows, Column& column);

// Gives the chunks of a column or a table, one at a time.
class ArrowReader {
 public:
  ArrowReader(const nb::capsule& schema, const nb::capsule& array);
  explicit ArrowReader(const nb::capsule& stream);

  bool is_table() const;
  std::vector<const arrow::Schema*> fields() const;

  // `unnamed` has the words for a column that has no name here.
  void check_types(const std::string& unnamed) const;

  // None for a column.
  std::optional<std::vector<std::string>> names() const;

  // Null at the end. Its last user must hold the GIL.
  std::shared_ptr<arrow::Chunk> next_chunk();

  // The next chunk of each column, or None at the end.
  std::optional<std::vector<Column>> next();

  // A chunk with no rows, since a stream may have none to show its types.
  std::vector<Column> no_rows() const;

 private:
  template <class Request>
  void ask_stream(Request request) const;

  std::shared_ptr<arrow::Stream> stream_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::Chunk> only_chunk_;
};

}  // namespace onefold::python
