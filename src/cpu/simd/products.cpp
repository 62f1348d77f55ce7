// Turns a block of products into values that the sum kernels take, without rounding any.
#include "cpu/products.hpp"

#include "cpu/reduce.hpp"
#include "cpu/simd/vector.hpp"
#include "onefold/detail/spilling_sum.hpp"

namespace onefold::cpu {
namespace {

constexpr int kBlock = 1024;

template <class T>
void add_values(const T* values, int count, Totals& totals) {
  accumulate_with<kThisTarget>({values, count, dtype_of<T>}, 0, Pass::sum, totals);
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
    deposit_product(totals.sums, a[k], b[k], PlainAdd{});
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
void add_products<kThisTarget>(const Elements& first, const void* second, Totals& totals) {
  visit(first.type, [&]<class T>() {
    for (int64_t at = 0; at < first.count; at += kBlock) {
      add_block(static_cast<const T*>(first.data) + at, static_cast<const T*>(second) + at,
                static_cast<int>(lesser<int64_t>(kBlock, first.count - at)), totals);
    }
  });
}

}  // namespace onefold::cpu
