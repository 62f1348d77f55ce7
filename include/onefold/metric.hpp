// What is computed for each pair: a metric on points, or an operation on values. docs/pairs.md defines each.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "onefold/detail/needs_cxx20.hpp"

namespace onefold {

/// A periodic cell.
class Box {
 public:
  /// No periodicity.
  Box() = default;

  /// One length for each coordinate. An infinite one leaves that axis open.
  Box(std::initializer_list<double> lengths) : Box(std::vector<double>(lengths)) {}
  explicit Box(const std::vector<double>& lengths);

  /// One lattice vector a row. A tilted box has 2 or 3 dimensions.
  static Box from_vectors(const std::vector<std::vector<double>>& rows);

  /// The cell of crystallography, with angles in degrees: alpha lies between b and c. Vector a is along x,
  /// and b in the plane of x and y.
  static Box from_lengths_and_angles(double a, double b, double c, double alpha, double beta, double gamma);

  int dimensions() const { return static_cast<int>(vectors_.size()); }
  const std::vector<std::vector<double>>& vectors() const { return vectors_; }
  bool is_tilted() const;
  double volume() const;

  /// The least distance between opposite faces.
  double least_width() const;

 private:
  std::vector<std::vector<double>> vectors_;
};

/// Which periodic images of a pair count, where a radius is past half the box and could reach several.
enum class Images : std::uint8_t { nearest, all };

/// The numbers are part of the stored formats.
enum class MetricKind : std::uint8_t {
  euclidean = 0,
  sqeuclidean = 1,
  cityblock = 2,
  chebyshev = 3,
  minkowski = 4,
  cosine = 5,
  correlation = 6,
  hamming = 7,
  jaccard = 8,
  canberra = 9,
  braycurtis = 10,
  dot = 11,
  haversine = 12,
  tanimoto = 13,
};

struct Metric {
  MetricKind kind = MetricKind::euclidean;
  double p = 2;  ///< for minkowski
  Box box = {};  ///< for euclidean

  Metric(MetricKind metric_kind = MetricKind::euclidean) : kind(metric_kind) {}
};

namespace metric {

using enum MetricKind;

/// Minkowski's metric of order p > 0.
inline Metric minkowski_of(double p) {
  Metric metric(MetricKind::minkowski);
  metric.p = p;
  return metric;
}

/// The Euclidean distance to the nearest image.
inline Metric periodic(const Box& box) {
  Metric metric;
  metric.box = box;
  return metric;
}

}  // namespace metric

/// The numbers are part of the stored formats.
enum class Op : std::uint8_t { add = 0, subtract = 1, multiply = 2, absdiff = 3, min = 4, max = 5 };
using op = Op;

std::string_view name_of(MetricKind kind);
std::string_view name_of(Op operation);

/// In any letter case, and for a metric by SciPy's and scikit-learn's aliases too. Throw ArgumentError,
/// listing the names.
MetricKind parse_metric(std::string_view name);
Op parse_op(std::string_view name);
Images parse_images(std::string_view name);

}  // namespace onefold
