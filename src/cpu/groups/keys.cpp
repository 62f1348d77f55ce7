// Labels for keys. Each thread numbers the keys of its part as it meets them, in a hash table; only the
// distinct ones are sorted.
#include <algorithm>
#include <optional>

#include "base/host_memory.hpp"
#include "base/stop.hpp"
#include "base/threads.hpp"
#include "groups/found_keys.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kLeastPart = 1 << 17;

uint64_t hash_of(uint64_t key) {
  const uint128 product = uint128{key ^ (key >> 32)} * 0x9e3779b97f4a7c15;
  return (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) * 0xbf58476d1ce4e5b9;
}
uint64_t hash_of(std::string_view key) { return std::hash<std::string_view>{}(key); }

template <class Key>
struct Met {
  Key key;
  int32_t place;  // the first
  int32_t number;
};

template <class Key>
class Dictionary {
 public:
  int32_t number_of(const Key& key, int64_t place) {
    Met<Key>& slot = slot_of(key);
    if (slot.number >= 0) return slot.number;
    slot = {key, static_cast<int32_t>(place), size_++};
    if (2 * int64_t{size_} > std::ssize(slots_)) grow();
    return size_ - 1;
  }

  void prefetch(const Key& key) const { __builtin_prefetch(&slots_[hash_of(key) >> shift_]); }

  std::vector<Met<Key>> sorted() && {
    std::erase_if(slots_, [](const Met<Key>& slot) { return slot.number < 0; });
    std::ranges::sort(slots_, {}, &Met<Key>::key);
    return std::move(slots_);
  }

 private:
  static constexpr Met<Key> kFree{{}, 0, -1};

  Met<Key>& slot_of(const Key& key) {
    size_t at = hash_of(key) >> shift_;
    while (slots_[at].number >= 0 && slots_[at].key != key) at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void grow() {
    require_host_memory(2.0 * static_cast<double>(slots_.size() * sizeof kFree), "the table of the keys");
    std::vector<Met<Key>> before(2 * slots_.size(), kFree);
    before.swap(slots_);
    --shift_;
    for (const Met<Key>& slot : before) {
      if (slot.number >= 0) slot_of(slot.key) = slot;
    }
  }

  int shift_ = 64 - 10;
  std::vector<Met<Key>> slots_ = std::vector<Met<Key>>(1 << 10, kFree);
  int32_t size_ = 0;
};

// `key_at(k)` is empty for a missing key. It may read labels[k], and those after it.
template <class Key, class KeyAt>
std::vector<int64_t> label(int64_t count, KeyAt key_at, int32_t* labels, int threads) {
  constexpr int kAhead = 16;
  const int64_t parts = std::clamp<int64_t>(count / kLeastPart, 1, threads);
  const auto part = [&](int64_t k) { return Line{{}, 0, count}.piece(k, divide_up(count, parts)); };
  std::vector<std::vector<Met<Key>>> met(parts);
  parallel_for(parts, threads, [&](int /*worker*/, int64_t number) {
    Dictionary<Key> dictionary;
    const Line mine = part(number);
    for (int64_t k = mine.first; k < mine.end; ++k) {
      if (k % kLeastPart == 0) poll_stop();
      if (std::is_integral_v<Key> && k + kAhead < mine.end)
        dictionary.prefetch(key_at(k + kAhead).value_or(Key{}));
      const std::optional<Key> key = key_at(k);
      labels[k] = key ? dictionary.number_of(*key, k) : -1;
    }
    met[number] = std::move(dictionary).sorted();
  });

  // Of equal keys, a union keeps the one of its first list, which has the first place.
  std::vector<std::vector<Met<Key>>> lists = met;
  for (int64_t apart = 1; apart < parts; apart *= 2) {
    parallel_for(divide_up(parts - apart, 2 * apart), threads, [&](int /*worker*/, int64_t pair) {
      const auto first = std::move(lists[2 * apart * pair]);
      const auto second = std::move(lists[(2 * apart * pair) + apart]);
      std::vector<Met<Key>> both;
      std::ranges::set_union(first, second, std::back_inserter(both), {}, &Met<Key>::key, &Met<Key>::key);
      lists[2 * apart * pair] = std::move(both);
    });
  }
  const std::vector<Met<Key>>& all = lists[0];
  parallel_for(parts, threads, [&](int /*worker*/, int64_t number) {
    std::vector<int32_t> ranks(met[number].size());
    int32_t rank = 0;
    for (const Met<Key>& each : met[number]) {
      while (all[rank].key != each.key) ++rank;
      ranks[each.number] = rank;
    }
    const Line mine = part(number);
    for (int64_t k = mine.first; k < mine.end; ++k) labels[k] = labels[k] < 0 ? -1 : ranks[labels[k]];
  });
  std::vector<int64_t> places(all.size());
  std::ranges::transform(all, places.begin(), &Met<Key>::place);
  return places;
}

}  // namespace

std::vector<int64_t> label_numbers(const NumberKeys& keys, int32_t* labels, int threads) {
  const auto key_at = [keys](int64_t k) {
    return keys.is_missing(k) ? std::nullopt : std::optional(keys.sorted_as(k));
  };
  return label<uint64_t>(keys.count, key_at, labels, threads);
}

std::vector<int64_t> label_texts(int64_t count, const std::function<std::string_view(int64_t)>& text,
                                 int32_t* labels, int threads) {
  return label<std::string_view>(count, [&](int64_t k) { return std::optional(text(k)); }, labels, threads);
}

std::vector<int64_t> label_pairs(int64_t count, const int32_t* minor, int32_t* labels, int threads) {
  const auto key_at = [&](int64_t k) {
    const uint64_t both = (static_cast<uint64_t>(labels[k]) << 32) | static_cast<uint32_t>(minor[k]);
    return labels[k] < 0 || minor[k] < 0 ? std::nullopt : std::optional(both);
  };
  return label<uint64_t>(count, key_at, labels, threads);
}

}  // namespace onefold::cpu
