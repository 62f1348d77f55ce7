// An open file. Every failure is a FileError that names it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "onefold/error.hpp"

namespace onefold::io {

class File {
 public:
  // `flags` and `mode` are open()'s. Only a regular file is accepted.
  File(std::string path, int flags, unsigned mode = 0666);
  // Of any kind, from what open() returned.
  static File adopt(std::string name, int descriptor);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  std::int64_t size() const;

  // Whether `path` leads to this very file now.
  bool has_name(const std::string& path) const;

  // Fills `bytes`. Safe from several threads at once.
  void read(std::int64_t offset, std::span<std::byte> bytes) const;
  std::string read_text(std::int64_t offset, std::size_t length) const;

  void write(std::int64_t offset, std::span<const std::byte> bytes) const;
  void resize(std::int64_t size) const;

  // Returns when the data is on the disk.
  void sync() const;

  [[noreturn]] void fail(std::string_view cause, FileError::Kind kind = FileError::Kind::other,
                         int error_number = 0) const;
  [[noreturn]] void fail_with_errno(std::string_view action) const;

 private:
  explicit File(std::string path) : path_(std::move(path)) {}

  std::string path_;
  int descriptor_ = -1;
};

}  // namespace onefold::io
