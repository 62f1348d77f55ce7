// A file of points or of values, whole in memory.
#pragma once

#include <map>
#include <memory>

#include "inputs.hpp"
#include "onefold/pair_results.hpp"
#include "tables/table_points.hpp"

namespace onefold::cli {

class PairInput {
 public:
  // Of an array it reads only the header where it can, so that a job can be refused before its data is read.
  // With `dimensions`, a file of one axis holds points of that many coordinates. A table's columns `extras`
  // are kept apart, and its others must be those of `first`, whose order they take.
  PairInput(const CommonArguments& common, const Input& input, std::optional<std::int64_t> dimensions,
            const Words& extras = {}, const PairInput* first = nullptr);

  // A file with a row for each point, or each frame, as `item` says. No value may be missing.
  static PairInput for_each(std::string_view item, const CommonArguments& common, const std::string& path);

  // Its elements are undefined until read().
  const ArrayView& view() const { return view_; }

  // Null unless it is one of the `extras`.
  const ArrayView* column(const std::string& name) const;

  const std::string& name() const { return name_; }
  const io::PointRows& rows() const { return rows_; }

  void read();

  // Throws FileError unless that is exact.
  void convert_to_float64();

  // Makes each incomplete row of a table of float64 a point of NaNs, so that there are no gaps.
  void fill_gaps();

  // Of an input with a value for each of a table's rows, keeps those of its points.
  void leave_out_gaps(const io::PointRows& rows);

 private:
  void open_array(const CommonArguments& common, const io::Source& source);
  void take_columns(const Words& wanted);
  void read_table(const CommonArguments& common, const io::Source& source, const Words& extras,
                  const PairInput* first);

  std::string name_;
  std::optional<io::ArrayFile> unread_;
  std::shared_ptr<void> memory_;
  ArrayView view_;

  // Of a table.
  std::shared_ptr<void> table_memory_;
  std::optional<io::Coordinates> coordinates_;
  std::map<std::string, ArrayView> extras_;
  io::PointRows rows_;
};

// Files, or columns of the inputs, with a value for each point.
class PerPointFiles {
 public:
  PerPointFiles() = default;
  PerPointFiles(const CommonArguments& common, const Words& paths, std::string_view option,
                const std::vector<PairInput>& inputs);

  operator PerPoint() const { return views_; }

 private:
  std::vector<PairInput> files_;
  PerPoint views_;
};

}  // namespace onefold::cli
