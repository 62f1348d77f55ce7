// Points in the unit cube, for the benchmarks of the fused outputs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <vector>

namespace onefold::bench {

// Clustered is 100 normal clouds with widths from 0.001 to 0.03. The lattice has 64 sites a side.
enum class Layout : std::uint8_t { uniform, clustered, lattice };

inline const char* name_of(Layout layout) {
  return layout == Layout::uniform ? "uniform" : (layout == Layout::clustered ? "clustered" : "lattice");
}

template <class T>
std::vector<T> make_points(int count, int dimensions, Layout layout) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> uniform;
  std::normal_distribution<double> normal;
  std::vector<double> centres(std::size_t{100} * dimensions);
  for (double& centre : centres) centre = uniform(random);
  std::vector<T> points;
  for (int row = 0; row < count; ++row) {
    const int cloud = static_cast<int>(random() % 100);
    for (int k = 0; k < dimensions; ++k) {
      double value = uniform(random);
      if (layout == Layout::clustered)
        value = centres[(cloud * dimensions) + k] + (normal(random) * 0.001 * std::pow(1.035, cloud));
      if (layout == Layout::lattice) value = ((row >> (6 * k)) & 63) / 64.0;
      points.push_back(static_cast<T>(value));
    }
  }
  return points;
}

// Sites of a jostled cubic lattice in a cube of that length, in random order.
inline std::vector<std::array<double, 3>> fluid(int count, double length) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> jostle(0.35, 0.65);
  const auto side = static_cast<int>(std::ceil(std::cbrt(count - 0.5)));
  std::vector<std::array<double, 3>> atoms(std::size_t{1} * side * side * side);
  for (int site = 0; site < side * side * side; ++site) {
    for (int k = 0, rest = site; k < 3; ++k, rest /= side)
      atoms[site][k] = ((rest % side) + jostle(random)) * length / side;
  }
  std::ranges::shuffle(atoms, random);
  atoms.resize(count);
  return atoms;
}

// Within which a uniform point in three dimensions has about 100 others.
inline double cutoff_for(int count) { return std::cbrt(100 / (4 * std::numbers::pi / 3 * count)); }

}  // namespace onefold::bench
