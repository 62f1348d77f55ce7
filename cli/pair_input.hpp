// A file of points or of values, whole in memory.
#pragma once

#include <memory>

#include "io/array_file.hpp"
#include "onefold/view.hpp"

namespace onefold::cli {

class PairInput {
 public:
  // Reads only the header, so that a job can be refused before its data is read. With `dimensions`, a file
  // of one axis holds points of that many coordinates.
  PairInput(const std::string& path, std::optional<DType> raw_type, std::optional<std::int64_t> dimensions);

  // Its elements are undefined until read().
  const ArrayView& view() const { return view_; }

  void read() const;

 private:
  io::ArrayFile file_;
  std::shared_ptr<void> memory_;
  ArrayView view_;
};

}  // namespace onefold::cli
