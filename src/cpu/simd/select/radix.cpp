// Makes and compares the keys of a batch with SIMD; only the increments are left to scalar code.
#include "cpu/select/radix.hpp"

#include "cpu/simd/vector.hpp"

namespace onefold::cpu {
namespace {

constexpr int kBatch = 256;

template <class Key>
struct Batch {
  alignas(64) Key keys[kBatch];
  int count;
  int nans;
  Key differences;  // the bits in which not all agree
};

template <class T, class Key>
void fill_keys(const Elements& run, int64_t first, Batch<Key>& batch) {
  const T* values = static_cast<const T*>(run.data) + first;
  prefetch_ahead<kBatch * sizeof(T)>(values);
  const auto count = static_cast<int>(lesser<int64_t>(kBatch, run.count - first));
  Key nans = 0;
  Key any = 0;
  Key all = ~Key{0};
  for (int k = 0; k < count; ++k) {
    auto key = static_cast<BitsOf<T>>(sort_key(type_of<T>(), load_bits(type_of<T>(), values, k)));
    if constexpr (Floating<T>) {
      const Key nan = is_nan(values[k]) ? 1 : 0;
      key |= static_cast<BitsOf<T>>(-nan);
      nans += nan;
    }
    batch.keys[k] = key;
    any |= key;
    all &= key;
  }
  batch.count = count;
  batch.differences = any ^ all;
  batch.nans = static_cast<int>(nans);
}

// Calls `use` with each Batch of 32-bit keys, or of 64-bit ones for elements that wide.
template <class Key, class Use>
ONEFOLD_INLINE void each_batch_of(const Elements& run, Use use) {
  const auto fill = visit(run.type, []<class T>() -> void (*)(const Elements&, int64_t, Batch<Key>&) {
    if constexpr ((sizeof(T) == 8) == (sizeof(Key) == 8)) return fill_keys<T, Key>;
    return nullptr;
  });
  Batch<Key> batch;
  for (int64_t first = 0; first < run.count; first += kBatch) {
    fill(run, first, batch);
    use(batch);
  }
}

template <class Use>
ONEFOLD_INLINE void each_batch(const Elements& run, Use use) {
  size_of(run.type) == 8 ? each_batch_of<uint64_t>(run, use) : each_batch_of<uint32_t>(run, use);
}

// Bytes repeat so often that their increments would wait for each other, so they go to several tables.
void count_bytes(const Elements& run, int64_t* counts) {
  constexpr int kCopies = 8;
  int64_t tables[kCopies][256 + 8] = {};  // not a multiple of the page size apart
  const auto* bytes = static_cast<const uint8_t*>(run.data);
  int64_t k = 0;
  for (; k + kCopies <= run.count; k += kCopies) {
    for (int copy = 0; copy < kCopies; ++copy) ++tables[copy][bytes[k + copy]];
  }
  for (; k < run.count; ++k) ++tables[0][bytes[k]];
  for (int value = 0; value < 256; ++value) {
    const uint64_t key = sort_key(run.type, run.type == DType::boolean ? lesser(value, 1) : value);
    for (const auto& table : tables) counts[key] += table[value];
  }
}

template <class Key>
ONEFOLD_INLINE void count_first(Batch<Key>& batch, const Digit digit, int64_t* counts) {
  const int count = batch.count;
  Key* const keys = batch.keys;
  counts[digit.values() - 1] -= batch.nans;
  if (batch.differences >> digit.shift == 0) {
    counts[keys[0] >> digit.shift] += count;
    return;
  }
  for (int k = 0; k < count; ++k) keys[k] >>= digit.shift;
#pragma GCC unroll 4
  for (int k = 0; k < count; ++k) ++counts[keys[k]];
}

template <class Key>
ONEFOLD_INLINE void count_with_prefix(const Batch<Key>& batch, const Digit digit, Key prefix,
                                      int64_t* counts) {
  const int below = digit.shift + digit.bits;
  if (batch.differences >> digit.shift == 0) {
    counts[digit.of(batch.keys[0])] += batch.keys[0] >> below == prefix ? batch.count : 0;
    return;
  }
  int k = 0;
  for (; k + kLanes<Key> <= batch.count; k += kLanes<Key>) {
    each_bit(lane_bits(load<Vector<Key>>(batch.keys + k) >> below == prefix),
             [&](int lane) { ++counts[digit.of(batch.keys[k + lane])]; });
  }
  for (; k < batch.count; ++k) counts[digit.of(batch.keys[k])] += batch.keys[k] >> below == prefix ? 1 : 0;
}

// Returns the end of the list.
template <class Key>
ONEFOLD_INLINE uint64_t* sift_batch(Batch<Key>& batch, Key low, Key high, KeyCounts& counts,
                                    uint64_t* inside) {
  constexpr int kWord = 64;  // keys that share a loop over their hits
  const int count = batch.count;
  Key below = 0;
  Key up_to_low = 0;
  Key up_to_high = 0;
  for (int k = 0; k < count; ++k) {
    below += batch.keys[k] < low ? 1 : 0;
    up_to_low += batch.keys[k] <= low ? 1 : 0;
    up_to_high += batch.keys[k] <= high ? 1 : 0;
  }
  counts.elements += count;
  counts.nans += batch.nans;
  counts.below += below;
  counts.up_to_low += up_to_low;
  counts.up_to_high += up_to_high;
  if (up_to_high == up_to_low) return inside;
  for (int k = count; k % kWord != 0; ++k) batch.keys[k] = low;
  for (const Key* keys = batch.keys; keys < batch.keys + count; keys += kWord) {
    uint64_t hits = 0;
#pragma GCC unroll 8
    for (int k = 0; k < kWord; k += kLanes<Key>)
      hits |= uint64_t{lane_bits(load<Vector<Key>>(keys + k) - (low + 1) < high - (low + 1))} << k;
    // The usual number are copied whether or not they are there.
    uint64_t* const end = inside + __builtin_popcountll(hits);
    do {
#pragma GCC unroll 4
      for (int k = 0; k < kSiftSlack; ++k, hits &= hits - 1)
        *inside++ = keys[__builtin_ctzll(hits | (uint64_t{1} << 63))];
    } while (hits != 0);
    inside = end;
  }
  return inside;
}

}  // namespace

template <>
int sift<kThisIsa>(const Elements& run, KeyRange range, KeyCounts& counts, uint64_t* inside) {
  uint64_t* end = inside;
  each_batch(run, [&]<class Key>(Batch<Key>& batch) {
    end = sift_batch(batch, static_cast<Key>(range.low), static_cast<Key>(range.high), counts, end);
  });
  return static_cast<int>(end - inside);
}

template <>
Split split_keys<kThisIsa>(const uint64_t* keys, int64_t count, uint64_t pivot, uint64_t* less,
                           uint64_t* greater) {
  Split split;
  int64_t k = 0;
  for (; kThisIsa != Isa::scalar && k + kLanes<uint64_t> <= count; k += kLanes<uint64_t>) {
    const auto some = load<Vector<uint64_t>>(keys + k);
    const uint32_t below = lane_bits(some < pivot);
    const uint32_t above = lane_bits(some > pivot);
    store(less + split.less, compressed(some, below));
    store(greater + split.greater, compressed(some, above));
    split.less += __builtin_popcount(below);
    split.greater += __builtin_popcount(above);
  }
  for (; k < count; ++k) {
    const uint64_t key = keys[k];
    less[split.less] = greater[split.greater] = key;
    split.less += static_cast<int64_t>(key < pivot);  // of two ?: GCC would make branches
    split.greater += static_cast<int64_t>(key > pivot);
  }
  return split;
}

template <>
void count_first_digits<kThisIsa>(const Elements& run, const Digit digit, int64_t* counts) {
  if (size_of(run.type) == 1 && digit.shift == 0 && run.count >= 8192) return count_bytes(run, counts);
  each_batch(run, [&](auto& batch) { count_first(batch, digit, counts); });
}

template <>
void count_later_digits<kThisIsa>(const Elements& run, const Digit digit, const uint64_t* prefixes,
                                  int64_t prefix_count, int64_t* counts) {
  if (prefix_count <= kVectorBytes / 8) {
    return each_batch(run, [&]<class Key>(const Batch<Key>& batch) {
      for (int64_t k = 0; k < prefix_count; ++k)
        count_with_prefix(batch, digit, static_cast<Key>(prefixes[k]), counts + (k << digit.bits));
    });
  }
  // Few keys have a wanted prefix, and a table of the prefixes' last bits turns most others away.
  constexpr int kSlots = 1 << 13;
  bool may_be_wanted[kSlots] = {};
  for (int64_t k = 0; k < prefix_count; ++k) may_be_wanted[prefixes[k] % kSlots] = true;
  each_batch(run, [&](const auto& batch) {
    for (int k = 0; k < batch.count; ++k) {
      const uint64_t prefix = digit.prefix_of(batch.keys[k]);
      if (!may_be_wanted[prefix % kSlots]) continue;
      int64_t found = 0;
      for (int64_t left = prefix_count; left > 1; left -= left / 2)
        found += prefixes[found + (left / 2)] <= prefix ? left / 2 : 0;
      counts[(found << digit.bits) + digit.of(batch.keys[k])] += prefixes[found] == prefix ? 1 : 0;
    }
  });
}

}  // namespace onefold::cpu
