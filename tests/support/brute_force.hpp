// Seeded point sets, and what the pair summaries should say of them, from a table of every float64 distance.
#pragma once

#include "support/pair_jobs.hpp"

namespace onefold::testing {

enum class Spread : std::uint8_t {
  uniform,
  clustered,   // a few clusters, some tighter than float32 resolves
  duplicates,  // a few points, many times each
  lattice,     // whole numbers, so distances tie and lie on edges
  far,         // a million widths from the origin
  outlier,     // uniform, and one point very far off
};
inline constexpr int kSpreads = 6;

// About `scale` wide.
Sample make_points(DType type, Spread spread, int count, int dimensions, Random& random, double scale = 1);

// A job with its own points.
struct PointCase {
  Sample a;
  Sample b;
  TestJob job;
  double scale;
  std::string name;
};

// Any metric, type, spread, shape and shard. No point is zero or constant where the metric refuses that.
PointCase random_case(int seed, bool on_gpu);

class BruteForce {
 public:
  explicit BruteForce(const TestJob& job);

  // Sorted by (i, j).
  std::vector<Hit<double>> pairs() const;

  // A distance of some pair, so that a radius or an edge meets one exactly.
  double some_distance(Random& random) const;

  // Products of weights, or with `squared_differences` semivariances.
  PairHistogram histogram(const std::vector<double>& edges, const std::vector<double>& a_values = {},
                          const std::vector<double>& b_values = {}, bool squared_differences = false) const;

  // The columns that row i may choose from, the nearest first.
  std::vector<Hit<double>> ranked(std::int64_t i) const;

  std::int64_t first_row;
  std::int64_t end_row;
  std::int64_t columns;

 private:
  double at(std::int64_t i, std::int64_t j) const { return table_[((i - first_row) * columns) + j]; }

  bool one_input_;
  bool upper_;
  std::vector<double> table_;
};

// -1 for none.
std::int64_t bin_of(const std::vector<double>& edges, double value);

}  // namespace onefold::testing
