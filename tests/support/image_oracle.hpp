// Seeded points in every kind of box, and their images by brute force. Shares no code with the library.
#pragma once

#include <cmath>

#include "support/oracle.hpp"
#include "support/pair_jobs.hpp"

namespace onefold::testing {

using Coordinates = std::vector<double>;

inline double square_of(const Coordinates& d) {
  double square = 0;
  for (const double coordinate : d) square = std::fma(coordinate, coordinate, square);
  return square;
}

// Of a sum of finite doubles, by GMP.
template <class R>
R rounded_sum(const std::vector<double>& terms) {
  mpz_class sum;
  for (const double term : terms) sum += exact_of(DType::float64, std::bit_cast<std::uint64_t>(term));
  return std::bit_cast<R>(static_cast<detail::BitsOf<R>>(nearest(sum, kExactScale, false, sizeof(R))));
}

// About 2 wide. A tilted one has few bits, as its points do, so every way of finding a displacement is exact.
struct Cell {
  enum Kind : std::uint8_t { none, upright, upright_slab, tilted, tilted_slab, kKinds };

  std::vector<Coordinates> rows;

  Cell(Kind kind, int dimensions, Random& random)
      : rows(kind == none ? 0 : dimensions, Coordinates(dimensions)) {
    const bool tilts = kind >= tilted && (dimensions == 2 || dimensions == 3);
    for (std::size_t k = 0; k < rows.size(); ++k) {
      rows[k][k] = tilts ? 1.75 + (static_cast<double>(random() % 32) / 64)
                         : 2 + uniform_values<double>(1, random, 0.25)[0];
      for (std::size_t axis = 0; axis < k && tilts; ++axis)
        rows[k][axis] = (static_cast<double>(random() % 64) - 31.5) / 32;
    }
    if (kind != upright_slab && (kind != tilted_slab || dimensions != 3)) return;
    const std::size_t open = random() % dimensions;
    for (int k = 0; k < dimensions; ++k) rows[k][open] = rows[open][k] = 0;
    rows[open][open] = INFINITY;
  }

  Box box() const { return rows.empty() ? Box() : Box::from_vectors(rows); }

  // The displacement of the nearest image, as docs/pairs.md has it.
  Coordinates wrapped(Coordinates d) const {
    bool tilts = false;
    for (std::size_t k = rows.size(); k-- > 0;) {
      const double cells = std::rint(d[k] * (1 / rows[k][k]));
      for (std::size_t axis = 0; axis <= k && std::isfinite(rows[k][k]); ++axis) {
        d[axis] = std::fma(-cells, rows[k][axis], d[axis]);
        tilts |= axis < k && rows[k][axis] != 0;
      }
    }
    Coordinates best = d;
    if (tilts)
      each_image(d, 1, [&](const Coordinates& other, int) {
        best = square_of(other) < square_of(best) ? other : best;
      });
    return best;
  }

  // Calls `use(displacement, sign)`. The sign is that of the first count of cells that is not 0.
  template <class Use>
  void each_image(const Coordinates& d, int most, Use use) const {
    const auto cells = static_cast<int>(std::pow((2 * most) + 1, rows.size()));
    Coordinates moved(d.size());
    for (int cell = 0; cell < cells; ++cell) {
      std::ranges::fill(moved, 0);
      int sign = 0;
      bool exists = true;
      for (int k = 0, code = cell; k < std::ssize(rows); ++k, code /= (2 * most) + 1) {
        const int count = (code % ((2 * most) + 1)) - most;
        if (sign == 0) sign = count;
        exists &= count == 0 || std::isfinite(rows[k][k]);
        for (int axis = 0; axis <= k && count != 0; ++axis) moved[axis] += count * rows[k][axis];
      }
      for (std::size_t axis = 0; axis < d.size(); ++axis) moved[axis] += d[axis];
      if (exists) use(moved, sign);
    }
  }
};

struct ImagePair {
  std::int64_t i;
  std::int64_t j;
  Coordinates d;
  bool ordered;  // it is one of the job's pairs, and not only in a row's sum
};

// A job on some frames, with all that may go with it.
template <class T>
struct ImageScene {
  Random random;
  int dimensions;
  bool two = random() % 3 == 0;
  bool upper = two && random() % 4 == 0;
  bool all_images = false;
  double radius = 0.4 + (0.01 * static_cast<double>(random() % 20));
  int counts[2] = {};
  std::vector<Cell> cells;
  std::vector<T> points[2];
  std::vector<double> weights[2];
  std::vector<int> molecules[2];
  Pair rows = {};

  ImageScene(int seed, int frames) : random(seed), dimensions(seed % 7 == 6 ? 5 : 1 + (seed % 7 % 3)) {
    const auto kind = static_cast<Cell::Kind>(seed % Cell::kKinds);
    for (int frame = 0; frame < frames; ++frame)
      cells.push_back(frame == 2 ? cells.back() : Cell(kind, dimensions, random));
    all_images = kind != Cell::none && dimensions < 5 && random() % 3 == 0;
    if (all_images || random() % 4 == 0 || dimensions == 5) radius += 1.25;
    const int molecule_size = std::array{0, 0, 3, 70}[random() % 4];
    for (int side = 0; side < 2; ++side) {
      counts[side] = 1 + static_cast<int>(random() % (all_images ? 9 : 130));
      for (const double x :
           uniform_values<double>(std::size_t{1} * frames * counts[side] * dimensions, random, 1.5))
        points[side].push_back(static_cast<T>(kind >= Cell::tilted ? std::rint(x * 0x1p22) * 0x1p-22 : x));
      weights[side] = uniform_values<double>(counts[side], random, 2);
      for (int k = 0; k < counts[side] && molecule_size > 0; ++k)
        molecules[side].push_back(
            random() % 9 == 0 ? -1 : static_cast<int>(random() % (1 + (counts[side] / molecule_size))));
    }
    rows = {0, counts[0]};
    if (random() % 4 == 0) rows = {counts[0] / 3, counts[0] - (counts[0] / 4)};
  }

  bool is_shard() const { return rows.j - rows.i < counts[0]; }
  int side() const { return two ? 1 : 0; }

  template <class Value>
  PerPoint per_point(const std::vector<Value> (&values)[2]) const {
    return values[0].empty() ? PerPoint() : (two ? PerPoint(values[0], values[1]) : PerPoint(values[0]));
  }

  // One frame has two axes.
  TestJob job() const {
    const auto input = [&](int k) {
      return (cells.size() == 1 ? view(points[k], {-1, dimensions})
                                : view(points[k], {-1, counts[k], dimensions}))
          .untyped();
    };
    TestJob made = job_of(input(0), two ? std::optional(input(1)) : std::nullopt,
                          cells.size() == 1 ? metric::periodic(cells[0].box()) : Metric());
    if (cells.size() > 1 && !cells[0].rows.empty()) {
      std::vector<Box> boxes;
      boxes.reserve(cells.size());
      for (const Cell& cell : cells) boxes.push_back(cell.box());
      made.boxes = std::make_shared<std::vector<Box>>(std::move(boxes));
    }
    made.upper = upper;
    if (is_shard()) made.rows = rows;
    made.images = all_images ? Images::all : Images::nearest;
    made.exclude = per_point(molecules);
    made.context.threads = 1 + (counts[0] % 3);
    return made;
  }

  bool is_bonded(std::int64_t i, std::int64_t j) const {
    return !molecules[0].empty() && molecules[0][i] >= 0 && molecules[0][i] == molecules[side()][j];
  }

  std::vector<ImagePair> pairs(int frame, double within) const {
    std::vector<ImagePair> found;
    for (std::int64_t i = rows.i; i < rows.j; ++i) {
      for (std::int64_t j = upper ? i + 1 : 0; j < counts[side()]; ++j) {
        Coordinates d(dimensions);
        for (int k = 0; k < dimensions; ++k) {
          d[k] = double{points[0][(((frame * counts[0]) + i) * dimensions) + k]} -
                 points[side()][(((frame * counts[side()]) + j) * dimensions) + k];
        }
        const bool own = !two && i == j;
        cells[frame].each_image(
            cells[frame].wrapped(d), all_images ? 3 : 0, [&](const Coordinates& image, int sign) {
              if ((sign == 0 && (own || is_bonded(i, j))) || std::sqrt(square_of(image)) > within) return;
              found.push_back({i, j, image, two || i < j || (own && sign > 0)});
            });
      }
    }
    return found;
  }
};

}  // namespace onefold::testing
