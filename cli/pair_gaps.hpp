// The results of tables with incomplete rows. A job knows only the complete ones, while its results go by the
// tables' rows.
#pragma once

#include "onefold/pair_results.hpp"
#include "pair_output.hpp"

namespace onefold::cli {

// `values` has `length` for each of the job's points, and the result as many for each wanted row.
template <class T>
std::vector<T> spread_over_rows(const LoadedJob& loaded, std::vector<T> values, std::int64_t length,
                                T filler) {
  if (!loaded.has_gaps()) return values;
  std::vector<T> spread((loaded.rows.j - loaded.rows.i) * length, filler);
  for (std::int64_t k = 0; k < std::ssize(values); ++k) {
    const std::int64_t row = loaded.row_i(loaded.plan().row_first + (k / length)) - loaded.rows.i;
    spread[(row * length) + (k % length)] = values[k];
  }
  return spread;
}

// These write what the library's files of the same results hold. The first two take them spread over the
// rows.
void save_nearest_by_row(const LoadedJob& loaded, std::int64_t k, const std::vector<Hit<double>>& nearest,
                         const OutputArguments& output);
void save_sums_by_row(const LoadedJob& loaded, const std::vector<std::uint64_t>& float64_bits,
                      const OutputArguments& output, std::optional<std::int64_t> columns = std::nullopt);
void save_within_by_row(const LoadedJob& loaded, Radius radius, const OutputArguments& output);

}  // namespace onefold::cli
