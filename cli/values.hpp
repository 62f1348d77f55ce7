// The values of options. Each parser throws ArgumentError, quoting the text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ranks.hpp"
#include "onefold/device.hpp"

namespace onefold::cli {

// Decimal only: 010 is ten.
std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most);

double parse_real(std::string_view text);

// Separated by commas.
std::vector<double> parse_reals(std::string_view text);

// None for "auto". A bare "cuda" is own_gpu().
std::optional<Device> parse_device(const std::string& given, const detail::Ranks& ranks);

// The ranks on a machine take its GPUs in turn.
Device own_gpu(const detail::Ranks& ranks);

// K, KB and KiB all mean 1024, and so on.
std::int64_t parse_size(const std::string& text);

}  // namespace onefold::cli
