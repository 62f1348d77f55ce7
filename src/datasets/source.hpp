// An input as the user names it: a file, a pipe, or "-" for standard input.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "files/file.hpp"

namespace onefold::io {

class Pipe;

enum class Compression : std::uint8_t { none, gzip, other };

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

  // Whether it is read in order, to an end that is not known: a pipe, or what is decompressed or decoded.
  bool is_stream() const { return is_pipe() || compression_ != Compression::none || !encoding_.empty(); }
  bool is_pipe() const { return pipe_ != nullptr; }
  std::int64_t size() const { return size_; }  // of what is stored, unless it is a pipe

  // From here on, open() gives what the bytes stand for.
  void decompress(Compression compression) { compression_ = compression; }
  void decode(std::string encoding) { encoding_ = std::move(encoding); }

  // Copies a pipe into a temporary file that has no name, so that it can be opened again.
  void keep();

  // Copies any stream, so that it can be read in any order. It stops at a line longer than `longest_line`,
  // and returns false.
  bool spool(std::int64_t longest_line = INT64_MAX);

  SourceReader open() const;
  File file() const;  // unless it is a stream

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  SourceReader open_stored() const;
  bool hold_copy(const SourceReader& reader, std::int64_t longest_line);

  std::string name_;
  std::int64_t size_ = 0;
  std::shared_ptr<Pipe> pipe_;
  std::shared_ptr<File> held_;
  Compression compression_ = Compression::none;
  std::string encoding_;
};

using Sources = std::vector<Source>;

// Tells a table from a .npy file by the first bytes, and has the source decompressed and decoded as they say.
// `encoding`, unless empty, is that of text without a byte-order mark. Throws FileError, with what to do
// instead, for any other kind of file.
bool recognize_table(Source& source, const std::string& encoding);

}  // namespace onefold::io
