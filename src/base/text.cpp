#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <iomanip>

#include "onefold/error.hpp"

namespace onefold::detail {

std::string number_text(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string size_text(double bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return join(std::fixed, std::setprecision(unit == 0 ? 0 : 2), bytes, " ", kUnits[unit]);
}

std::string shape_text(std::span<const std::int64_t> shape) {
  std::string text = "(";
  for (const std::int64_t length : shape) text += join(text.size() > 1 ? ", " : "", length);
  return text + (shape.size() == 1 ? ",)" : ")");
}

std::size_t choose_by_name(std::string_view name, std::span<const std::string_view> names,
                           std::string_view kind) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::string known;
  for (std::size_t k = 0; k < names.size(); ++k) {
    if (std::ranges::equal(name, names[k], {}, lower, lower)) return k;
    known += join(k == 0 ? "" : ", ", names[k]);
  }
  throw ArgumentError(join("unknown ", kind, " '", name, "'; the known ones are ", known));
}

}  // namespace onefold::detail
