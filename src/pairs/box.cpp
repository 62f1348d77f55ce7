// Periodic boxes: checks them, and finds the reduced basis that the nearest-image search needs.
#include "pairs/box.hpp"

#include <algorithm>
#include <cmath>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"
#include "pairs/metrics/angles.hpp"

namespace onefold {
namespace {

using detail::join, detail::number_text;
using Vec = std::array<double, 3>;
using Basis = std::array<Vec, 3>;

double dot(const Vec& a, const Vec& b) { return (a[0] * b[0]) + (a[1] * b[1]) + (a[2] * b[2]); }
double length(const Vec& a) { return std::sqrt(dot(a, a)); }

Vec cross(const Vec& a, const Vec& b) {
  return {(a[1] * b[2]) - (a[2] * b[1]), (a[2] * b[0]) - (a[0] * b[2]), (a[0] * b[1]) - (a[1] * b[0])};
}

// a + times * b.
Vec moved(const Vec& a, double times, const Vec& b) {
  return {std::fma(times, b[0], a[0]), std::fma(times, b[1], a[1]), std::fma(times, b[2], a[2])};
}

double determinant(const Basis& basis) { return dot(basis[0], cross(basis[1], basis[2])); }

Vec reciprocal(const Basis& basis, int k) {
  return moved({}, 1 / determinant(basis), cross(basis[(k + 1) % 3], basis[(k + 2) % 3]));
}

bool is_open(const Box& box, int axis) {
  return axis < box.dimensions() && std::isinf(box.vectors()[axis][axis]);
}

// A flat box gets a third vector, upright and too long to matter. So does an open axis.
Basis basis_of(const Box& box) {
  Basis basis{};
  for (int k = 0; k < box.dimensions(); ++k) std::ranges::copy(box.vectors()[k], basis[k].begin());
  if (box.dimensions() == 2) basis[2][2] = length(basis[0]) + length(basis[1]);
  for (int k = 0; k < 3; ++k) {
    if (is_open(box, k)) basis[k][k] = length(basis[(k + 1) % 3]) + length(basis[(k + 2) % 3]);
  }
  return basis;
}

// Shortens each vector by the others until none can be, which in three dimensions is Minkowski's reduction.
Basis reduced(Basis basis) {
  for (bool shortened = true; shortened;) {
    shortened = false;
    for (int k = 0; k < 3; ++k) {
      const Vec& u = basis[(k + 1) % 3];
      const Vec& v = basis[(k + 2) % 3];
      const auto offer = [&](const Vec& candidate) {
        // The margin ends the loop where rounding makes equal lengths differ.
        if (dot(candidate, candidate) >= dot(basis[k], basis[k]) * (1 - 1e-12)) return;
        basis[k] = candidate;
        shortened = true;
      };
      for (const Vec& other : {u, v, moved(u, 1, v), moved(u, -1, v)}) {
        offer(moved(basis[k], -std::rint(dot(basis[k], other) / dot(other, other)), other));
      }
    }
  }
  return basis;
}

void check_dimensions(std::size_t count, std::size_t most, std::string_view kind) {
  if (count < 1 || count > most) {
    throw ArgumentError(join("box: it has ", count, " dimensions; ", kind, " can have from 1 to ", most));
  }
}

}  // namespace

Box::Box(const std::vector<double>& lengths) {
  check_dimensions(lengths.size(), detail::kMostBoxDimensions, "a box");
  for (const double side : lengths) {
    if (!(side > 0)) {
      throw ArgumentError(join("box: a length is ", number_text(side),
                               "; each must be positive, or infinite for an open axis"));
    }
    const std::size_t axis = vectors_.size();
    vectors_.emplace_back(lengths.size())[axis] = side;
  }
}

Box Box::from_vectors(const std::vector<std::vector<double>>& rows) {
  Box box;
  box.vectors_ = rows;
  std::vector<double> diagonal;
  for (const std::vector<double>& row : rows) {
    if (row.size() != rows.size()) {
      throw ArgumentError(
          join("box: there are ", rows.size(), " lattice vectors, and one has ", row.size(), " coordinates"));
    }
    diagonal.push_back(std::abs(row[diagonal.size()]));
  }
  if (!box.is_tilted()) return Box(diagonal);
  check_dimensions(rows.size(), 3, "a tilted box");
  for (int k = 0; k < box.dimensions(); ++k) {
    for (int axis = 0; axis < box.dimensions(); ++axis) {
      if (axis != k && rows[k][axis] != 0 && (is_open(box, k) || is_open(box, axis)))
        throw ArgumentError("box: an open axis must be at right angles to the other lattice vectors");
    }
  }
  const Basis basis = basis_of(box);
  const double flatness =
      std::abs(determinant(basis)) / (length(basis[0]) * length(basis[1]) * length(basis[2]));
  if (!(flatness > 1e-10) || !std::isfinite(flatness)) {
    throw ArgumentError("box: it is degenerate; its lattice vectors must be finite and span a volume");
  }
  return box;
}

Box Box::from_lengths_and_angles(double a, double b, double c, double alpha, double beta, double gamma) {
  const detail::DefaultFloatMode mode;
  const Box upright{a, b, c};  // refuses bad lengths
  for (const double angle : {alpha, beta, gamma}) {
    if (!(angle > 0 && angle < 180))
      throw ArgumentError(
          join("box: an angle is ", number_text(angle), "; each must be between 0 and 180 degrees"));
  }
  const double x = detail::cosine_of_degrees(beta);
  const double cos_gamma = detail::cosine_of_degrees(gamma);
  const double sin_gamma = detail::cosine_of_degrees(90 - gamma);
  const double y = (detail::cosine_of_degrees(alpha) - (x * cos_gamma)) / sin_gamma;
  const double z_square = 1 - (x * x) - (y * y);
  if (!(z_square > 1e-14)) {
    throw ArgumentError(join("box: no cell has the angles ", number_text(alpha), ", ", number_text(beta),
                             " and ", number_text(gamma)));
  }
  const auto along = [](double side, double share) { return share == 0 ? 0 : side * share; };
  return from_vectors({{a, 0, 0},
                       {along(b, cos_gamma), b * sin_gamma, 0},
                       {along(c, x), along(c, y), c * std::sqrt(z_square)}});
}

bool Box::is_tilted() const {
  for (int k = 0; k < dimensions(); ++k) {
    for (int axis = 0; axis < dimensions(); ++axis) {
      if (axis != k && vectors_[k][axis] != 0) return true;
    }
  }
  return false;
}

double Box::volume() const {
  for (int k = 0; k < dimensions(); ++k) {
    if (is_open(*this, k)) return INFINITY;
  }
  if (is_tilted()) {
    Basis basis = basis_of(*this);
    if (dimensions() == 2) basis[2][2] = 1;
    return std::abs(determinant(basis));
  }
  double product = 1;
  for (int k = 0; k < dimensions(); ++k) product *= vectors_[k][k];
  return product;
}

double Box::least_width() const {
  const bool tilted = is_tilted();
  const Basis basis = tilted ? basis_of(*this) : Basis{};
  double least = INFINITY;
  for (int k = 0; k < dimensions(); ++k) {
    if (!is_open(*this, k))
      least = std::min(least, tilted ? 1 / length(reciprocal(basis, k)) : vectors_[k][k]);
  }
  return least;
}

template <class R>
void detail::set_box(const Box& box, MetricParameters<R>& parameters) {
  // Within these, inverses are normal numbers, and so are the squares of a tilted box's images.
  const bool tilted = box.is_tilted();
  const double most = tilted ? (sizeof(R) == 4 ? 1e13 : 1e50) : (sizeof(R) == 4 ? 1e37 : 1e300);
  const auto checked = [&](double size) {
    if (size > most || size < 1 / most) {
      throw ArgumentError(join("box: a length is ", number_text(size), "; in ", name_of(dtype_of<R>),
                               " it must be from ", 1 / most, " to ", most));
    }
    return static_cast<R>(size);
  };
  if (!tilted) {
    for (int k = 0; k < box.dimensions(); ++k) {
      if (is_open(box, k)) continue;
      parameters.lengths[k] = checked(box.vectors()[k][k]);
      parameters.inverse_lengths[k] = 1 / parameters.lengths[k];
    }
    return;
  }
  Basis basis = reduced(basis_of(box));
  double shortest = INFINITY;
  for (int k = 0; k < 3; ++k) {
    checked(length(basis[k]));
    shortest = std::min(shortest, dot(basis[k], basis[k]));
    if (!is_open(box, k)) std::ranges::copy(reciprocal(basis, k), parameters.reciprocal[k]);
  }
  for (int k = 0; k < 3; ++k) {
    if (is_open(box, k)) basis[k] = {};
    std::ranges::copy(basis[k], parameters.basis[k]);
  }
  parameters.inner_square = static_cast<R>(shortest / 4);
  for (int image = 0; image < kImageCount; ++image) {
    // Balanced ternary digits: the numbers from 1 to 13 are one of each opposite pair.
    Vec sum{};
    for (int k = 0, code = kImageCount + 1 + image; k < 3; ++k, code /= 3)
      sum = moved(sum, (code % 3) - 1, basis[k]);
    std::ranges::copy(sum, parameters.images[image]);
  }
}

template void detail::set_box(const Box&, MetricParameters<float>&);
template void detail::set_box(const Box&, MetricParameters<double>&);

double detail::cosine_of_degrees(double angle) {
  const double rest = 90 - std::abs(angle);
  if (std::abs(rest) == 30) return rest / 60;
  return Angles<ScalarLanes<double>>::turn(rest / 90 * kHalfPi).sin + 0.0;
}

}  // namespace onefold
