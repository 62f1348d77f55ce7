// Counting values into bins on the CPU.
#pragma once

#include <optional>

#include "bins/bin_table.hpp"
#include "cpu/isa.hpp"
#include "reduce/group_sums.hpp"
#include "reduce/plan_lines.hpp"

namespace onefold::cpu {

// Counts runs that arrive on up to `threads` threads.
class BinCounter {
 public:
  BinCounter(DType type, std::span<const double> edges, int threads);

  // Fewer than were asked for, where the bins are so many that a table for each would be too large.
  int workers() const { return static_cast<int>(tables_.size()); }

  void add(int worker, const detail::Elements& run);
  void add_counts_to(std::int64_t* counts) const;

 private:
  std::optional<detail::BinTable<float>> singles_;
  std::optional<detail::BinTable<double>> doubles_;
  DType type_;
  std::int64_t bins_;
  int copies_;
  std::vector<std::vector<std::int64_t>> tables_;
  std::vector<std::vector<std::int64_t>> key_counts_;  // for long runs of a type that has few values
};

// `lines` is one line.
void histogram(const detail::Lines& lines, std::span<const double> edges, std::int64_t* counts, int threads);
void densities(const detail::Lines& lines, std::span<const double> edges, double* result, int threads);

// Of bins whose weights are summed.
void densities(const detail::GroupSums& bins, std::span<const double> edges, bool skip_nan, double* result,
               int threads);

// Each slot has `copies` counters side by side, a power of two, so that equal values do not wait for each
// other.
template <Isa kIsa>
void count_slots(const detail::Elements& run, const detail::Binning<float>& binning, int copies,
                 std::int64_t* table);
template <Isa kIsa>
void count_slots(const detail::Elements& run, const detail::Binning<double>& binning, int copies,
                 std::int64_t* table);

}  // namespace onefold::cpu
