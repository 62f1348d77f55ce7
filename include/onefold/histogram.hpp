// Histograms of all the elements of an array. The edges that come back decide every bin, by exact comparison.
#pragma once

#include <optional>

#include "onefold/array.hpp"
#include "onefold/bins.hpp"
#include "onefold/core/context.hpp"
#include "onefold/options.hpp"

namespace onefold {

/// A number of even bins over the data's range, `even_bins(count, low, high)`, or a vector of edges.
struct BinRule {
  std::int64_t count = 0;
  std::optional<std::pair<double, double>> range;
  std::optional<std::vector<double>> edges;

  template <std::integral Count>
  BinRule(Count bins) : count(static_cast<std::int64_t>(bins)) {}
  BinRule(std::vector<double> given) : edges(std::move(given)) {}
};

inline BinRule even_bins(std::int64_t count, double low, double high) {
  BinRule rule(count);
  rule.range = {low, high};
  return rule;
}

namespace detail {

// Finding the data's range waits for the stream.
std::vector<double> edges_for(const ArrayView& values, const BinRule& rule, const Options& options,
                              Stream stream);

// Both take edges from edges_for().
void count_bins(const ArrayView& values, const std::vector<double>& edges, const Options& options,
                int64_t* counts, Context context);
void weigh_bins(const ArrayView& values, const ArrayView& weights, const std::vector<double>& edges,
                const Options& options, double* sums, Context context);

}  // namespace detail

/// Waits. With a range or edges, NaNs and outliers are not counted; without, a NaN needs `skip_nan`.
template <Strided Values>
Histogram histogram(const Values& values, const BinRule& bins, const Options& options = {}) {
  const ArrayView input = detail::untyped(values);
  Histogram result{{}, detail::edges_for(input, bins, options, nullptr)};
  result.counts.resize(result.edges.size() - 1);
  detail::count_bins(input, result.edges, options, result.counts.data(), detail::Context::on_host());
  return result;
}

/// Writes the counts to your GPU memory, and returns the edges.
template <Strided Values>
std::vector<double> histogram(On where, const Values& values, const BinRule& bins, Into<std::int64_t> counts,
                              const Options& options = {}) {
  const ArrayView input = detail::untyped(values);
  std::vector<double> edges = detail::edges_for(input, bins, options, where.stream);
  detail::count_bins(input, edges, options, counts.pointer, detail::Context::queued(where));
  return edges;
}

/// Waits. `weights` has the shape of `values`, and any element type.
template <Strided Values, Strided Weights>
WeightedHistogram weighted_histogram(const Values& values, const Weights& weights, const BinRule& bins,
                                     const Options& options = {}) {
  const ArrayView input = detail::untyped(values);
  WeightedHistogram result{{}, detail::edges_for(input, bins, options, nullptr)};
  result.sums.resize(result.edges.size() - 1);
  detail::weigh_bins(input, detail::untyped(weights), result.edges, options, result.sums.data(),
                     detail::Context::on_host());
  return result;
}

/// Writes the sums to your GPU memory, and returns the edges. Waits for the stream once, before it adds.
template <Strided Values, Strided Weights>
std::vector<double> weighted_histogram(On where, const Values& values, const Weights& weights,
                                       const BinRule& bins, Into<double> sums, const Options& options = {}) {
  const ArrayView input = detail::untyped(values);
  std::vector<double> edges = detail::edges_for(input, bins, options, where.stream);
  detail::weigh_bins(input, detail::untyped(weights), edges, options, sums.pointer,
                     detail::Context::queued(where));
  return edges;
}

}  // namespace onefold
