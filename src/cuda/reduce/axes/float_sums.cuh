// How the Fasts for floats add a chunk to an Estimate, and hand it over.
#pragma once

#include "cuda/reduce/axes/kernels.cuh"
#include "cuda/reduce/rough_adder.cuh"

namespace onefold::cuda {

// Floats of up to 32 bits. Their sums and squares cannot overflow a double.
inline bool is_single(DType type) { return is_float(type) && size_of(type) <= 4; }

// At once where one double holds the sum of the values, and otherwise one by one.
template <int kCount>
__device__ void add_singles(Estimate& sum, Several<float, kCount> values, int spare_bits) {
  static_assert(kCount <= 16);
  PlainSum plain;
#pragma unroll
  for (const float value : values.of) plain.add(bit_cast<uint32_t>(value));
  if (plain.range.is_exact(4 - spare_bits) || !is_finite(plain.sum)) return sum.add(plain.sum);
#pragma unroll
  for (float& value : values.of) {
    asm volatile("" : "+f"(value));  // or the doubles above would be kept for this, and spill
    sum.add(value);
  }
}

// The bits of a float32 that the type leaves 0.
inline int spare_bits_of(DType type) { return 23 - format_of(type).fraction_bits; }

// For a sum that cannot overflow, so that its high part says what IEEE would. Its NaN may be from two
// infinities, which gives the same sum and mean.
template <class State>
__device__ SumState sum_state_of(const Share<State>& share, const Estimate& sum) {
  SumState state{{share.count + share.skipped, share.skipped}, sum};
  if (!is_finite(sum.high)) state.tally.infinities = is_nan(sum.high) ? 3 : (has_sign(sum.high) ? 2 : 1);
  return state;
}

// The sum of squares is NaN only after a NaN.
template <class State>
__device__ FullState full_state_of(const Share<State>& share, const Estimate& sum, const Estimate& squares) {
  FullState state{sum_state_of(share, sum), squares};
  state.sum.tally.nans += is_nan(squares.high) ? 1 : 0;
  return state;
}

// The short way out for a sum or a mean.
__device__ inline bool put_plain(const LineJob& job, const Estimate& sum, int count, int64_t at) {
  const bool is_plain = job.plain.takes(sum, count);
  if (is_plain) job.plain.put(at, count, sum.high);
  return is_plain;
}

}  // namespace onefold::cuda
