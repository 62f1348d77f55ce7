// An array in a .npy or a raw binary file.
#pragma once

#include <optional>

#include "files/file.hpp"
#include "files/npy_header.hpp"

namespace onefold::io {

class ArrayFile {
 public:
  // With `raw_type`, the file is nothing but elements of that type, in this machine's byte order.
  // Throws FileError unless the file holds what it claims, and no more data than that.
  ArrayFile(File file, std::optional<DType> raw_type);

  const std::string& path() const { return file_.path(); }
  const ArrayLayout& layout() const { return layout_; }
  std::int64_t count() const { return count_; }
  std::int64_t bytes() const { return count_ * size_of(layout_.type); }

  // After the array: padding, or too few to be data.
  std::int64_t trailing_bytes() const { return file_.size() - data_offset_ - bytes(); }

  // Elements in the file's order and this machine's byte order. Safe from several threads at once.
  void read(std::int64_t first, std::int64_t count, void* to) const;

 private:
  void read_npy_header();
  void count_elements();
  void refuse_further_data() const;

  File file_;
  ArrayLayout layout_;
  std::int64_t data_offset_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace onefold::io
