// Writes the sum or the mean of a line from its Estimate.
#pragma once

#include "cpu/reduce/lines.hpp"
#include "cpu/simd/vector.hpp"
#include "reduce/plain_output.hpp"

namespace onefold::cpu {
namespace {

class SumWriter {
 public:
  explicit SumWriter(const LineJob& job)
      : job_(job),
        plain_(job.outputs),
        whole_(job.outputs.query.integer_sum && job.outputs.query.wanted == 1U << kSum) {}

  // False where the line must be redone exactly. A sum of integers has lost nothing.
  ONEFOLD_INLINE bool put(int64_t at, int64_t count, Estimate sum) const {
    if (whole_) {
      job_.outputs.put_integer_sum(at, whole_of(sum.high) + whole_of(sum.low));
    } else if (plain_.takes(sum, count)) {
      plain_.put(at, count, sum.high);
    } else {
      return put_rounded(job_, at, count, sum.high, sum.low, sum.lost);
    }
    return true;
  }

 private:
  // With a plain float64 sum of narrower floats, its high part alone tells of NaNs and infinities. The
  // parts come singly, so that the callers keep them in registers.
  __attribute__((noinline)) static bool put_rounded(const LineJob& job, int64_t at, int64_t count,
                                                    double high, double low, double lost) {
    const Estimate sum{high, low, lost};
    Tally tally{count};
    if (!is_finite(sum.high)) {
      if (job.lines.type == DType::float64 || job.outputs.query.skip_nan) return false;
      tally.add_non_finite(sum.high);
    }
    return put_moments<false>(job.outputs, at, tally, sum, {}, {});
  }

  const LineJob& job_;
  PlainOutput plain_;
  bool whole_;
};

}  // namespace
}  // namespace onefold::cpu
