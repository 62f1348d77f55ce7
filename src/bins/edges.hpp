// The edges of histograms. These functions throw ArgumentError, naming `operation`.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace onefold::detail {

inline constexpr std::int64_t kMostBins = std::int64_t{1} << 26;

// NumPy's float64 edges, also where `high - low` overflows. An empty range is widened by 0.5 each way.
std::vector<double> even_edges(const char* operation, double low, double high, std::int64_t bins);

// A range may not end before it starts.
void check_order(const char* operation, double low, double high);

// Edges may repeat or be infinite; they may not decrease or be NaN.
void check_edges(const char* operation, std::span<const double> edges);

}  // namespace onefold::detail
