// What the byte forms of a Summary share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace onefold::detail {

inline constexpr std::string_view kSummaryMagic = "1FOLDSUM";
inline constexpr std::size_t kSummaryPrefixBytes = 12;  // that and the version

inline constexpr std::uint32_t kSummaryOfWhole = 1;
inline constexpr std::uint32_t kSummaryAlongAxes = 2;

// Throws FileError unless it is one of those.
std::uint32_t summary_version(std::span<const std::byte> bytes);

[[noreturn]] void refuse_summary(std::string_view cause);

}  // namespace onefold::detail
