// The CPU's GroupBackend, and what lies between its files and the SIMD kernels.
#pragma once

#include "cpu/isa.hpp"
#include "groups/backend.hpp"
#include "groups/sum_table.hpp"

namespace onefold::cpu {

bool sum_in_table(const detail::KeyedLines& keyed, const detail::SumOutput& output,
                  const detail::Context& context);
bool reduce_in_states(const char* operation, const detail::KeyedLines& keyed, const detail::Outputs& outputs,
                      const detail::Context& context);
std::shared_ptr<void> sort_rows(detail::KeyedLines& keyed, detail::Fault& fault,
                                const detail::Context& context);
void sum_sorted_rows(const detail::KeyedLines& keyed, const detail::SumOutput& output,
                     const detail::Context& context);
void reduce_in_stages(const detail::KeyedLines& keyed, const detail::Outputs& outputs,
                      const detail::Context& context);
void select_in_stages(const detail::KeyedLines& keyed, const detail::QuantileOutputs& outputs,
                      detail::Faults& faults, const detail::Context& context);

// Some rows of a narrow table on their way to a SumTable, element by element.
struct CellBatch {
  static constexpr int kMost = 512;

  int count;
  alignas(64) int32_t cells[kMost];  // -1 for an element that does not count
  alignas(64) int64_t parts[2][kMost];
  alignas(64) int64_t misfits[kMost];  // not 0 for an element that the words cannot hold; its parts are 0
};

// Fills the batch from `rows` rows. False if any label is no group, any element is masked or any is a misfit.
template <Isa kIsa>
bool split_rows(const detail::KeyedLines& keyed, const detail::TableScale& scale, int64_t first_row, int rows,
                CellBatch& batch);

// The sums of a group in neighbouring columns, field by field. NaNs are left out, and not counted.
struct RowSums {
  static constexpr int kMostColumns = 1024;

  alignas(64) double high[kMostColumns];
  alignas(64) double low[kMostColumns];
  alignas(64) double lost[kMostColumns];
  alignas(64) double counts[kMostColumns];
};

// Columns that follow each other in the input's memory.
struct ColumnRun {
  detail::Offsets first;
  int count;
  int64_t ahead = 0;  // from a result to one that is written soon after
};

// Sets `sums`. The input is floats, with no mask.
template <Isa kIsa>
void add_rows(const detail::KeyedLines& keyed, const ColumnRun& columns, const detail::GroupRows& stretch,
              RowSums& sums);

// Writes the results from column `first` on, a vector at a time, and returns where it could not. A count
// below `rows` tells of a NaN.
template <Isa kIsa>
int put_rows(const detail::SumOutput& output, const ColumnRun& results, int first, int64_t rows,
             const RowSums& sums);

}  // namespace onefold::cpu
