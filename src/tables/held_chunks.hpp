// A pass over tables for work that needs a row's columns together.
#pragma once

#include "tables/tables.hpp"

namespace onefold::io {

// A column's numbers in one chunk, as elements of its type.
struct HeldRun {
  std::vector<std::uint64_t> bits;
  std::vector<std::int32_t> rows;  // empty if none is missing

  std::int64_t row(std::size_t k) const { return rows.empty() ? static_cast<std::int64_t>(k) : rows[k]; }
};

// Calls `use(worker, runs)` for each chunk of this rank's rows, with a run for each slot.
void scan_chunks(const Tables& tables, const std::function<void(int, const std::vector<HeldRun>&)>& use);

}  // namespace onefold::io
