#include "text/number.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace onefold::text {
namespace {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter; }

bool is_spelt(std::string_view text, std::string_view lower_cased) {
  return std::ranges::equal(text, lower_cased, {}, lower);
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::size_t move_digits(std::string_view& text, std::string& to) {
  const std::size_t count = std::ranges::find_if_not(text, is_digit) - text.begin();
  to += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

// The groups of three after the first. False if one has another length.
bool move_groups(std::string_view& text, std::string& to, std::string_view mark) {
  // Also the no-break, narrow and thin spaces and the typographic apostrophe.
  for (const std::string_view separator : std::initializer_list<std::string_view>{
           mark, " ", "'", "\xc2\xa0", "\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x99"}) {
    if (!text.starts_with(separator)) continue;
    while (take(text, separator)) {
      if (move_digits(text, to) != 3) return false;
    }
    break;
  }
  return true;
}

CellNumber number_of(const std::string& plain, bool whole, bool negative) {
  CellNumber number;
  const char* end = plain.data() + plain.size();
  // from_chars does not say whether a value out of range is too large or too small.
  if (std::from_chars(plain.data(), end, number.value).ec != std::errc{})
    number.value = std::strtod(plain.c_str(), nullptr);
  number.overflows = std::isinf(number.value);
  if (negative) number.value = -number.value;
  if (!whole) return number;
  const bool fits = std::from_chars(plain.data(), end, number.bits).ec == std::errc{};
  if (!fits || (negative && number.bits > std::uint64_t{1} << 63)) {
    number.kind = NumberKind::long_integer;
  } else {
    number.kind = negative || number.bits <= INT64_MAX ? NumberKind::int64 : NumberKind::uint64;
    if (negative) number.bits = -number.bits;
  }
  return number;
}

}  // namespace

std::optional<CellNumber> read_number(std::string_view text, char mark, bool grouped) {
  const bool negative = take(text, "-") || take(text, "\xe2\x88\x92");
  if (!negative) take(text, "+");
  if (is_spelt(text, "inf") || is_spelt(text, "infinity")) return CellNumber{negative ? -HUGE_VAL : HUGE_VAL};

  std::string plain;
  std::size_t digits = move_digits(text, plain);
  const char separator = grouped ? other_mark(mark) : ' ';
  if (!text.empty() && digits >= 1 && digits <= 3 && plain[0] != '0' &&
      !move_groups(text, plain, {&separator, 1})) {
    return std::nullopt;
  }
  const bool has_mark = take(text, {&mark, 1});
  if (has_mark) {
    plain += '.';
    const std::size_t decimals = move_digits(text, plain);
    if (decimals == 0 && mark == ',') return std::nullopt;  // "1," is part of a list
    digits += decimals;
  }
  if (digits == 0) return std::nullopt;
  // Fortran writes 1.5D+03.
  const bool has_exponent = !text.empty() && (lower(text[0]) == 'e' || (has_mark && lower(text[0]) == 'd'));
  if (has_exponent) {
    text.remove_prefix(1);
    const bool down = take(text, "-");
    if (!down) take(text, "+");
    plain += down ? "e-" : "e";
    if (move_digits(text, plain) == 0) return std::nullopt;
  }
  if (!text.empty()) return std::nullopt;
  return number_of(plain, !has_mark && !has_exponent, negative);
}

bool is_missing(std::string_view text, std::span<const std::string> others) {
  static constexpr std::string_view kUsual[] = {"",    "na",   "nan",  "null", "n/a",  "#n/a",
                                                "#na", "<na>", "none", "-nan", "+nan", "\\n"};
  return std::ranges::any_of(kUsual, [&](std::string_view usual) { return is_spelt(text, usual); }) ||
         std::ranges::find(others, text) != others.end();
}

Notated split_notation(std::string_view text) {
  if (is_spelt(text, "true") || is_spelt(text, "false"))
    return {"TRUE or FALSE", text.size() == 4 ? "1" : "0"};
  constexpr std::string_view kSpaces[] = {" ", "\xc2\xa0", "\xe2\x80\xaf"};
  std::string_view rest = text;
  const bool negative = take(rest, "-") || take(rest, "\xe2\x88\x92");
  if (!negative) take(rest, "+");
  if (const std::string_view sign = currency_sign(rest); !sign.empty()) {
    take(rest, sign);
    for (const std::string_view space : kSpaces) take(rest, space);
    return {sign, std::string(negative ? "-" : "").append(rest)};
  }
  const std::size_t end = text.find_last_of("0123456789") + 1;
  rest = text.substr(end);
  for (const std::string_view space : kSpaces) take(rest, space);
  if (rest.empty() || (rest != "%" && rest != currency_sign(rest))) return {{}, std::string(text)};
  return {rest, std::string(text.substr(0, end))};
}

}  // namespace onefold::text
