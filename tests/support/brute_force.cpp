#include "support/brute_force.hpp"

#include <algorithm>
#include <cmath>

#include "support/oracle.hpp"

namespace onefold::testing {
namespace {

template <class T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

Metric random_metric(int dimensions, double scale, Random& random) {
  const int choice = static_cast<int>(random() % 8);
  if (choice < 2) return metric::euclidean;
  if (choice < 4 && dimensions <= 3) {
    std::vector<double> lengths = {scale, 0.7 * scale, 2 * scale};
    lengths.resize(dimensions);
    return metric::periodic(Box(lengths));
  }
  if (choice == 4 && (dimensions == 2 || dimensions == 3) && scale == 1) {
    return metric::periodic(dimensions == 2 ? Box::from_vectors({{1, 0}, {0.6, 0.8}})
                                            : Box::from_vectors({{1, 0, 0}, {0.4, 1, 0}, {-0.3, 0.7, 1.5}}));
  }
  const std::vector<Metric> all = all_metrics(dimensions);
  const Metric& chosen = all[random() % all.size()];
  return chosen.box.dimensions() > 0 ? metric::minkowski_of(0.5) : chosen;
}

std::vector<double> distance_table(TestJob job) {
  job.b = job.b.value_or(job.a);
  job.upper = false;

  job.result = DType::float64;
  // The oracle has no tilted box; the stored distances are checked against a search of the images.
  const Sample sample = std::get<Metric>(job.function).box.is_tilted() ? computed_pairs(job, false)
                                                                       : expected_pairs(job).value();
  std::vector<double> table(sample.size());
  std::ranges::copy(sample.bytes, reinterpret_cast<char*>(table.data()));
  return table;
}

}  // namespace

Sample make_points(DType type, Spread spread, int count, int dimensions, Random& random, double scale) {
  const std::vector<double> centres = uniform_values<double>(std::size_t{5} * dimensions, random, 0.5);
  std::vector<double> values = uniform_values<double>(std::size_t{1} * count * dimensions, random, 0.5);
  for (int row = 0; row < count; ++row) {
    const int centre = static_cast<int>(random() % 5);
    for (int k = 0; k < dimensions; ++k) {
      double& value = values[(row * dimensions) + k];
      const double middle = centres[(centre * dimensions) + k];
      if (spread == Spread::clustered) value = middle + (value * std::pow(0.01, centre + 1));
      if (spread == Spread::duplicates) value = middle;
      if (spread == Spread::lattice) value = std::floor(value * 8) / 8;
      if (spread == Spread::far) value += 1e6;
      if (spread == Spread::outlier && row == count / 2) value *= 1e8;
      value *= scale;
    }
  }
  if (type == DType::float64) return Sample::of(values);
  if (type == DType::float32) return Sample::of(std::vector<float>(values.begin(), values.end()));
  return Sample::of(std::vector<std::int64_t>(values.begin(), values.end()));
}

PointCase random_case(int seed, bool on_gpu) {
  Random random(seed);
  const DType type =
      pick(random, {DType::float32, DType::float32, DType::float64, DType::float64, DType::int64});
  const double extreme = type == DType::float32 ? pick(random, {1e-35, 1e25}) : pick(random, {1e-200, 1e200});
  const double scale = type == DType::int64 ? 64 : (random() % 6 == 0 ? extreme : 1);
  const int dimensions = pick(random, {1, 2, 3, 3, 3, 3, 4, 19});
  Metric metric = random_metric(dimensions, scale, random);
  auto spread = static_cast<Spread>(random() % kSpreads);
  if (metric.kind == metric::cosine || metric.kind == metric::correlation) {
    if (type == DType::int64 || dimensions == 1) metric = metric::euclidean;
    if (spread == Spread::lattice || spread == Spread::far) spread = Spread::uniform;
  }
  const auto count = [&] { return 2 + static_cast<int>(random() % pick(random, {40, 150, 420})); };
  const int rows = count();
  PointCase made{make_points(type, spread, rows, dimensions, random, scale),
                 make_points(type, spread, count(), dimensions, random, scale),
                 {},
                 scale,
                 {}};
  const bool two = random() % 3 == 0;
  made.job = job_of(as_points(made.a, dimensions),
                    two ? std::optional(as_points(made.b, dimensions)) : std::nullopt, metric);
  made.job.upper = two && random() % 3 == 0;
  if (random() % 4 == 0) made.job.rows = Pair{rows / 3, rows - (rows / 4)};
  made.job.context.device = device_for(on_gpu);
  made.job.context.threads = pick(random, {1, 3});
  made.name =
      (::testing::Message() << "seed " << seed << ": " << rows << " x " << dimensions << " " << name_of(type)
                            << ", " << name_of(metric.kind) << ", box " << metric.box.dimensions()
                            << ", spread " << static_cast<int>(spread) << ", scale " << scale)
          .GetString();
  return made;
}

std::int64_t bin_of(const std::vector<double>& edges, double value) {
  if (value < edges.front() || value > edges.back()) return -1;
  return std::min(std::ranges::upper_bound(edges, value) - edges.begin(), std::ssize(edges) - 1) - 1;
}

BruteForce::BruteForce(const TestJob& job)
    : first_row(job.rows ? job.rows->i : 0),
      end_row(job.rows ? job.rows->j : job.a.shape[0]),
      columns(job.b.value_or(job.a).shape[0]),
      one_input_(!job.b),
      upper_(job.upper),
      table_(distance_table(job)) {}

std::vector<Hit<double>> BruteForce::pairs() const {
  std::vector<Hit<double>> all;
  for (std::int64_t i = first_row; i < end_row; ++i) {
    for (std::int64_t j = one_input_ || upper_ ? i + 1 : 0; j < columns; ++j) {
      all.push_back({i, j, at(i, j)});
    }
  }
  return all;
}

double BruteForce::some_distance(Random& random) const {
  const auto one = [&] { return table_[random() % table_.size()]; };
  double least = one();
  for (int more = pick(random, {0, 3, 30}); more > 0; --more) least = std::min(least, one());
  return least;
}

PairHistogram BruteForce::histogram(const std::vector<double>& edges, const std::vector<double>& a_values,
                                    const std::vector<double>& b_values, bool squared_differences) const {
  PairHistogram found{std::vector<std::int64_t>(edges.size() - 1), edges, {}, {std::ssize(edges) - 1}};
  std::vector<Oracle> sums(a_values.empty() ? 0 : found.counts.size(), Oracle(DType::float64));
  for (const auto& [i, j, distance] : pairs()) {
    const std::int64_t bin = bin_of(edges, distance);
    ++(bin < 0 ? found.outside : found.counts[bin]);
    if (bin < 0 || sums.empty()) continue;
    const double difference = a_values[i] - b_values[j];
    sums[bin].add(std::bit_cast<std::uint64_t>(squared_differences ? difference * difference
                                                                   : a_values[i] * b_values[j]));
    if (squared_differences) sums[bin].add(0);  // which halves the mean
  }
  for (const Oracle& sum : sums) {
    const Answers answers = sum.answers({});
    found.sums.push_back(
        std::bit_cast<double>(squared_differences ? answers.mean : std::stoull(answers.sum)));
  }
  return found;
}

std::vector<Hit<double>> BruteForce::ranked(std::int64_t i) const {
  std::vector<Hit<double>> others;
  for (std::int64_t j = upper_ ? i + 1 : 0; j < columns; ++j) {
    if (!one_input_ || j != i) others.push_back({i, j, at(i, j)});
  }
  std::ranges::stable_sort(others, {}, &Hit<double>::distance);
  return others;
}

}  // namespace onefold::testing
