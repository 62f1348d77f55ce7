// Quantiles on the CPU, by selection.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "reduce/outputs.hpp"
#include "reduce/plan_lines.hpp"
#include "select/quantile.hpp"

namespace onefold::cpu {

// Finds the quantiles of data that can only be read through, again and again: each pass counts one more
// digit of the keys that share a prefix with a wanted rank.
//
//   while (!selection.is_done()) { selection.add(worker, run) for all the data; selection.end_pass(); }
class Selection {
 public:
  static constexpr int kMostBits = 16;

  // The widest digit, up to kMostBits, whose counters fit in `bytes`.
  static int digit_bits(std::int64_t bytes, std::int64_t quantiles, int workers);

  Selection(DType type, std::span<const double> q, bool skip_nan, int bits, int workers,
            QuantileMethod method = QuantileMethod::linear);

  bool is_done() const { return done_; }
  void add(int worker, const detail::Elements& run);
  void end_pass();

  // For counting elsewhere: `counters(worker)` has `digit().values()` of them for each of `prefixes()`.
  detail::Digit digit() const { return digit_; }
  std::span<const std::uint64_t> prefixes() const { return prefixes_; }
  std::int64_t* counters(int worker, std::int64_t new_elements);

  // The bits of quantile k.
  std::uint64_t result(std::size_t k, DType rounded) const;

 private:
  struct Wanted {
    std::uint64_t prefix = 0;
    std::int64_t rank = 0;  // among the keys with that prefix
  };

  struct Worker {
    std::vector<std::int64_t> counters;
    std::int64_t elements = 0;
  };

  void choose_ranks(std::int64_t numbers, std::int64_t elements);

  DType type_;
  std::span<const double> q_;
  QuantileMethod method_;
  bool skip_nan_;
  int bits_;
  detail::Digit digit_;
  std::vector<Worker> workers_;
  std::vector<std::uint64_t> prefixes_ = {0};  // sorted
  std::vector<Wanted> wanted_;                 // two neighbours for each quantile; none if they are all NaN
  std::int64_t numbers_ = 0;
  bool done_ = false;
};

void quantiles(const detail::Lines& lines, const detail::QuantileOutputs& outputs, int threads);

// The lines' second operand is the weights.
void weighted_quantiles(const detail::Lines& lines, const detail::QuantileOutputs& outputs,
                        detail::Fault& negative_weight, int threads);

// Calls `use(first, end, line_threads)` for batches of lines: on a thread each, or, if the lines are few and
// long, one after another with all the threads.
void share_lines(const detail::Lines& lines, int threads,
                 const std::function<void(std::int64_t, std::int64_t, int)>& use);

}  // namespace onefold::cpu
