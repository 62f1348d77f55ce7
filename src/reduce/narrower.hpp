// Rounds results once to float16 or bfloat16. The nearest float32 has the same nearest 16-bit float as the
// exact value, unless it lies just halfway between two. Only then must its line be summed again.
#pragma once

#include "reduce/finish.hpp"

namespace onefold::detail {

class Narrower {
 public:
  explicit Narrower(const Outputs& outputs)
      : format_(format_of(outputs.query.rounded_type)),
        dropped_(format_of(DType::float32).fraction_bits - format_.fraction_bits),
        results_(static_cast<Word16*>(outputs.targets.of[kSum])) {}

  // Writes the result at `at`. False at a tie, which only the exact value can break.
  ONEFOLD_INLINE bool put_unless_tied(int64_t at, float wide) const {
    constexpr FloatFormat kWide = format_of(DType::float32);
    const uint32_t size = bit_cast<uint32_t>(wide) & (kWide.sign() - 1);
    const uint64_t sign = has_sign(wide) ? format_.sign() : 0;
    // With the format's own exponent field. In its normal range, rounding carries into that, up to infinity.
    const int64_t rebased = int64_t{size} - (int64_t{kWide.bias() - format_.bias()} << kWide.fraction_bits);
    const int64_t field = rebased >> kWide.fraction_bits;
    if (size != 0 && (field < 1 || field > 2 * format_.bias())) return put_extreme(at, wide, sign);
    const uint32_t half = 1U << (dropped_ - 1);
    results_[at] = sign | (size == 0 ? 0 : (rebased + half) >> dropped_);
    return (size & ((2 * half) - 1)) != half;
  }

 private:
  ONEFOLD_INLINE bool put_extreme(int64_t at, float wide, uint64_t sign) const {
    if (!is_finite(wide)) {
      results_[at] = is_nan(wide) ? format_.nan() : sign | format_.infinity();
      return true;
    }
    const Decoded<float> value(wide);
    const auto beside = [&](int side) {
      return round_to(format_, unrounded((4 * uint64_t{value.magnitude}) + side, value.exponent - 2, false));
    };
    results_[at] = sign | beside(1);
    return beside(1) == beside(-1);
  }

  FloatFormat format_;
  int dropped_;
  Word16* results_;
};

}  // namespace onefold::detail
