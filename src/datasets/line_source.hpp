// Data that can be read through again and again as lines of numbers: arrays along an axis, or a table's
// columns.
#pragma once

#include <functional>

#include "files/resources.hpp"

namespace onefold::io {

class LineSource {
 public:
  virtual ~LineSource() = default;

  virtual std::int64_t count() const = 0;
  virtual std::int64_t length() const = 0;
  virtual DType type_of(std::int64_t line) const = 0;
  virtual const Resources& resources() const = 0;

  // The most lines that one scan takes.
  virtual std::int64_t tile_lines() const = 0;

  // Calls `use(worker, line, run, position)` for this rank's part of the lines [first, end). Runs are in the
  // memory of the device, and a worker gets those of one line in order.
  using UseRun = std::function<void(int, std::int64_t, const detail::Elements&, std::int64_t)>;
  virtual void scan_runs(std::int64_t first, std::int64_t end, const UseRun& use) const = 0;

  int workers() const { return resources().threads; }
  const detail::Ranks& ranks() const { return *resources().ranks; }
};

}  // namespace onefold::io
