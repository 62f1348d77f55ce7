#include "print.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "onefold/error.hpp"
#include "onefold/exact/float.hpp"
#include "text/letters.hpp"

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
  Value value{printable(text), nlohmann::json(text::escape_invalid(text)).dump(-1, ' ', true), "\""};
  // A spreadsheet takes a cell that starts so for a formula, even in quotes, unless an apostrophe comes
  // first.
  const std::size_t start = value.text.find_first_not_of(' ');
  if (start != std::string::npos && value.text.find_first_of("=+-@") == start) value.quoted += '\'';
  for (const char letter : value.text) value.quoted.append(letter == '"' ? 2 : 1, letter);
  value.quoted += '"';
  return value;
}

Value edge_value(const std::vector<double>& edges, std::size_t k, bool exact) {
  const double edge = edges[k];
  if (exact || !std::isfinite(edge)) return real_value(edge);
  const double width =
      std::min(k > 0 ? edge - edges[k - 1] : HUGE_VAL, k + 1 < edges.size() ? edges[k + 1] - edge : HUGE_VAL);
  // Even edges can miss 0 by a rounding error.
  if (k > 0 && edges[k - 1] < 0 && std::abs(edge) < 1e-12 * width && std::isfinite(width))
    return real_value(0);
  // No digit before the point is rounded away where they are all printed.
  const int whole_digits =
      std::abs(edge) < 1e16 ? static_cast<int>(fmt::formatted_size("{:.0f}", std::abs(edge))) : 0;
  for (int digits = std::max(whole_digits, 6); digits < 17; ++digits) {
    const double rounded = std::strtod(fmt::format("{:.{}g}", edge, digits).c_str(), nullptr);
    if (std::abs(rounded - edge) <= width / 1000) return real_value(rounded);
  }
  return real_value(edge);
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

std::string printable(std::string_view given) {
  const std::string text = text::escape_invalid(given);
  std::string safe;
  for (std::size_t k = 0; k < text.size(); ++k) {
    const auto byte = static_cast<unsigned char>(text[k]);
    const auto next = static_cast<unsigned char>(k + 1 < text.size() ? text[k + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {
      safe += fmt::format("\\u{:04x}", next);
      ++k;
    } else if (const int mark = direction_mark(std::string_view(text).substr(k)); mark != 0) {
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

void print_csv(std::int64_t count, const std::function<Record(std::int64_t)>& record_at) {
  for (std::int64_t k = 0; k < count; ++k) {
    const Record record = record_at(k);
    std::vector<std::string_view> names;
    std::vector<std::string_view> cells;
    for (const auto& [name, value] : record) {
      names.push_back(name);
      cells.emplace_back(value.csv());
    }
    if (k == 0) fmt::print("{}\n", fmt::join(names, ","));
    fmt::print("{}\n", fmt::join(cells, ","));
  }
}

void print_csv(const std::vector<Record>& records) {
  Record blank;
  const auto find = [](Record& record, std::string_view name) {
    return std::ranges::find(record, name, &Record::value_type::first);
  };
  for (const Record& record : records) {
    for (const auto& [name, value] : record) {
      if (find(blank, name) == blank.end()) blank.emplace_back(name, Value{});
    }
  }
  print_csv(std::ssize(records), [&](std::int64_t k) {
    Record filled = blank;
    for (const auto& [name, value] : records[k]) find(filled, name)->second = value;
    return filled;
  });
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
