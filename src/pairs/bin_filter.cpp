#include "pairs/bin_filter.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace onefold::detail {
namespace {

// How far the edges are from even, in bins.
double unevenness(std::span<const double> edges, double inverse_step) {
  double most = 0;
  for (std::size_t k = 0; k < edges.size(); ++k) {
    most = std::max(most, std::abs(((edges[k] - edges[0]) * inverse_step) - static_cast<double>(k)));
  }
  return most;
}

}  // namespace

BinFinder bin_finder(std::span<const double> edges, const double* placed_edges) {
  const int bins = static_cast<int>(edges.size()) - 1;
  const double inverse_step = bins / (edges.back() - edges.front());
  const double uneven = std::isnormal(inverse_step) ? unevenness(edges, inverse_step) : 1;
  // The last term covers the roundings in comparing with it.
  return {placed_edges, bins, edges.front(), edges.back(), uneven < 1 ? inverse_step : 0, uneven + 0x1p-50};
}

std::optional<TermWindow> term_window(Term term, std::span<const double> rows,
                                      std::span<const double> columns, int top) {
  constexpr int kSample = 1024;
  if (std::abs(top) > 800) return std::nullopt;
  // Fewer words are quicker, but a term that misses them costs as much as about fifty that fit.
  for (const auto& [words, most_missed] :
       {std::pair{3, kSample / 512}, {TermWindow::kMostWords, kSample / 64}}) {
    const int lowest = top - TermWindow::kTopBits - (32 * (words - 1));
    std::minstd_rand random;
    int missed = 0;
    for (int k = 0; k < kSample; ++k) {
      const double value = rows[random() % rows.size()];
      const Decoded<double> found(term_of(term, value, columns[random() % columns.size()]));
      missed += found.magnitude != 0 && found.exponent + __builtin_ctzll(found.magnitude) < lowest ? 1 : 0;
    }
    if (missed <= most_missed) return TermWindow{words, lowest};
  }
  return std::nullopt;
}

std::optional<BinFilter> bin_filter(const HistogramSink& exact, const MetricPlan& metric, int dimensions,
                                    double magnitude, int most_cells) {
  const BinFinder& find = exact.find;
  const bool periodic = metric.formula == FormulaId::orthorhombic;
  // Within half the shortest lattice vector, an image that is surely in range is the nearest.
  const bool tilted = metric.formula == FormulaId::triclinic &&
                      find.high * find.high <= metric.in_double.inner_square * (1 + 0x1p-40);
  if (dimensions > kAxes || (!periodic && !tilted && metric.formula != FormulaId::euclidean))
    return std::nullopt;
  // Within these no float64 step of the filter overflows or underflows.
  if (find.low < 0 || find.inverse_step < 1e-100 || find.inverse_step > 1e100 || magnitude > 1e100)
    return std::nullopt;
  const double start = find.low * find.inverse_step;
  const double cells = std::ceil(start) + find.bins + 2;
  if (cells > std::min(most_cells, TileFilter::kMostCells)) return std::nullopt;
  // Float64 rounds a few times, by 2^-53 of the distance, or in a box of the unwrapped difference. A tilted
  // box has a few dozen roundings.
  const double rounding =
      (tilted ? 0x1p-43 : 0x1p-48) * (cells + (periodic || tilted ? magnitude * find.inverse_step : 0));
  const double error = 0x1p24 * (find.unevenness + rounding);
  if (!(error < TileFilter::kMostAdded / 2.0)) return std::nullopt;
  return BinFilter{exact, static_cast<int>(std::ceil(start)) + 1, std::ceil(start) - start - 0.5, error,
                   periodic};
}

}  // namespace onefold::detail
