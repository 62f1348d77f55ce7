#include "bins/edges.hpp"

#include <cmath>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

void check_bin_count(const char* operation, std::int64_t bins) {
  if (bins < 1 || bins > kMostBins) {
    throw ArgumentError(join(operation, ": there are ", bins, " bins; there must be from 1 to ", kMostBins));
  }
}

[[noreturn]] void refuse_range(const char* operation, double low, double high, const std::string& cause) {
  throw ArgumentError(
      join(operation, ": the range [", number_text(low), ", ", number_text(high), "] ", cause));
}

}  // namespace

void check_order(const char* operation, double low, double high) {
  const DefaultFloatMode mode;
  if (low > high) refuse_range(operation, low, high, "ends before it starts");
}

std::vector<double> even_edges(const char* operation, double low, double high, std::int64_t bins) {
  const DefaultFloatMode mode;
  check_bin_count(operation, bins);
  if (!std::isfinite(low) || !std::isfinite(high)) refuse_range(operation, low, high, "is not finite");
  check_order(operation, low, high);
  const double first = low == high ? low - 0.5 : low;
  const double last = low == high ? high + 0.5 : high;
  // Where the width overflows both ends are large, so halving them is exact.
  const double scale = std::isfinite(last - first) ? 1 : 2;
  const double step = ((last / scale) - (first / scale)) / static_cast<double>(bins);
  std::vector<double> edges(bins + 1, last);
  for (std::int64_t k = bins - 1; k >= 0; --k) {
    edges[k] = ((static_cast<double>(k) * step) + (first / scale)) * scale;
    if (edges[k] >= edges[k + 1])
      refuse_range(operation, low, high, join("is too narrow for ", bins, " bins"));
  }
  return edges;
}

void check_edges(const char* operation, std::span<const double> edges) {
  const DefaultFloatMode mode;
  if (edges.size() < 2) {
    throw ArgumentError(join(operation, ": a bin needs 2 edges, and ", edges.size(), " are given"));
  }
  check_bin_count(operation, std::ssize(edges) - 1);
  for (std::size_t k = 0; k < edges.size(); ++k) {
    if (std::isnan(edges[k])) throw ArgumentError(join(operation, ": edge ", k, " is NaN"));
    if (k > 0 && edges[k] < edges[k - 1]) {
      throw ArgumentError(join(operation, ": the edges decrease, from ", number_text(edges[k - 1]), " to ",
                               number_text(edges[k]), " at edge ", k));
    }
  }
}

}  // namespace onefold::detail
