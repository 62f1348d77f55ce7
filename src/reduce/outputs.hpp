// Where the statistics of many lines or groups go: an array for each one that is wanted.
#pragma once

#include "onefold/core/delivery.hpp"
#include "onefold/exact/any_element.hpp"
#include "reduce/statistics.hpp"

namespace onefold::detail {

// Raises `word` to `value`, atomically.
ONEFOLD_INLINE void raise_to(uint64_t& word, uint64_t value) {
#ifdef __CUDA_ARCH__
  // Most values raise nothing, and a plain read is far cheaper.
  if (*static_cast<volatile uint64_t*>(&word) < value)
    atomicMax(reinterpret_cast<unsigned long long*>(&word), value);
#else
  uint64_t seen = __atomic_load_n(&word, __ATOMIC_RELAXED);
  while (seen < value &&
         !__atomic_compare_exchange_n(&word, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

// The first place where the data was found to be wrong. All bits zero for none.
struct Fault {
  uint64_t inverted = 0;

  ONEFOLD_INLINE void report(int64_t place) { raise_to(inverted, ~static_cast<uint64_t>(place)); }
  bool found() const { return inverted != 0; }
  int64_t place() const { return static_cast<int64_t>(~inverted); }
};

struct Faults {
  Fault overflow;  // of an integer result
  Fault key;       // an offset or a label
};

struct Outputs {
  Query query;  // its offsets are not used
  DType type = DType::float64;
  Targets targets = {};
  Faults* faults = nullptr;
  bool wide_sum = false;  // an integer sum is an Int128

  ONEFOLD_INLINE int size(Statistic statistic) const {
    if (statistic == kMin || statistic == kMax) return size_of(type);
    if (statistic == kSum && query.integer_sum) return wide_sum ? sizeof(Int128) : 8;
    return statistic >= kSum && statistic < kMin ? size_of(query.rounded_type) : 8;
  }

  ONEFOLD_INLINE void put(Statistic statistic, int64_t at, uint64_t bits) const {
    if (query.wants(statistic)) store_bits(size(statistic), targets.of[statistic], at, bits);
  }

  ONEFOLD_INLINE void put_integer_sum(int64_t at, int128 sum) const {
    if (wide_sum) {
      static_cast<Int128*>(targets.of[kSum])[at] = Int128::from_native(sum);
      return;
    }
    const int128 least = is_signed_integer(type) || type == DType::boolean ? INT64_MIN : 0;
    if (sum < least || sum > least + UINT64_MAX) faults->overflow.report(at);
    put(kSum, at, static_cast<uint64_t>(sum));
  }

  ONEFOLD_INLINE void put_extremes(int64_t at, const Extremes& extremes) const {
    for (int side = kLeast; side <= kGreatest; ++side) {
      const auto search = static_cast<Search>(side);
      const Chosen chosen = choose_extreme(extremes, type, search, query);
      put(search == kLeast ? kMin : kMax, at, chosen.bits);
      put(search == kLeast ? kArgmin : kArgmax, at, chosen.index);
    }
  }
};

// Everything up to the extremes. Uses up `totals`.
ONEFOLD_COLD void put_exact_moments(const Outputs& outputs, int64_t at, Totals& totals) {
  struct {
    uint64_t fields[kMin];
    Int128 integer_sum;
  } found = {};
  Query query = outputs.query;
  for (int statistic = 0; statistic < kMin; ++statistic) query.offsets[statistic] = 8 * statistic;
  if (query.integer_sum) query.offsets[kSum] = sizeof found.fields;
  write_moments<true>(totals, totals.sums.values.used(), query, ResultWriter(query, &found));
  for (int statistic = 0; statistic < kMin; ++statistic) {
    if (statistic == kSum && query.integer_sum) continue;
    outputs.put(static_cast<Statistic>(statistic), at, found.fields[statistic]);
  }
  if (query.integer_sum && query.wants(kSum)) outputs.put_integer_sum(at, found.integer_sum.native());
}

}  // namespace onefold::detail
