// Files as lines along one axis, read in blocks of bounded size on several threads.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/summarize.hpp"
#include "onefold/view.hpp"

namespace onefold::io {

// Several files are joined along the axis. With no axis, all their elements are one line. Lines are numbered
// in the files' own order.
class FileLines {
 public:
  // Checks every file before any is read. One is open at a time, so there may be any number.
  FileLines(const std::vector<std::string>& paths, std::optional<DType> raw, std::optional<std::int64_t> axis,
            const Resources& resources);

  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }  // of the other axes
  std::int64_t count() const { return count_; }
  std::int64_t length() const { return length_; }
  std::int64_t bytes() const { return count_ * length_ * size_of(type_); }
  const Resources& resources() const { return resources_; }
  int workers() const { return resources_.threads; }

  // The line at an index of shape().
  std::int64_t line_at(const Shape& index) const;

  // Notes for the user about the files.
  const std::vector<std::string>& notes() const { return notes_; }

  // Lines are taken this many at a time: enough that a row's part of them is worth a read.
  static constexpr std::int64_t kTileLines = 256;

  bool fits_whole_lines() const;

  // Where fits_whole_lines(). Calls `use(block, first_line)` with three-dimensional blocks, in the memory of
  // the device, whose lines run along axis 1.
  void scan_blocks(const std::function<void(const ArrayView&, std::int64_t)>& use) const;

  // Calls `use(worker, line, run, position)` for all of the lines [first, end), which are at most a tile.
  // Runs are in the memory of the device, and a worker gets those of one line in order.
  using UseRun = std::function<void(int, std::int64_t, const detail::Elements&, std::int64_t)>;
  void scan_runs(std::int64_t first, std::int64_t end, const UseRun& use) const;

 private:
  // A file is [outer][length][inner].
  struct Part {
    std::string path;
    std::int64_t length;
    std::int64_t inner;
    std::int64_t position;  // in the whole line
  };

  // Rows of some lines, which are neighbouring columns of one outer index or all those of several.
  struct Block {
    std::int64_t first_line;
    std::int64_t outers;
    std::int64_t columns;
    std::int64_t first_row;
    std::int64_t rows;
  };

  class Buffers;

  void add_file(const ArrayFile& file, std::optional<std::int64_t> axis);
  std::int64_t most_elements() const;
  void read_blocks(const Part& part, std::int64_t first, std::int64_t end, std::int64_t capacity,
                   const std::function<void(int, const Block&, Buffers&)>& use) const;

  std::optional<DType> raw_;
  Resources resources_;
  DType type_ = DType::float64;
  Shape shape_;
  bool fortran_order_ = false;
  std::int64_t count_ = 1;
  std::int64_t length_ = 0;
  std::vector<Part> parts_;
  std::vector<std::string> notes_;
};

}  // namespace onefold::io
