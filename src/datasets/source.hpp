// An input as the user names it: a file, a pipe, or "-" for standard input.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "io/file.hpp"

namespace onefold::io {

class Pipe;

// An open source. Safe from several threads at once.
class SourceReader {
 public:
  // Returns how many it read, which is fewer only at the end.
  std::int64_t read(std::int64_t offset, std::span<char> bytes) const;
  std::string read_text(std::int64_t offset, std::int64_t most) const;

  // Nothing before `offset` will be read again, so a pipe may forget it.
  void release(std::int64_t offset) const;

 private:
  friend class Source;

  std::optional<File> file_;
  std::int64_t size_ = 0;
  std::shared_ptr<Pipe> pipe_;
};

// It keeps no regular file open, so there may be any number.
class Source {
 public:
  explicit Source(const std::string& path);

  const std::string& name() const { return name_; }
  bool is_pipe() const { return pipe_ != nullptr; }
  std::int64_t size() const { return size_; }  // unless it is a pipe

  // Copies a pipe into a temporary file that has no name, so that it can be read again.
  void spool();

  SourceReader open() const;
  File file() const;  // unless it is a pipe

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::string name_;
  std::int64_t size_ = 0;
  std::shared_ptr<Pipe> pipe_;
  std::shared_ptr<File> held_;
};

using Sources = std::vector<Source>;

// By its first bytes. Throws FileError, with what to do instead, for what is neither text nor a .npy file.
bool is_table(const Source& source);

}  // namespace onefold::io
