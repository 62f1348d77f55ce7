// Products of floats that a window holds are summed as they are made. Any other block of products is turned
// into values that the sum kernels take, without rounding any.
#include "cpu/reduce/products.hpp"

#include "cpu/reduce/whole.hpp"
#include "cpu/simd/reduce/window_lanes.hpp"
#include "onefold/exact/spilling_sum.hpp"

namespace onefold::cpu {
namespace {

constexpr int kStep = 2 * kLanes<double>;
constexpr int kBlock = kStep * kWindowTerms;

template <Floating T>
ONEFOLD_INLINE Vector<double> load_half_step(const T* from, int half) {
  if constexpr (sizeof(T) == 2) {
    return to_doubles(half_of<float>(load_floats(from), half));
  } else {
    return load_doubles(from + (half * kLanes<double>));
  }
}

// `count` is a multiple of kStep. False, with nothing added, unless a window near the first products holds
// all.
//
// A float64 product below 2^top has an error of at most 2^(top - 54). The window's 37 binades make that a
// multiple of 2^(top - 142), so a second window sum holds the errors.
template <Floating T>
bool add_in_window(const T* a, const T* b, int count, Sums& sums) {
  constexpr bool kRounds = sizeof(T) == 8;
  MagnitudeRange first;
  for (int k = 0; k < 8 && k < count; ++k)
    first.include(static_cast<double>(a[k]) * static_cast<double>(b[k]));
  const auto window = Window<double, false>::around(first, 8);
  if (kRounds && window.top() < -850) return false;  // the errors could underflow
  const auto limits = in_every_lane<double>(window.limits());
  WindowSums<double, false, VectorLanes> products[2];
  WindowSums<double, false, VectorLanes> errors[2];
  for (int half = 0; half < 2; ++half) {
    products[half].start(window.top());
    if constexpr (kRounds) errors[half].start(window.top() - 54);
  }
  LaneRanges ranges;
  for (int k = 0; k < count; k += kStep) {
    for (const T* at : {a + k, b + k}) prefetch_ahead<kStep * sizeof(T)>(at, kPrefetchBytes / 2);
    for (int half = 0; half < 2; ++half) {
      const Vector<double> x = load_half_step(a + k, half);
      const Vector<double> y = load_half_step(b + k, half);
      const Vector<double> product = x * y;
      auto bits = bit_cast<Vector<uint64_t>>(product);
      products[half].add(product);
      if constexpr (kRounds) {
        errors[half].add(VectorLanes::product_error(x, y, product));
        bits |= bit_cast<Vector<uint64_t>>((x != 0) & (y != 0)) & 1;  // an underflow must not pass for a 0
      }
      ranges.include_bits(bits);
    }
    if (k % (16 * kStep) == 0 && any_lane(ranges.passes(limits))) return false;
  }
  if (any_lane(ranges.passes(limits))) return false;
  const auto drain = [&](const auto& chains, int top) {
    ChainParts parts;
    for (const auto& chain : chains) chain.drain(top, parts.next_chain(), nullptr);
    parts.add_to(sums.values);
  };
  drain(products, window.top());
  if constexpr (kRounds) drain(errors, window.top() - 54);
  return true;
}

template <class T>
void add_values(const T* values, int count, Totals& totals) {
  accumulate_with<kThisIsa>({values, count, dtype_of<T>}, 0, Pass::sum, totals);
}

// A product of doubles is its rounded value and an error, unless it overflows or underflows.
__attribute__((flatten)) void add_block(const double* a, const double* b, int count, Totals& totals) {
  double rounded[kBlock];
  double errors[kBlock];
  const auto is_safe = [&](int k) {
    const double size = absolute(a[k] * b[k]);
    return static_cast<bool>((size < kSafeGreatest) & ((size > kSafeLeast) | (a[k] == 0) | (b[k] == 0)));
  };
  int64_t unsafe = 0;
  for (int k = 0; k < count; ++k) {
    rounded[k] = a[k] * b[k];
    errors[k] = __builtin_fma(a[k], b[k], -rounded[k]);
    unsafe += is_safe(k) ? 0 : 1;
  }
  for (int k = 0; unsafe != 0 && k < count; ++k) {
    if (is_safe(k)) continue;
    deposit_product(totals.sums, a[k], b[k], UnsharedAdd{});
    rounded[k] = errors[k] = 0;
  }
  add_values(rounded, count, totals);
  add_values(errors, count, totals);
}

template <class T>
void add_block(const T* a, const T* b, int count, Totals& totals) {
  if constexpr (OneOf<T, int64_t, uint64_t>) {
    using Wide = std::conditional_t<std::is_signed_v<T>, int128, uint128>;
    int128 halves[2] = {};
    for (int k = 0; k < count; ++k) {
      const Wide product = Wide{a[k]} * b[k];
      halves[0] += static_cast<uint64_t>(product);
      halves[1] += product >> 64;
    }
    for (int k = 0; k < 2; ++k) {
      totals.sums.values.add(static_cast<uint32_t>(halves[k]), 64 * k);
      totals.sums.values.add(static_cast<int64_t>(halves[k] >> 32), (64 * k) + 32);
    }
  } else {
    using Product =
        std::conditional_t<Floating<T>, double, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;
    Product products[kBlock];
    for (int k = 0; k < count; ++k)
      products[k] = Product{static_cast<Widened<T>>(a[k])} * static_cast<Widened<T>>(b[k]);
    add_values(products, count, totals);
  }
}

}  // namespace

template <>
void add_products<kThisIsa>(const Elements& first, const void* second, Totals& totals) {
  visit(first.type, [&]<class T>() {
    for (int64_t at = 0; at < first.count; at += kBlock) {
      const T* a = static_cast<const T*>(first.data) + at;
      const T* b = static_cast<const T*>(second) + at;
      const auto count = static_cast<int>(lesser<int64_t>(kBlock, first.count - at));
      int done = 0;
      if constexpr (Floating<T>) {
        const int whole = count / kStep * kStep;
        if (whole > 0 && add_in_window(a, b, whole, totals.sums)) done = whole;
      }
      if (done < count) add_block(a + done, b + done, count - done, totals);
    }
  });
}

}  // namespace onefold::cpu
