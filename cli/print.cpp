#include "print.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "onefold/detail/element.hpp"
#include "onefold/error.hpp"

namespace onefold::cli {

namespace {

bool silent = false;

}  // namespace

Value real_value(double number) {
  std::string text = fmt::format("{}", number);
  if (!std::isfinite(number)) return {text, '"' + text + '"'};
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return {text, text};
}

Value integer_value(Int128 number) {
  const std::string text = number.to_string();
  return {text, number.fits<std::int64_t>() || number.fits<std::uint64_t>() ? text : '"' + text + '"'};
}

Value text_value(std::string_view text) {
  return {printable(text),
          nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)};
}

Value element_value(DType type, const void* element) {
  return detail::visit(type, [&]<class T>() {
    T stored{};
    std::memcpy(&stored, element, sizeof stored);
    const detail::Widened<T> value = stored;
    if constexpr (detail::Floating<T>) {
      return real_value(value);
    } else {
      return integer_value(value);
    }
  });
}

// The character at the start, if it would turn the rest of a terminal's line round; else 0.
static int direction_mark(std::string_view text) {
  if (text.size() < 3 || !(text.starts_with("\xe2\x80") || text.starts_with("\xe2\x81"))) return 0;
  const int code = 0x2000 | ((text[1] & 0x3f) << 6) | (text[2] & 0x3f);
  return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

std::string printable(std::string_view text) {
  std::string safe;
  for (std::size_t k = 0; k < text.size(); ++k) {
    const auto byte = static_cast<unsigned char>(text[k]);
    const auto next = static_cast<unsigned char>(k + 1 < text.size() ? text[k + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {
      safe += fmt::format("\\u{:04x}", next);
      ++k;
    } else if (const int mark = direction_mark(text.substr(k)); mark != 0) {
      safe += fmt::format("\\u{:04x}", mark);
      k += 2;
    } else {
      safe += byte < 0x20 || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, text[k]);
    }
  }
  return safe;
}

void print_json(std::int64_t count, const std::function<Record(std::int64_t)>& record_at) {
  fmt::print("[\n");
  for (std::int64_t k = 0; k < count; ++k) {
    std::vector<std::string> fields;
    for (const auto& [name, value] : record_at(k))
      fields.push_back(fmt::format("\"{}\": {}", name, value.json));
    fmt::print("  {{{}}}{}\n", fmt::join(fields, ", "), k + 1 < count ? "," : "");
  }
  fmt::print("]\n");
}

void print_json(const std::vector<Record>& records) {
  print_json(std::ssize(records), [&](std::int64_t k) { return records[k]; });
}

void print_message(std::string_view text) {
  if (!silent) print_failure(text);
}

void print_notes(const std::vector<std::string>& notes) {
  constexpr std::size_t kMost = 20;
  for (std::size_t k = 0; k < std::min(notes.size(), kMost); ++k) print_message("note: " + notes[k]);
  if (notes.size() > kMost) print_message(fmt::format("note: and {} more notes", notes.size() - kMost));
}

void fall_silent() {
  silent = true;
  if (std::freopen("/dev/null", "w", stdout) == nullptr) throw FileError("cannot open /dev/null");
}

void print_failure(std::string_view text) {
  // Unlike fmt::print, this does not throw: there is nowhere left to report a failure.
  std::fputs(fmt::format("onefold: {}\n", printable(text)).c_str(), stderr);
}

void Stopwatch::report(std::int64_t bytes, Device device) const {
  const double elapsed = seconds();
  print_message(fmt::format("{:.6f} s, {:.2f} GB/s, {}", elapsed, static_cast<double>(bytes) / elapsed / 1e9,
                            device.name()));
}

}  // namespace onefold::cli
