// Numbers the keys that occur, from 0 on. A key is bytes: a part for each of its columns.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace onefold::detail {

// A part has fewer than 2^32 bytes.
void append_part(std::string& key, std::string_view part);

// Takes the first part off a key.
std::string_view take_part(std::string_view& key);

std::string_view part_of(std::string_view key, std::size_t column);

// Keys end to end. Their lengths vary, and a branch on one would be mispredicted; so the short ones are
// copied, hashed and compared as kShort bytes, which can be read from the start of any.
class KeyList {
 public:
  static constexpr std::size_t kShort = 32;

  std::int64_t size() const { return std::ssize(starts_) - 1; }
  std::size_t bytes() const { return end_; }

  std::string_view operator[](std::int64_t number) const {
    return {bytes_.data() + starts_[number], starts_[number + 1] - starts_[number]};
  }

  // These two add to the next key. With `is_padded`, kShort bytes can be read from the part's start.
  void add_bytes(std::string_view bytes) { bytes.copy(room_for(bytes.size()), bytes.size()); }
  void add_part(std::string_view part, bool is_padded = false) {
    const auto length = static_cast<std::uint32_t>(part.size());
    char* to = room_for(sizeof length + part.size());
    std::memcpy(to, &length, sizeof length);
    if (is_padded && length <= kShort) {
      std::memcpy(to + sizeof length, part.data(), kShort);
    } else {
      part.copy(to + sizeof length, length);
    }
  }

  // One that is not whole becomes empty.
  void end_key(bool is_whole = true) { starts_.push_back(end_ = is_whole ? end_ : starts_.back()); }

  void clear() {
    starts_.resize(1);
    end_ = 0;
  }

 private:
  char* room_for(std::size_t bytes) {
    if (end_ + bytes + kShort > bytes_.size()) grow(bytes);
    end_ += bytes;
    return bytes_.data() + (end_ - bytes);
  }

  void grow(std::size_t more);

  std::vector<char> bytes_ = std::vector<char>(kShort);
  std::size_t end_ = 0;
  std::vector<std::size_t> starts_ = {0};
};

class KeyIndex {
 public:
  std::int64_t size() const { return keys_.size(); }
  std::string_view operator[](std::int64_t number) const { return keys_[number]; }
  std::size_t key_bytes() const { return keys_.bytes(); }

  // A new key gets the next. Throws OutOfMemory.
  std::int64_t number_of(std::string_view key);

  // The same for each, but -1 for an empty one.
  void find_numbers(const KeyList& keys, std::vector<std::int64_t>& numbers);

  // The keys' numbers, in the order of the first part's bytes, then the second's, and so on.
  std::vector<std::int64_t> sorted() const;

 private:
  struct Cell {
    std::uint64_t hash = 0;
    std::int64_t number = -1;
  };

  // For a key of a KeyList.
  std::int64_t find(std::string_view key, std::uint64_t hash);
  void add(std::string_view key, Cell& empty, std::uint64_t hash);

  KeyList keys_;
  std::vector<Cell> cells_ = std::vector<Cell>(16);  // a power of two
};

}  // namespace onefold::detail
