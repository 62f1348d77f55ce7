// Products of floats that a window holds are summed as they are made, and any other block of them goes to a
// table. Products of integers become values that the sum kernels take.
#include "cpu/reduce/products.hpp"

#include "cpu/reduce/whole.hpp"
#include "cpu/simd/reduce/wide_products.hpp"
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

template <Floating T>
__attribute__((flatten)) void add_all(const T* a, const T* b, int64_t count, Totals& totals) {
  constexpr int kLeastForTable = 64;
  static_assert(kBlock <= kMostWideValues);
  WideProducts<T> table;
  while (count >= kStep) {
    const auto size = static_cast<int>(lesser<int64_t>(kBlock, count / kStep * kStep));
    if (!add_in_window(a, b, size, totals.sums)) {
      if (size < kLeastForTable) break;
      table.add(a, b, size, totals.sums);
    }
    a += size;
    b += size;
    count -= size;
  }
  for (int64_t k = 0; k < count; ++k)
    deposit_product(totals.sums, Widened<T>{a[k]}, Widened<T>{b[k]}, UnsharedAdd{});
  table.drain(totals.sums);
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
    using Product = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    Product products[kBlock];
    for (int k = 0; k < count; ++k)
      products[k] = Product{static_cast<Widened<T>>(a[k])} * static_cast<Widened<T>>(b[k]);
    accumulate_with<kThisIsa>({products, count, dtype_of<Product>}, 0, Pass::sum, totals);
  }
}

template <class T>
void add_all(const T* a, const T* b, int64_t count, Totals& totals) {
  for (int64_t at = 0; at < count; at += kBlock)
    add_block(a + at, b + at, static_cast<int>(lesser<int64_t>(kBlock, count - at)), totals);
}

}  // namespace

template <>
void add_products<kThisIsa>(const Elements& first, const void* second, Totals& totals) {
  visit(first.type, [&]<class T>() {
    add_all(static_cast<const T*>(first.data), static_cast<const T*>(second), first.count, totals);
  });
}

}  // namespace onefold::cpu
