// Finds the groups and the digits of a batch with SIMD; only the additions are left to scalar code.
#include "cpu/reduce/groups.hpp"

#include "cpu/simd/vector.hpp"

namespace onefold::cpu {
namespace {

template <class Label>
void read_labels(const Elements& keys, int64_t* groups) {
  const auto* labels = static_cast<const Label*>(keys.data);
  prefetch_ahead<kGroupBatch * sizeof(Label)>(labels);
  for (int64_t k = 0, count = keys.count; k < count; ++k) groups[k] = labels[k];
}

template <class T>
bool add_values(const GroupLayout layout, const T* values, int count, const int64_t* starts, int64_t* table) {
  // An integer is not shifted, so it reaches into one digit less.
  constexpr int kParts = (sizeof(T) == 8 ? 2 : 1) + (Floating<T> ? 1 : 0);
  int64_t words[kGroupBatch];
  int64_t parts[kParts][kGroupBatch];
  int64_t non_finite = 0;
  prefetch_ahead<kGroupBatch * sizeof(T)>(values);
  for (int k = 0; k < count; ++k) {
    const Scaled value(type_of<T>(), load_bits(type_of<T>(), values, k));
    const DigitParts split = layout.parts_of(value);
    non_finite += value.finite ? 0 : 1;
    words[k] = starts[k] + split.digit;
    for (int part = 0; part < kParts; ++part) parts[part][k] = split.parts[part];
  }
  if (non_finite != 0) return false;
  for (int k = 0; k < count; ++k) {
    for (int part = 0; part < kParts; ++part) table[words[k] + part] += parts[part][k];
  }
  for (int k = 0; layout.counts() && k < count; ++k) ++table[starts[k] + GroupLayout::kElements];
  return true;
}

}  // namespace

template <>
void include_magnitudes<kThisIsa>(const Elements& run, MagnitudeRange& range) {
  visit(run.type, [&]<class T>() {
    if constexpr (Floating<T>) {
      // In the element's own width. Less one, 0 is out of the way.
      using Bits = BitsOf<T>;
      Bits largest = 0;
      auto smallest = static_cast<Bits>(-1);
      for (int64_t k = 0; k < run.count; ++k) {
        const auto bits = load<Bits>(static_cast<const T*>(run.data) + k);
        const Bits magnitude = bits & (FloatLayout<T>::kSign - 1);
        const Bits size = magnitude & -Bits{magnitude < FloatLayout<T>::kInfinity};
        largest = greater(largest, size);
        smallest = lesser<Bits>(smallest, size - 1);
      }
      include_finite(range, run.type, largest);
      include_finite(range, run.type, static_cast<Bits>(smallest + 1));
    }
  });
}

template <>
bool find_states<kThisIsa>(const Grouping& grouping, int words, const Elements& keys, int64_t* starts) {
  const int64_t count = keys.count;
  const Grouping by = grouping;
  if (by.binning.bins == 0 && keys.type == DType::int32) {
    read_labels<int32_t>(keys, starts);
  } else if (by.binning.bins == 0 && keys.type == DType::int64) {
    read_labels<int64_t>(keys, starts);
  } else {
    for (int64_t k = 0; k < count; ++k)
      starts[k] = by.group_of(keys.type, load_bits(keys.type, keys.data, k));
  }
  int64_t all = 0;
  for (int64_t k = 0; k < count; ++k) {
    // Masks, since a multiplication under a condition would not vectorise.
    const int64_t absent = by.holds(starts[k]) ? 0 : -1;
    starts[k] = ((starts[k] & ~absent) * words) | absent;
    all |= starts[k];
  }
  return all >= 0;
}

template <>
bool add_if_finite<kThisIsa>(const GroupLayout& layout, const Elements& batch, const int64_t* starts,
                             int64_t* table) {
  const auto count = static_cast<int>(batch.count);
  if (!layout.has_only_sums()) return false;
  return visit(batch.type, [&]<class T>() {
    return add_values(layout, static_cast<const T*>(batch.data), count, starts, table);
  });
}

}  // namespace onefold::cpu
