#include "text/letters.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace onefold::text {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

struct Character {
  utf8proc_int32_t code = 0;
  utf8proc_ssize_t length;  // not positive unless it is valid

  explicit Character(std::string_view text)
      : length(utf8proc_iterate(bytes_of(text), std::ssize(text), &code)) {}
};

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
  return lowered;
}

std::string escape_invalid(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string valid;
  while (!text.empty()) {
    const Character first(text);
    if (first.length > 0) {
      valid += text.substr(0, first.length);
    } else {
      valid += {'\\', 'x', kDigits[*bytes_of(text) / 16], kDigits[*bytes_of(text) % 16]};
    }
    text.remove_prefix(std::max<utf8proc_ssize_t>(first.length, 1));
  }
  return valid;
}

std::string name_key(std::string_view name) {
  // Composing sorts a letter's accents in quadratic time, and no name that is typed is so long.
  if (name.size() > 1024) return std::string(name);
  const std::string valid = escape_invalid(name);
  utf8proc_uint8_t* key = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(bytes_of(valid), std::ssize(valid), &key,
                   static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE));
  if (length < 0) throw std::bad_alloc();
  const std::unique_ptr<void, void (*)(void*)> owner(key, std::free);
  return {key, key + length};
}

std::string_view currency_sign(std::string_view text) {
  const Character first(text);
  return text.substr(
      0, first.length > 0 && utf8proc_category(first.code) == UTF8PROC_CATEGORY_SC ? first.length : 0);
}

std::vector<std::string_view> split_list(std::string_view list) {
  std::vector<std::string_view> items;
  for (std::size_t first = 0; first <= list.size();) {
    const std::size_t end = std::min(list.find(',', first), list.size());
    first = std::min(list.find_first_not_of(' ', first), end);
    const std::string_view item = list.substr(first, end - first);
    items.push_back(item.substr(0, item.find_last_not_of(' ') + 1));
    first = end + 1;
  }
  return items;
}

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 40);
  while (length < std::min<std::size_t>(text.size(), 43) && (text[length] & 0xc0) == 0x80) ++length;
  std::string quoted = "'";
  // A message ends at a NUL.
  for (const char letter : text.substr(0, length)) quoted += letter == 0 ? "\\x00" : std::string(1, letter);
  return quoted + (length < text.size() ? "...'" : "'");
}

}  // namespace onefold::text
