// The part of an Accumulator that stays in registers. Only a GPU adds to the floats, with intrinsics that no
// flag fuses, reorders or flushes, and only a host to the windows. Anyone may read both.
#pragma once

#include "onefold/exact/held_window.hpp"
#include "onefold/exact/round.hpp"

namespace onefold::detail {

// A conversion in which no mode takes a subnormal for 0.
ONEFOLD_INLINE double exact_double(float value) {
#ifdef __CUDA_ARCH__
  return widened_exactly(value);
#else
  if ((bit_cast<uint32_t>(value) & FloatLayout<float>::kInfinity) != 0) return value;
  const Decoded<float> small(value);
  return bit_cast<double>(
      round_to(format_of(DType::float64), unrounded(small.magnitude, small.exponent, small.negative)));
#endif
}

ONEFOLD_INLINE double exact_double(double value) { return value; }

// An exact sum in one double or two.
template <int kDoubles>
struct HeldDoubles {
  double high = 0;
  double low = 0;

#ifdef __CUDACC__
  // False, with nothing added, unless all of it fits: a sum is exact if it rounds up and down alike.
  __device__ __forceinline__ bool try_add(double term) {
    if constexpr (kDoubles == 1) {
      const double next = __dadd_ru(high, term);
      if (__builtin_expect(next != __dadd_rd(high, term), 0)) return false;
      high = next;
    } else {
      const double next_high = two_sum(high, term);
      const double next_low = __dadd_ru(low, term);
      if (__builtin_expect(__dsub_rn(next_low, __dadd_rd(low, term)) != 0, 0)) return false;
      high = next_high;
      low = next_low;
    }
    return true;
  }

  // Adds what fits, and returns the rest.
  __device__ __forceinline__ double add_some(double term) {
    double rest = term;
    const double next_high = two_sum(high, rest);
    const double next_low = kDoubles == 2 ? two_sum(low, rest) : 0;
    if (!is_finite(rest)) return term;
    high = next_high;
    low = next_low;
    return rest;
  }

  // Returns the rounded sum, and leaves its error in `term`. That is not finite if anything overflowed.
  __device__ __forceinline__ static double two_sum(double held, double& term) {
    const double sum = __dadd_rn(held, term);
    const double taken = __dsub_rn(sum, held);
    term = __dadd_rn(__dsub_rn(held, __dsub_rn(sum, taken)), __dsub_rn(term, taken));
    return sum;
  }
#endif
};

// In each call, `spill(double, double)` takes what the registers have no room for, infinities and NaNs
// included.
template <class T>
struct HeldSum {
  static constexpr int kWindows = sizeof(T) / 4;

  HeldDoubles<sizeof(T) / 4> sum;
  HeldDoubles<2> fine;  // what `sum` could not hold, float32 products, and the errors of float64 ones
  T queued = 0;

  HeldWindow terms;
  HeldWindow parts[kWindows];  // of products

#ifdef __CUDACC__
  // The compiler moves no load ahead of a branch, and each addition has one. So a term waits for the next,
  // which lets an unrolled loop have two loads in flight; longer queues were slower. The conversion, or the
  // addition of 0, frees the waiting term's register for that load.
  template <class Spill>
  __device__ __forceinline__ void add(T term, Spill spill) {
    const T earlier = queued;
    queued = term;
    add_now(sizeof(T) == 4 ? exact_double(earlier) : __dadd_rn(earlier, 0.0), spill);
  }

  // False, with nothing added, if the product or its error is not a double.
  template <class Spill>
  __device__ __forceinline__ bool try_add_product(T a, T b, Spill spill) {
    const double product = __dmul_rn(exact_double(a), exact_double(b));
    if constexpr (sizeof(T) == 4) {
      add_fine(product, spill);
    } else {
      if (!is_finite(product) || (fabs(product) < 0x1p-960 && a != 0 && b != 0)) return false;
      add_fine(__fma_rn(a, b, -product), spill);
      add_now(product, spill);
    }
    return true;
  }

  // False unless it is so few finite doubles that one instruction rounds their sum.
  template <class Rounded>
  __device__ __forceinline__ bool try_round(Rounded& result) const {
    double last = 0;
    double before = 0;
    int count = 0;
    drain([&](double part) {
      before = last;
      last = part;
      ++count;
    });
    const double total = __dadd_rn(before, last);
    if constexpr (sizeof(Rounded) == 8) {
      result = total;
    } else {
      asm("cvt.rn.f32.f64 %0, %1;" : "=f"(result) : "d"(total));
    }
    return count <= static_cast<int>(sizeof(Rounded) / 4) && is_finite(total) && !has_windows();
  }

  template <class Spill>
  __device__ __forceinline__ void add_now(double term, Spill spill) {
    if (!sum.try_add(term)) add_fine(sum.add_some(term), spill);
  }

  // A term that does not fit replaces what is held, so an outlier costs two spills at most.
  template <class Spill>
  __device__ __forceinline__ void add_fine(double term, Spill spill) {
    if (fine.try_add(term)) return;
    spill(fine.high, fine.low);
    fine = {term, 0};
  }
#endif

  // Calls `use` for doubles that add up to all but the windows.
  template <class Use>
  ONEFOLD_INLINE void drain(Use use) const {
    auto most = sum;
    double last = exact_double(queued);
#ifdef __CUDA_ARCH__
    if (most.try_add(last)) last = 0;
#endif
    // A loop, so that there is one copy of `use`; with no array, so that the parts stay in registers.
    double a = most.high;
    double b = most.low;
    double c = fine.high;
    double d = fine.low;
    ONEFOLD_ROLLED
    for (int k = 0; k < 5; ++k, a = b, b = c, c = d, d = last) {
      if (bit_cast<uint64_t>(a) << 1 != 0) use(a);
    }
  }

  // `to` is a CarryingSum.
  template <class Sum>
  ONEFOLD_INLINE void drain_windows(const Sum& to) const {
    if (!has_windows()) return;
    const HeldWindow all[] = {terms, parts[0], parts[kWindows - 1]};
    ONEFOLD_ROLLED
    for (int k = 0; k <= kWindows; ++k) all[k].drain(to);
  }

  ONEFOLD_INLINE bool has_windows() const {
    return (terms.sum | parts[0].sum | parts[kWindows - 1].sum) != 0;
  }
};

// Integers of 64 bits: 2^63 of them fit.
template <>
struct HeldSum<int64_t> {
  int128 sum = 0;
};

}  // namespace onefold::detail
