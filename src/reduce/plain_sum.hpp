// The shortcut for float32: a few values of like size add exactly in one double.
#pragma once

#include "onefold/exact/estimate.hpp"
#include "reduce/outputs.hpp"

namespace onefold::detail {

// The magnitudes of float32 values, from which the error of their plain float64 sum follows. Words is
// uint32_t or a vector of them.
template <class Words>
struct Magnitudes {
  Words largest = {};
  Words smallest = ~Words{};  // less one, which sends 0 out of the way

  ONEFOLD_INLINE void include(Words bits) {
    const Words magnitude = bits & 0x7fffffff;
    merge({magnitude, magnitude - 1});
  }

  ONEFOLD_INLINE void merge(const Magnitudes& other) {
    largest = largest > other.largest ? largest : other.largest;
    smallest = smallest < other.smallest ? smallest : other.smallest;
  }

  // For up to 2^log_count values: each is a multiple of the last place of the smallest, so no partial sum
  // needs more than 53 bits. Says nothing of lanes with a value that is not finite, whose sum shows that.
  ONEFOLD_INLINE auto is_exact(int log_count) const {
    return largest <= smallest + 1 + ((29U - log_count) << 23);
  }
};

ONEFOLD_INLINE int log_ceiling(int64_t count) { return 64 - leading_zeros(count | 1); }

struct PlainSum {
  double sum = 0;
  Magnitudes<uint32_t> range;

  ONEFOLD_INLINE void add(uint32_t bits) {
    sum += bit_cast<float>(bits);
    range.include(bits);
  }

  ONEFOLD_INLINE void merge(const PlainSum& other) {
    sum += other.sum;
    range.merge(other.range);
  }

  // `count` is below 2^29.
  ONEFOLD_INLINE bool is_exact(int64_t count) const {
    return range.is_exact(log_ceiling(count)) && is_finite(sum);
  }
};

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
    if (is_integer_ && (outputs.wide_sum || is_wide_integer(outputs.type))) return;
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
