// Where the statistics of one or many lines or groups go: an array for each one that is wanted.
#pragma once

#include "base/paths.hpp"
#include "onefold/core/query.hpp"
#include "onefold/exact/any_element.hpp"
#include "onefold/int128.hpp"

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
  ONEFOLD_INLINE bool found() const { return inverted != 0; }
  int64_t place() const { return static_cast<int64_t>(~inverted); }
};

struct Faults {
  Fault overflow;  // of an integer result
  Fault key;       // an offset or a label
  Fault weight;    // a negative one, in that result
  Fault range;     // a term that its cell of Accumulators has no words for
  Fault cell;      // an index of a cell that they lack
};

struct Outputs {
  Query query;                  // its offsets are not used
  DType type = DType::float64;  // of the input
  Targets targets = {};
  Faults* faults = nullptr;  // null where there can be none
  int* paths = nullptr;

  ONEFOLD_INLINE int size(Statistic statistic) const { return query.bytes_of(statistic, type); }

  ONEFOLD_INLINE void put(Statistic statistic, int64_t at, uint64_t bits) const {
    if (query.wants(statistic)) store_bits(size(statistic), targets.of[statistic], at, bits);
  }

  ONEFOLD_INLINE void put_integer_sum(int64_t at, int128 sum, Statistic statistic = kSum) const {
    if (query.wide_sum) {
      static_cast<Int128*>(targets.of[statistic])[at] = Int128::from_native(sum);
      return;
    }
    const int128 least = query.type_of(statistic, type) == DType::int64 ? INT64_MIN : 0;
    if (sum < least || sum > least + UINT64_MAX) faults->overflow.report(at);
    put(statistic, at, static_cast<uint64_t>(sum));
  }
};

// For the fields of one struct at `result`, or for an array of one statistic.
inline Outputs outputs_at(const Query& query, DType type, void* result) {
  return {query, type, Targets::in_struct(query, result), nullptr, watched_paths()};
}

}  // namespace onefold::detail
