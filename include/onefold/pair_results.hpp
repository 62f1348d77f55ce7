// The arguments and the results of the outputs that store no pairs. See docs/pair-summaries.md and
// docs/neighbours.md.
#pragma once

#include <concepts>
#include <optional>
#include <vector>

#include "onefold/view.hpp"

namespace onefold {

/// NumPy's `linspace(low, high, bins + 1)`. Throws ArgumentError unless the edges increase.
std::vector<double> even_edges(std::int64_t bins, double low, double high);

/// The radius of a search, from any number. A float32 admits every pair whose distance rounds to it, so a
/// distance that was returned finds its own pair.
struct Radius {
  double value;
  bool is_float32;

  template <std::convertible_to<double> Number>
  Radius(const Number& number)
      : value(static_cast<double>(number)), is_float32(std::same_as<Number, float>) {}

  /// For a number that has lost its type, as in text.
  Radius(double number, bool float32) : value(number), is_float32(float32) {}
};

/// A value for each point: an array for one input, and `{a, b}` for two. On the host or on a GPU.
struct PerPoint {
  std::optional<ArrayView> first;
  std::optional<ArrayView> second;

  PerPoint() = default;

  template <Input Array>
  PerPoint(const Array& values) : first(view(values, {-1}).untyped()) {}

  template <Input A, Input B>
  PerPoint(const A& a, const B& b) : first(view(a, {-1}).untyped()), second(view(b, {-1}).untyped()) {}
};

struct PairHistogramOptions {
  PerPoint weights = {};  ///< a pair weighs the float64 product of its two
  PerPoint labels = {};   ///< integers from 0 to 255: there is a histogram for each two of them
};

struct VariogramOptions {
  std::vector<double> direction = {};  ///< only the pairs that lie along this vector, either way round
  double tolerance = 22.5;             ///< the greatest angle between the two, in degrees
  bool skip_nan = false;               ///< a point whose value is NaN is left out
};

/// The arrays are in C order, of shape {bins}, or with labels {labels, labels, bins}. Of one input, [s][t]
/// and [t][s] both hold the pairs of an s and a t. With per_frame(), the frames are one more axis in front.
struct PairHistogram {
  std::vector<std::int64_t> counts;
  std::vector<double> edges;
  std::vector<double> sums;  ///< of the weights, exact and rounded once; empty without them
  Shape shape;
  std::int64_t outside = 0;  ///< the pairs in no bin
};

/// The radial distribution function, in the shape of its counts.
struct Rdf {
  std::vector<double> g;
  std::vector<std::int64_t> counts;
  std::vector<double> edges;
  Shape shape;
  std::int64_t outside = 0;
};

struct Variogram {
  std::vector<double> semivariance;  ///< half the mean squared difference; NaN in an empty bin
  std::vector<std::int64_t> counts;
  std::vector<double> edges;
  std::int64_t outside = 0;
};

/// k for each row, the nearest first.
template <class R>
struct Neighbours {
  std::vector<R> distances;
  std::vector<std::int64_t> indices;
};

template <class R>
struct Hit {
  std::int64_t i;
  std::int64_t j;
  R distance;
};

/// Sorted by (i, j).
template <class R>
struct Hits {
  std::vector<std::int64_t> i;
  std::vector<std::int64_t> j;
  std::vector<R> distances;
};

/// The same, with the vector from point i to point j of each, one after another.
template <class R>
struct HitsAndVectors {
  std::vector<std::int64_t> i;
  std::vector<std::int64_t> j;
  std::vector<R> distances;
  std::vector<R> vectors;
};

struct CsrOptions {
  bool vectors = false;
  bool nearest_first = false;  ///< in each row, in place of the order of the indices
};

/// Compressed sparse rows: the hits of row r are [offsets[r], offsets[r + 1]).
template <class R>
struct CsrHits {
  std::vector<std::int64_t> offsets;
  std::vector<std::int64_t> indices;
  std::vector<R> distances;
  std::vector<R> vectors;  ///< empty unless they were asked for
};

struct ListOptions {
  bool csr = false;
  bool vectors = false;
  bool nearest_first = false;
};

/// Any of those lists, in GPU memory.
template <class R>
struct DeviceHits {
  DeviceArray<std::int64_t> rows;  ///< each hit's i, or with `csr` the offsets
  DeviceArray<std::int64_t> columns;
  DeviceArray<R> distances;
  DeviceArray<R> vectors;
};

}  // namespace onefold
