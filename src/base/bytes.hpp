// Little-endian fields and a checksum, for the stored formats.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace onefold::detail {

// 64-bit FNV-1a. It detects damage, not forgery.
inline std::uint64_t checksum(std::span<const std::byte> bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::byte byte : bytes) hash = (hash ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  return hash;
}

struct ByteWriter {
  std::vector<std::byte> bytes;

  template <std::integral T>
  void put(T value) {
    for (std::size_t k = 0; k < sizeof(T); ++k) {
      bytes.push_back(static_cast<std::byte>(static_cast<std::uint64_t>(value) >> (8 * k)));
    }
  }

  void put_text(std::string_view text) {
    for (const char letter : text) put(letter);
  }
};

// The caller has checked the length.
struct ByteReader {
  std::span<const std::byte> rest;

  template <std::integral T>
  T take() {
    std::uint64_t value = 0;
    for (std::size_t k = 0; k < sizeof(T); ++k) value |= static_cast<std::uint64_t>(rest[k]) << (8 * k);
    rest = rest.subspan(sizeof(T));
    return static_cast<T>(value);
  }

  std::string_view take_text(std::size_t length) {
    const std::string_view text(reinterpret_cast<const char*>(rest.data()), length);
    rest = rest.subspan(length);
    return text;
  }
};

}  // namespace onefold::detail
