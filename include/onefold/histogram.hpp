// Histograms of all the elements of an array. The edges that come back decide every bin, by exact comparison.
#pragma once

#include <optional>

#include "onefold/bins.hpp"
#include "onefold/core/reduction.hpp"

namespace onefold {

/// A number of even bins over the data's range, `even_bins(count, low, high)`, or a vector of edges.
struct BinRule {
  std::int64_t count = 0;
  std::optional<std::pair<double, double>> range;
  std::optional<std::vector<double>> edges;
  std::optional<ArrayView> mask;

  template <std::integral Count>
  BinRule(Count bins) : count(static_cast<std::int64_t>(bins)) {}
  BinRule(std::vector<double> given) : edges(std::move(given)) {}

  /// Only elements whose byte in `admitted` is not 0 count. It is broadcast to the input's shape.
  template <Strided Mask>
  [[nodiscard]] BinRule where(const Mask& admitted) const {
    BinRule changed = *this;
    changed.mask = detail::untyped(admitted);
    return changed;
  }
};

inline BinRule even_bins(std::int64_t count, double low, double high) {
  BinRule rule(count);
  rule.range = {low, high};
  return rule;
}

namespace detail {

// Checks the rule, and gives its edges for no data.
std::vector<double> edges_for(const BinRule& rule);

// A total is an int64 count, or with weights their float64 sum.
enum class BinValue : uint8_t { total, density };

// A checked call, whose number of bins is known. Making one reads no array.
class HistogramCall {
 public:
  HistogramCall(Operands operands, const BinRule& rule, BinValue value, const Options& options);

  int64_t bins() const { return std::ssize(edges_) - 1; }

  // Returns the edges. Finding the data's range waits for the stream.
  std::vector<double> run(void* result, const Context& context) &&;

  // For a struct of onefold/bins.hpp, whose first member is of T.
  template <class Result, class T>
  Result to_host(int threads) && {
    std::vector<T> values(bins());
    std::vector<double> edges = std::move(*this).run(values.data(), Context::on_host(threads));
    return {std::move(values), std::move(edges)};
  }

 private:
  void fit_edges_to_data(const Context& context);
  void count(void* result, const Context& context) const;
  void weigh(const ArrayView& weights, void* result, const Context& context) const;

  Operands operands_;
  std::optional<ArrayView> mask_;
  std::vector<double> edges_;
  bool has_range_;
  BinValue value_;
  bool skip_nan_;
};

}  // namespace detail

/// Waits. With a range or edges, NaNs and outliers are not counted; without, a NaN needs `skip_nan`.
template <Strided Values>
Histogram histogram(const Values& values, const BinRule& bins, const Options& options = {}) {
  detail::HistogramCall call({detail::untyped(values)}, bins, detail::BinValue::total, options);
  return std::move(call).to_host<Histogram, std::int64_t>(options.threads);
}

/// Writes the counts to your GPU memory, and returns the edges.
template <Strided Values>
std::vector<double> histogram(On where, const Values& values, const BinRule& bins, Into<std::int64_t> counts,
                              const Options& options = {}) {
  return detail::HistogramCall({detail::untyped(values)}, bins, detail::BinValue::total, options)
      .run(counts.pointer, detail::Context::queued(where));
}

/// Waits. `weights` has the shape of `values`, and any element type.
template <Strided Values, Strided Weights>
WeightedHistogram weighted_histogram(const Values& values, const Weights& weights, const BinRule& bins,
                                     const Options& options = {}) {
  detail::HistogramCall call({detail::untyped(values), detail::untyped(weights)}, bins,
                             detail::BinValue::total, options);
  return std::move(call).to_host<WeightedHistogram, double>(options.threads);
}

/// Writes the sums to your GPU memory, and returns the edges. Unless captured, waits for the stream.
template <Strided Values, Strided Weights>
std::vector<double> weighted_histogram(On where, const Values& values, const Weights& weights,
                                       const BinRule& bins, Into<double> sums, const Options& options = {}) {
  return detail::HistogramCall({detail::untyped(values), detail::untyped(weights)}, bins,
                               detail::BinValue::total, options)
      .run(sums.pointer, detail::Context::queued(where));
}

/// Waits. `values` may be `weighted(values, weights)`, of one shape. The total is that of the bins.
template <detail::MaybeWeighted Values>
DensityHistogram density_histogram(const Values& values, const BinRule& bins, const Options& options = {}) {
  detail::HistogramCall call(detail::OperandsOf<Values>::of(values), bins, detail::BinValue::density,
                             options);
  return std::move(call).to_host<DensityHistogram, double>(options.threads);
}

/// Writes the densities to your GPU memory, and returns the edges.
template <detail::MaybeWeighted Values>
std::vector<double> density_histogram(On where, const Values& values, const BinRule& bins,
                                      Into<double> densities, const Options& options = {}) {
  return detail::HistogramCall(detail::OperandsOf<Values>::of(values), bins, detail::BinValue::density,
                               options)
      .run(densities.pointer, detail::Context::queued(where));
}

}  // namespace onefold
