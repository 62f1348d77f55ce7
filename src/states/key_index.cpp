#include "states/key_index.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "onefold/exact/portable.hpp"

namespace onefold::detail {

namespace {

constexpr size_t kShort = KeyList::kShort;

using ShortKey = std::array<uint64_t, kShort / 8>;

// With zeros after it.
ONEFOLD_HOST_INLINE ShortKey short_key(const char* start, size_t length) {
  static constexpr auto kMasks = [] {
    std::array<unsigned char, 2 * kShort> bytes{};
    std::fill_n(bytes.begin(), kShort, 0xff);
    return bytes;
  }();
  ShortKey words;
  for (size_t k = 0; k < words.size(); ++k) {
    uint64_t mask = 0;
    std::memcpy(&words[k], start + (8 * k), 8);
    std::memcpy(&mask, kMasks.data() + kShort - length + (8 * k), 8);
    words[k] &= mask;
  }
  return words;
}

// They differ from run to run, so that no file is slow every time. No result depends on them.
const ShortKey& seeds() {
  static const ShortKey kSeeds = [] {
    std::random_device device;
    ShortKey words;
    for (uint64_t& word : words) word = (uint64_t{device()} << 32) | device();
    return words;
  }();
  return kSeeds;
}

ONEFOLD_HOST_INLINE uint64_t mixed(uint64_t a, uint64_t b) {
  const uint128 product = uint128{a} * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

ONEFOLD_HOST_INLINE uint64_t hash_of(std::string_view key, const ShortKey& seed) {
  uint64_t hash = 0;
  for (size_t done = 0; done < key.size(); done += kShort) {
    const ShortKey words = short_key(key.data() + done, std::min(key.size() - done, kShort));
    hash = mixed(
        mixed(words[0] ^ seed[0], words[1] ^ seed[1] ^ hash) ^ mixed(words[2] ^ seed[2], words[3] ^ seed[3]),
        0x9e3779b97f4a7c15);
  }
  return hash;
}

ONEFOLD_HOST_INLINE bool are_equal(std::string_view a, std::string_view b) {
  if (a.size() != b.size() || a.size() > kShort) return a == b;
  const ShortKey first = short_key(a.data(), a.size());
  const ShortKey second = short_key(b.data(), b.size());
  uint64_t differences = 0;
  for (size_t k = 0; k < first.size(); ++k) differences |= first[k] ^ second[k];
  return differences == 0;
}

}  // namespace

void append_part(std::string& key, std::string_view part) {
  const auto length = static_cast<uint32_t>(part.size());
  key.append(reinterpret_cast<const char*>(&length), sizeof length).append(part);
}

std::string_view take_part(std::string_view& key) {
  uint32_t length = 0;
  std::memcpy(&length, key.data(), sizeof length);
  const std::string_view part = key.substr(sizeof length, length);
  key.remove_prefix(sizeof length + length);
  return part;
}

std::string_view part_of(std::string_view key, size_t column) {
  for (; column > 0; --column) take_part(key);
  return take_part(key);
}

void KeyList::grow(size_t more) {
  const size_t bytes = 2 * (end_ + more + kShort);
  if (bytes > 1 << 20)
    require_host_memory(static_cast<double>(bytes), join("holding over ", size(), " keys"));
  bytes_.resize(bytes);
}

ONEFOLD_HOST_INLINE int64_t KeyIndex::find(std::string_view key, uint64_t hash) {
  for (uint64_t at = hash;; ++at) {
    Cell& cell = cells_[at & (cells_.size() - 1)];
    if (cell.number < 0) [[unlikely]] {
      add(key, cell, hash);
      return size() - 1;
    }
    if (cell.hash == hash && are_equal(keys_[cell.number], key)) return cell.number;
  }
}

int64_t KeyIndex::number_of(std::string_view key) {
  const std::string padded = std::string(key).append(kShort, 0);
  key = {padded.data(), key.size()};
  return find(key, hash_of(key, seeds()));
}

void KeyIndex::find_numbers(const KeyList& keys, std::vector<int64_t>& numbers) {
  constexpr int64_t kBatch = 64;  // whose cells are fetched together
  const ShortKey seed = seeds();
  numbers.resize(keys.size());
  for (int64_t first = 0; first < keys.size(); first += kBatch) {
    const int64_t count = std::min(kBatch, keys.size() - first);
    uint64_t hashes[kBatch];
    for (int64_t k = 0; k < count; ++k) {
      hashes[k] = hash_of(keys[first + k], seed);
      __builtin_prefetch(&cells_[hashes[k] & (cells_.size() - 1)]);
    }
    for (int64_t k = 0; k < count; ++k)
      numbers[first + k] = keys[first + k].empty() ? -1 : find(keys[first + k], hashes[k]);
  }
}

void KeyIndex::add(std::string_view key, Cell& empty, uint64_t hash) {
  keys_.add_bytes(key);
  keys_.end_key();
  empty = {hash, size() - 1};
  // A key that is not in its first cell costs a misprediction, which a small table can afford to make rare.
  if ((cells_.size() < 1 << 15 ? 16 : 2) * size() <= std::ssize(cells_)) return;
  if (cells_.size() > 1 << 15)
    require_host_memory(2.0 * sizeof(Cell) * static_cast<double>(cells_.size()),
                        join("holding over ", size(), " keys"));
  std::vector<Cell> cells(2 * cells_.size());
  for (const Cell& cell : cells_) {
    if (cell.number < 0) continue;
    size_t at = cell.hash;
    while (cells[at & (cells.size() - 1)].number >= 0) ++at;
    cells[at & (cells.size() - 1)] = cell;
  }
  cells_ = std::move(cells);
}

std::vector<int64_t> KeyIndex::sorted() const {
  std::vector<int64_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t first, int64_t second) {
    for (std::string_view a = (*this)[first], b = (*this)[second]; !a.empty();) {
      if (const int sign = take_part(a).compare(take_part(b)); sign != 0) return sign < 0;
    }
    return false;
  });
  return order;
}

}  // namespace onefold::detail
