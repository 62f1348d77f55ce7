// The short way out for a sum that is exactly one double. It overrides the finishes of Sum and Mean.
#pragma once

#include "onefold/exact/estimate.hpp"
#include "onefold/exact/plain_sum.hpp"
#include "reduce/outputs.hpp"

namespace onefold::detail {

// Writes sums, or means, that are exactly one double. Rounding a quotient twice does no harm while the count
// is below 2^28: a float32 tie times the count is then a double, and no other double divides to that tie.
class PlainOutput {
 public:
  static constexpr int64_t kMostCount = int64_t{1} << 28;

  PlainOutput() = default;

  ONEFOLD_INLINE explicit PlainOutput(const Outputs& outputs)
      : is_mean_(outputs.query.wanted == 1U << kMean),
        is_double_(outputs.query.rounded_type == DType::float64),
        is_integer_(!is_mean_ && outputs.query.integer_sum) {
    if (is_integer_ && (outputs.query.wide_sum || is_wide_integer(outputs.type))) return;
    if (is_mean_ || outputs.query.wanted == 1U << kSum) target_ = outputs.targets.of[is_mean_ ? kMean : kSum];
  }

  ONEFOLD_INLINE bool serves_query() const { return target_ != nullptr; }

  ONEFOLD_INLINE bool takes(const Estimate& sum, int64_t count) const {
    return serves_query() && sum.low == 0 && sum.lost == 0 && is_finite(sum.high) && count < kMostCount;
  }

  ONEFOLD_INLINE void put(int64_t at, int64_t count, double sum) const {
    if (is_mean_) {
      // A GPU's conversion would keep no NaN's bits.
      if (count == 0) return store_bits(is_double_ ? 8 : 4, target_, at, format_of(type()).nan());
      sum /= static_cast<double>(count);
    }
    if (is_integer_) {
      static_cast<int64_t*>(target_)[at] = static_cast<int64_t>(sum);  // below 2^32 * kMostCount
    } else if (is_double_) {
      static_cast<double*>(target_)[at] = sum;
    } else {
      static_cast<float*>(target_)[at] = static_cast<float>(sum);
    }
  }

 private:
  ONEFOLD_INLINE DType type() const { return is_double_ ? DType::float64 : DType::float32; }

  void* target_ = nullptr;
  bool is_mean_ = false;
  bool is_double_ = false;
  bool is_integer_ = false;
};

}  // namespace onefold::detail
