// The cells of an Arrow column as parts of keys, whose bytes sort as the values do.
#pragma once

#include "arrow_reader.hpp"
#include "states/key_index.hpp"

namespace onefold::python {

class KeyColumn {
 public:
  // Throws DTypeError for a type that is nested, or has no order.
  explicit KeyColumn(const arrow::Schema& field);

  // Of the values. All kinds of strings are "U", and all kinds of bytes "Z".
  const std::string& format() const { return format_; }

  // False for a null or a NaN.
  bool append(const Rows& rows, std::int64_t row, detail::KeyList& key) const;

  // The bytes that Arrow stores for a part.
  std::string value_of(std::string_view part) const;

 private:
  enum class Storage : std::uint8_t { nulls, bits, whole, signed_whole, real, bytes, offsets, views };

  bool append_value(const Rows& rows, std::int64_t row, detail::KeyList& key) const;
  bool append_number(const char* value, detail::KeyList& key) const;

  std::string format_;
  Storage storage_ = Storage::signed_whole;
  int size_ = 0;                    // of a value or an offset
  std::optional<DType> code_type_;  // with a dictionary
};

}  // namespace onefold::python
