// What the byte forms of a Summary share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include "onefold/summary.hpp"

namespace onefold::detail {

inline constexpr std::string_view kSummaryMagic = "1FOLDSUM";
inline constexpr std::size_t kSummaryPrefixBytes = 12;  // that and the version

inline constexpr std::uint32_t kSummaryOfWhole = 1;
inline constexpr std::uint32_t kSummaryAlongAxes = 2;

inline constexpr std::size_t kSummaryBytes = 952;  // of a whole array's

// Throws FileError unless it is one of those.
std::uint32_t summary_version(std::span<const std::byte> bytes);

// That of a whole array, in whatever type it was saved with.
SummaryState whole_summary_from(std::span<const std::byte> bytes);

// Of at least 8 bytes.
bool ends_in_checksum(std::span<const std::byte> bytes);

[[noreturn]] void refuse_summary(std::string_view cause);
void require_consistent(bool holds);

}  // namespace onefold::detail
