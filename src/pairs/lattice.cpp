#include "pairs/lattice.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {

std::vector<double> lattice_vectors(const MetricPlan& metric, int dimensions, double radius) {
  constexpr double kMostCells = 1 << 24;
  const MetricParameters<double>& box = metric.in_double;
  const bool tilted = metric.formula == FormulaId::triclinic;
  const auto basis = [&](int k, int axis) {
    return tilted ? box.basis[k][axis] : (k == axis ? box.lengths[k] : 0);
  };
  // No nearest image is farther, along the periodic axes, than half of this.
  double diagonal = 0;
  for (int k = 0; k < dimensions * dimensions; ++k)
    diagonal = std::hypot(diagonal, basis(k / dimensions, k % dimensions));
  const double longest = (radius + std::min(radius, diagonal / 2)) * (1 + 0x1p-20);
  std::vector<double> most(dimensions);
  double cells = 1;
  for (int k = 0; k < dimensions; ++k) {
    const double inverse_width =
        tilted ? std::hypot(box.reciprocal[k][0], box.reciprocal[k][1], box.reciprocal[k][2])
               : box.inverse_lengths[k];
    most[k] = inverse_width > 0 ? std::floor(longest * inverse_width) : 0;
    cells *= (2 * most[k]) + 1;
  }
  if (!(cells <= kMostCells)) {
    throw ArgumentError(join("pairs: a distance of ", number_text(radius), " spans ", number_text(cells),
                             " images of the box; the limit is 2^24"));
  }
  // Counts on from the middle cell, with a digit for each axis.
  std::vector<double> vectors;
  std::vector<double> counts(dimensions);
  std::vector<double> vector(dimensions);
  for (auto left = static_cast<int64_t>(cells) / 2; left > 0; --left) {
    for (int k = dimensions - 1; ++counts[k] > most[k]; --k) counts[k] = -most[k];
    double square = 0;
    for (int axis = 0; axis < dimensions; ++axis) {
      vector[axis] = 0;
      for (int k = 0; k < dimensions; ++k) vector[axis] = std::fma(counts[k], basis(k, axis), vector[axis]);
      square += (vector[axis] / longest) * (vector[axis] / longest);
    }
    if (square <= 1) vectors.insert(vectors.end(), vector.begin(), vector.end());
  }
  return vectors;
}

}  // namespace onefold::detail
