// Files as lines along one axis, read in blocks of bounded size on several threads.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "datasets/line_source.hpp"
#include "datasets/source.hpp"
#include "files/array_file.hpp"
#include "onefold/view.hpp"

namespace onefold::io {

// Several files are joined along the axis. With no axis, all their elements are one line. Lines are numbered
// in the files' own order.
class FileLines final : public LineSource {
 public:
  // Checks every file before any is read. One is open at a time, so there may be any number.
  FileLines(const Sources& sources, std::optional<DType> raw, std::optional<std::int64_t> axis,
            const Resources& resources);

  DType type() const { return type_; }
  DType type_of(std::int64_t /*line*/) const override { return type_; }
  std::optional<std::int64_t> axis() const { return axis_; }  // from 0
  const Shape& shape() const { return shape_; }               // of the other axes
  std::int64_t count() const override { return count_; }
  std::int64_t length() const override { return length_; }
  std::int64_t bytes() const { return count_ * length_ * size_of(type_); }
  const Resources& resources() const override { return resources_; }
  std::int64_t tile_lines() const override { return kTileLines; }

  // The line that is at `place` when they are counted in C order.
  std::int64_t line_at(std::int64_t place) const;

  std::vector<std::string> names() const;

  // Notes for the user about the files.
  const std::vector<std::string>& notes() const { return notes_; }

  // Lines are taken this many at a time: enough that a row's part of them is worth a read.
  static constexpr std::int64_t kTileLines = 256;

  bool fits_whole_lines() const;

  // Where fits_whole_lines(). Calls `use(block, first_line)` with this rank's three-dimensional blocks, in
  // the memory of the device, whose lines run along axis 1.
  void scan_blocks(const std::function<void(const ArrayView&, std::int64_t)>& use) const;

  void scan_runs(std::int64_t first, std::int64_t end, const UseRun& use) const override;

  // With no axis: the Totals of this rank's part, with indices in C order.
  detail::Totals whole_totals() const;

 private:
  // A file is [outer][length][inner].
  struct Part {
    Source source;
    std::int64_t length;
    std::int64_t inner;
    std::int64_t position;  // in the whole line
    Shape fortran_shape;    // empty in C order
  };

  // Rows of some lines, which are neighbouring columns of one outer index or all those of several.
  struct Block {
    std::int64_t first_line;
    std::int64_t outers;
    std::int64_t columns;
    std::int64_t first_row;
    std::int64_t rows;
  };

  // One thread's.
  struct Buffers {
    BlockBuffer read;
    BlockBuffer transposed;
  };

  void add_file(const Source& source, std::optional<std::int64_t> axis);
  std::int64_t most_elements() const;
  void read_blocks(const Part& part, std::int64_t first, std::int64_t end, std::int64_t capacity,
                   const std::function<void(int, const Block&, const void*)>& use) const;

  std::optional<DType> raw_;
  Resources resources_;
  DType type_ = DType::float64;
  Shape shape_;
  bool fortran_order_ = false;
  std::int64_t count_ = 1;
  std::int64_t length_ = 0;
  std::optional<std::int64_t> axis_;
  std::vector<Part> parts_;
  mutable std::vector<Buffers> buffers_;  // kept between scans, since pinning memory is slow
  std::vector<std::string> notes_;
};

}  // namespace onefold::io
