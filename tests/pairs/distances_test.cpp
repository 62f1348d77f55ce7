// That the documented sequences of operations give the distances that they are named for.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>

#include "support/files.hpp"
#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

using std::vector;
using Lattice = vector<vector<double>>;

ON_EVERY_BACKEND(Distances);

template <class T>
auto distances(const vector<T>& coordinates, int dimensions, const Metric& metric, bool on_gpu) {
  return pairs(view(coordinates, {-1, dimensions}), metric).device(device_for(on_gpu)).to_vector();
}

TEST_P(Distances, EqualPointsAreAtZero) {
  vector<float> x(48);
  for (int k = 0; k < 48; ++k)
    x[k] = static_cast<float>((k % 16) + (k / 32)) / 5;  // NOLINT(bugprone-integer-division)
  const auto points = view(x, {3, 16});
  const Device device = device_for(on_gpu());
  EXPECT_EQ(pairs(points).as<double>().device(device).to_vector(),
            (vector<double>{0, 0.8000000119209697, 0.8000000119209697}));
  EXPECT_EQ(pairs(points, points).device(device).to_vector(),
            (vector<float>{0, 0, 0.8F, 0, 0, 0.8F, 0.8F, 0.8F, 0}));
}

TEST_P(Distances, ParallelVectorsHaveNoAngle) {
  EXPECT_EQ(distances<double>({1, 2, 1, 2, 3, 6}, 2, metric::cosine, on_gpu()), vector<double>(3, 0));
  EXPECT_EQ(distances<double>({1, 0, -1e300, 0, 0, 1e-320}, 2, metric::cosine, on_gpu()),
            (vector<double>{2, 1, 1}));
  EXPECT_TRUE(std::isnan(distances<double>({0, 0, 1, 2}, 2, metric::cosine, on_gpu())[0]));
  EXPECT_TRUE(std::isnan(distances<double>({0.1, 0.1, 0.1, 1, 2, 4}, 3, metric::correlation, on_gpu())[0]));
}

TEST_P(Distances, JaccardAndHammingCountCoordinates) {
  const vector<int> x = {0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 7, 7, 0};
  EXPECT_EQ(distances(x, 4, metric::jaccard, on_gpu()), (vector<double>{0, 1, 1, 1, 1, 2.0 / 3}));
  EXPECT_EQ(distances(x, 4, metric::hamming, on_gpu()), (vector<double>{0, 0.5, 0.5, 0.5, 0.5, 0.75}));
}

// The textbook's formula, with a range and a precision to spare.
long double textbook(const Metric& metric, vector<long double> a, vector<long double> b) {
  const bool angle = metric.kind == MetricKind::cosine || metric.kind == MetricKind::correlation;
  for (vector<long double>* point : {&a, &b}) {
    long double mean = 0;
    for (const long double value : *point) mean += value / point->size();
    for (long double& value : *point) value -= metric.kind == MetricKind::correlation ? mean : 0;
  }
  long double powers = 0;
  long double products[3] = {};
  for (std::size_t k = 0; k < a.size(); ++k) {
    powers += std::pow(std::abs(a[k] - b[k]), metric.p);
    products[0] += a[k] * b[k];
    products[1] += a[k] * a[k];
    products[2] += b[k] * b[k];
  }
  return angle ? 1 - (products[0] / std::sqrt(products[1]) / std::sqrt(products[2]))
               : std::pow(powers, 1.0L / metric.p);
}

template <class R>
void expect_accuracy_at_every_scale(bool on_gpu) {
  using Limits = std::numeric_limits<R>;
  constexpr int kDimensions = 4;
  Random random(1);
  for (int step = 0; step <= 40; ++step) {
    const int least = Limits::min_exponent - Limits::digits + 6;
    vector<R> x = uniform_values<R>(8 * kDimensions, random);
    for (R& value : x) value = std::ldexp(value, least + ((Limits::max_exponent - 5 - least) * step / 40));
    for (const Metric& metric :
         {Metric(metric::euclidean), metric::minkowski_of(0.5), metric::minkowski_of(3),
          metric::minkowski_of(11), Metric(metric::cosine), Metric(metric::correlation)}) {
      const vector<R> found = distances(x, kDimensions, metric, on_gpu);
      for (int index = 0; index < std::ssize(found); ++index) {
        const auto [i, j] = condensed_pair(index, 8);
        const auto point = [&](std::int64_t row) {
          return vector<long double>(x.begin() + (row * kDimensions), x.begin() + ((row + 1) * kDimensions));
        };
        const long double right = textbook(metric, point(i), point(j));
        const long double size = metric.kind >= MetricKind::cosine ? 1 : right;
        ASSERT_LE(std::abs(found[index] - right), (8 * Limits::epsilon() * size) + Limits::denorm_min())
            << name_of(metric.kind) << ", p " << metric.p << ", step " << step;
      }
    }
  }
}

TEST_P(Distances, NeitherOverflowNorVanish) {
  expect_accuracy_at_every_scale<float>(on_gpu());
  expect_accuracy_at_every_scale<double>(on_gpu());
  EXPECT_EQ(distances<float>({0, 0, 0x3p125F, 0x4p125F}, 2, metric::euclidean, on_gpu())[0], 0x5p125F);
  EXPECT_EQ(distances<float>({0, 0, 0x3p-149F, 0x4p-149F}, 2, metric::euclidean, on_gpu())[0], 0x5p-149F);
  EXPECT_EQ(distances<double>({0, 0x1p-537}, 1, metric::sqeuclidean, on_gpu())[0], 0x1p-1074);
  EXPECT_EQ(distances<double>({-1e308, 1e308}, 1, metric::euclidean, on_gpu())[0], INFINITY);
}

// Over all the images that could be nearer than `bound`. The lattice is lower triangular, so its last
// vector alone moves the last coordinate.
long double least_square(const Lattice& lattice, const vector<long double>& difference, int axis,
                         double bound) {
  if (axis < 0) return 0;
  const double side = lattice[axis][axis];
  long double least = INFINITY;
  const auto last = static_cast<int>(std::ceil((difference[axis] + bound) / side));
  for (auto times = static_cast<int>(std::floor((difference[axis] - bound) / side)); times <= last; ++times) {
    vector<long double> image = difference;
    for (int k = 0; k <= axis; ++k) image[k] -= static_cast<long double>(times) * lattice[axis][k];
    least = std::min(least, (image[axis] * image[axis]) + least_square(lattice, image, axis - 1, bound));
  }
  return least;
}

// With whole numbers all is exact up to the root, so the bits must match.
template <class R>
void expect_nearest_images(int dimensions, bool whole, bool on_gpu, Random& random) {
  const auto number = [&](double least, double most) {
    const double value = std::uniform_real_distribution<double>(least, most)(random);
    return whole ? std::rint(value) : value;
  };
  Lattice lattice(dimensions, vector<double>(dimensions));
  const double tilt = random() % 5 == 0 ? 0 : 60;
  for (int row = 0; row < dimensions; ++row) {
    for (int k = 0; k <= row; ++k) lattice[row][k] = k == row ? number(5, 30) : number(-tilt, tilt);
  }
  vector<R> x(dimensions * 12);
  for (R& value : x) value = static_cast<R>(number(-70, 70));
  const vector<R> found = distances(x, dimensions, metric::periodic(Box::from_vectors(lattice)), on_gpu);
  for (int index = 0; index < std::ssize(found); ++index) {
    const auto [i, j] = condensed_pair(index, 12);
    vector<long double> difference(x.begin() + (i * dimensions), x.begin() + ((i + 1) * dimensions));
    for (int k = 0; k < dimensions; ++k) difference[k] -= x[(j * dimensions) + k];
    const R right =
        std::sqrt(static_cast<R>(least_square(lattice, difference, dimensions - 1, found[index] + 1)));
    ASSERT_NEAR(found[index], right, whole ? 0 : 1000 * std::numeric_limits<R>::epsilon())
        << ::testing::PrintToString(lattice);
  }
}

TEST_P(Distances, TiltedBoxesMatchASearchOfTheImages) {
  Random random(2);
  for (int round = 0; round < 100; ++round) {
    expect_nearest_images<float>(round % 3 == 0 ? 2 : 3, round % 2 == 0, on_gpu(), random);
    expect_nearest_images<double>(round % 3 == 0 ? 2 : 3, round % 2 == 0, on_gpu(), random);
  }
}

// The oracle has no tilted box, so whole tiles are compared with lone pairs on the CPU.
TEST_P(Distances, TiltedOneOfEach) {
  Random random(3);
  const Metric metric =
      metric::periodic(Box::from_vectors({{1.1, 0.2, 0}, {2.7, 0.9, 0.1}, {0.1, -1.8, 1.3}}));
  for (const DType type : {DType::float32, DType::float64}) {
    for (const Kind kind : {Kind::positive, Kind::tiny, Kind::specials}) {
      const Sample points = make_sample(type, kind, 3 * 300, random);
      TestJob job = job_of(as_points(points, 3), std::nullopt, metric);
      job.rows = {0, 10};
      const Sample found = computed_pairs(job, on_gpu());
      Sample expected{type, {}};
      for (int index = 0; index < static_cast<int>(found.size()); ++index) {
        const auto [i, j] = condensed_pair(index, 300);
        const ArrayView two{&points.bytes[3 * i * size_of(type)], type, {2, 3}, {3 * (j - i), 1}};
        expected.push(computed_pairs(job_of(two, std::nullopt, metric), false).bits(0));
      }
      EXPECT_TRUE(same_bits(found, expected));
    }
  }
}

TEST_P(Distances, MatchScipysReferenceData) {
  SKIP_WITHOUT_REFERENCE_DATA("scipy-pdist");
  const auto numbers = [](const std::string& name) {
    std::ifstream file(reference_data("scipy-pdist") / (name + ".txt"));
    return vector<double>(std::istream_iterator<double>(file), {});
  };
  const auto expect = [&](const std::string& input, const Metric& metric, const std::string& name) {
    const vector<double> found = distances(numbers(input), input == "iris" ? 4 : 100, metric, on_gpu());
    const vector<double> printed = numbers("pdist-" + name + (input == "iris" ? "-ml-iris" : "-ml"));
    ASSERT_EQ(found.size(), input == "iris" ? 11175 : 190);
    ASSERT_EQ(found.size(), printed.size());
    // The files have eight significant digits.
    for (std::size_t k = 0; k < found.size(); ++k)
      ASSERT_NEAR(found[k], printed[k], (5e-8 * printed[k]) + 1e-15) << name;
  };
  for (const char* input : {"pdist-double-inp", "iris"}) {
    for (const char* name : {"euclidean", "cityblock", "cosine"}) expect(input, parse_metric(name), name);
    expect(input, metric::minkowski_of(3.2), "minkowski-3.2");
  }
  expect("pdist-double-inp", metric::chebyshev, "chebyshev");
  expect("pdist-boolean-inp", metric::hamming, "hamming");
}

}  // namespace
}  // namespace onefold::testing
