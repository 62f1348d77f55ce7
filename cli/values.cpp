#include "values.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "text/letters.hpp"

namespace onefold::cli {
namespace {

using detail::join, text::lower_case;

// from_chars takes no plus sign.
std::string_view without_plus(std::string_view text) {
  return text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
}

}  // namespace

std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::string_view digits = without_plus(text);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size() || value < least || value > most) {
    throw ArgumentError(join("'", text, "' is not a whole number from ", least, " to ", most));
  }
  return value;
}

double parse_real(std::string_view text) {
  const std::string_view digits = without_plus(text);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size()) {
    throw ArgumentError(join("'", text, "' is not a number"));
  }
  return value;
}

std::vector<double> parse_reals(std::string_view text) {
  std::vector<double> values;
  for (const std::string_view item : text::split_list(text)) values.push_back(parse_real(item));
  return values;
}

Device own_gpu(const detail::Ranks& ranks) {
  const std::vector<GpuInfo> usable = gpus();
  return Device::cuda(usable.empty() ? 0 : usable[ranks.neighbour % usable.size()].index);
}

std::optional<Device> parse_device(const std::string& given, const detail::Ranks& ranks) {
  const std::string text = lower_case(given);
  if (text == "auto") return std::nullopt;
  if (text == "cpu") return Device::cpu();
  if (text == "cuda") return own_gpu(ranks);
  if (text.starts_with("cuda:"))
    return Device::cuda(static_cast<int>(parse_integer(text.substr(5), 0, 1023)));
  throw ArgumentError(join("'", given, "' is not auto, cpu, cuda or cuda:N"));
}

std::int64_t parse_size(const std::string& text) {
  double bytes = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), bytes).ptr;
  std::string unit = lower_case(end);
  std::erase(unit, ' ');
  if (const std::size_t power = std::string_view("kmgt").find(unit[0]); power != std::string_view::npos) {
    bytes *= static_cast<double>(std::int64_t{1024} << (10 * power));
    unit.erase(0, unit[1] == 'i' ? 2 : 1);
  }
  if ((!unit.empty() && unit != "b") || !(bytes >= 4096 && bytes < 0x1p62)) {
    throw ArgumentError(join("'", text, "' is not a size of at least 4K, such as 512M or 2G"));
  }
  return static_cast<std::int64_t>(bytes);
}

}  // namespace onefold::cli
