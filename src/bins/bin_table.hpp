// A Binning on the host, with the table that it points to.
#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "base/float_mode.hpp"
#include "bins/binning.hpp"

namespace onefold::detail {

template <class Real>
class BinTable {
 public:
  // `edges` have passed check_edges().
  explicit BinTable(std::span<const double> edges) : starts_(edges.size()) {
    const DefaultFloatMode mode;
    constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
    const int bins = static_cast<int>(edges.size()) - 1;
    binning_ = {starts_.data(),
                bins,
                bins < 1 << 22,
                static_cast<Real>(edges.front()),
                static_cast<Real>(bins / (edges.back() - edges.front())),
                edges.back()};
    binning_.even &= std::isfinite(binning_.origin) && std::isnormal(binning_.scale);
    for (int k = 0; k <= bins; ++k) {
      const auto nearest = static_cast<Real>(edges[k]);
      const bool is_before = k < bins ? nearest < edges[k] : nearest <= edges[k];
      starts_[k] = is_before ? std::nextafter(nearest, kInfinity) : nearest;
      binning_.even = binning_.even && binning_.nearest_edge(nearest) == k;
      binning_.blur = greater(binning_.blur, std::abs(binning_.beyond(k, starts_[k])));
    }
    // Nothing is above an infinite edge, and no value compares with NaN.
    if (edges.back() == kInfinity) starts_.back() = std::numeric_limits<Real>::quiet_NaN();
  }

  BinTable(const BinTable&) = delete;
  BinTable& operator=(const BinTable&) = delete;

  const Binning<Real>& binning() const { return binning_; }

 private:
  std::vector<Real> starts_;
  Binning<Real> binning_;
};

// The edges of even bins from the least to the greatest element, which are given as their bits. Throws
// ArgumentError unless both are finite.
std::vector<double> edges_around(const char* operation, DType type, uint64_t least, uint64_t greatest,
                                 int64_t bins);

}  // namespace onefold::detail
