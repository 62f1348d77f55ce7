// The GPU's filter by a float16 product, at sizes where lists overflow and crowds get centres of their own.
// The CPU's answers are the reference; neighbours_test.cpp holds both to a table of every distance.
#include <algorithm>
#include <cmath>

#include "support/brute_force.hpp"
#include "support/paths.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

class HalfFilter : public BackendTest {};
INSTANTIATE_TEST_SUITE_P(, HalfFilter, ::testing::Values("cuda"),
                         [](const auto& backend) { return std::string(backend.param); });

template <class T>
bool same(const vector<T>& found, const vector<T>& expected) {
  return same_bits(Sample::of(found), Sample::of(expected));
}

// The radii are the distance of some row's k-th nearest, and one that holds many more.
void expect_as_on_cpu(const TestJob& given, std::initializer_list<int> sizes, bool lists = true) {
  const Pairs<double> cpu = Pairs<double>(given).device(Device::cpu());
  const Pairs<double> gpu = cpu.device(Device::cuda());
  for (const int k : sizes) {
    SCOPED_TRACE(::testing::Message() << "k = " << k);
    const Neighbours<double> expected = cpu.nearest(k);
    const Neighbours<double> found = gpu.nearest(k);
    EXPECT_TRUE(same(found.indices, expected.indices));
    EXPECT_TRUE(same(found.distances, expected.distances));
    const double radius = expected.distances[k - 1];
    EXPECT_EQ(gpu.count_within(radius), cpu.count_within(radius));
    EXPECT_TRUE(same(gpu.row_counts_within(1.3 * radius), cpu.row_counts_within(1.3 * radius)));
    if (!lists) continue;
    const Hits<double> hits[] = {gpu.within(radius), cpu.within(radius)};
    EXPECT_TRUE(same(hits[0].i, hits[1].i) && same(hits[0].j, hits[1].j));
    EXPECT_TRUE(same(hits[0].distances, hits[1].distances));
  }
}

TEST_P(HalfFilter, OneOfEach) {
  Random random(1);
  for (const auto& [type, metric] :
       {std::pair{DType::float32, metric::cosine}, {DType::float64, metric::dot}}) {
    const Sample points = make_points(type, Spread::clustered, 2600, 35, random);
    TestJob job = job_of(as_points(points, 35), std::nullopt, metric);
    job.rows = Pair{5, 16};
    expect_as_on_cpu(job, {3});
  }
}

TEST_P(HalfFilter, EverySpreadAndMetric) {
  const Metric metrics[] = {metric::euclidean, metric::cosine, metric::sqeuclidean, metric::dot,
                            metric::correlation};
  Random random(2);
  for (int seed = 0; seed < 5 * kSpreads; ++seed) {
    SCOPED_TRACE(seed);
    const auto spread = static_cast<Spread>(seed % kSpreads);
    const int dimensions = std::array{17, 32, 70, 132, 830, 24, 40}[seed % 7];
    const DType type = seed % 4 == 0 ? DType::float64 : DType::float32;
    const double scale = type == DType::float64 ? std::array{1e-150, 1e100, 1.0}[seed % 3] : 1e6;
    const Sample points = make_points(type, spread, 3000 + seed, dimensions, random, scale);
    const Sample queries = make_points(type, Spread::uniform, 70, dimensions, random, scale);
    TestJob job = job_of(as_points(points, dimensions), std::nullopt, metrics[seed % 5]);
    job.rows = Pair{1400, 1540};
    expect_as_on_cpu(job, {std::array{1, 10, 150, 33}[seed % 4]});
    job = job_of(as_points(queries, dimensions), as_points(points, dimensions), metrics[seed % 5]);
    job.upper = seed % 4 == 1;
    expect_as_on_cpu(job, {seed % 7 < 2 ? 2500 : 5});
  }
}

TEST_P(HalfFilter, LargeCrowds) {
  Random random(3);
  for (const Spread spread : {Spread::clustered, Spread::duplicates}) {
    SCOPED_TRACE(static_cast<int>(spread));
    const Sample points = make_points(DType::float64, spread, 20'000, 96, random);
    expect_as_on_cpu(job_of(as_points(points, 96), std::nullopt, Metric()), {7},
                     spread != Spread::duplicates);
  }
}

TEST_P(HalfFilter, LargeCrowdsByDot) {
  Random random(5);
  for (const Spread spread : {Spread::clustered, Spread::far}) {
    SCOPED_TRACE(static_cast<int>(spread));
    const Sample points = make_points(DType::float64, spread, 12'000, 96, random);
    const Sample queries = make_points(DType::float64, spread, 3000, 96, random);
    expect_as_on_cpu(job_of(as_points(queries, 96), as_points(points, 96), metric::dot), {7}, false);
  }
}

// Most pairs share no coordinate, and tie. With one coordinate each, those that do are copies by `cosine`.
TEST_P(HalfFilter, SparsePoints) {
  constexpr int kDimensions = 200;
  Random random(7);
  for (const int filled : {1, 2}) {
    vector<float> x(std::size_t{9000} * kDimensions);
    for (int n = 0; n < 9000 * filled; ++n)
      x[(n / filled * kDimensions) + (random() % kDimensions)] = static_cast<float>(1 + (random() % 3));
    const Sample points = Sample::of(x);
    for (const Metric metric : {metric::cosine, metric::dot}) {
      TestJob job = job_of(as_points(points, kDimensions), std::nullopt, metric);
      job.rows = Pair{100, 700};
      expect_as_on_cpu(job, {10, 70}, false);
    }
  }
}

// Most points are the centre. The others' offsets from it underflow once they are scaled, or just their
// squares.
TEST_P(HalfFilter, OnlyCopiesOfTheCentreAreAtNoDistance) {
  vector<double> x(std::size_t{64} * 10);
  for (int row = 0; row < 64; row += 8) x[10 * row] = 1e200 * (row + 1);
  x[11] = 1e-200;
  x[31] = 1;
  const auto job = pairs(view(x, {-1, 10})).device(Device::cuda());
  EXPECT_EQ(job.count_within(0), 54 * 53 / 2);
  EXPECT_EQ(job.count_within(1e-200), 55 * 54 / 2);
}

// Of a number from 1 to 127, or one that is not finite.
template <class T>
T truncated(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if constexpr (std::is_same_v<T, Float16>) {
    return {static_cast<std::uint16_t>(((bits >> 16) & 0x4000) | ((bits >> 13) & 0x3fff))};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {static_cast<std::uint16_t>(bits >> 16)};
  } else {
    return static_cast<T>(value);
  }
}

TEST_P(HalfFilter, EveryTypeAndFaultOfLongPoints) {
  constexpr int kDimensions = 300;
  Random random(6);
  const auto check = [&]<class T>(T /*type*/) {
    vector<T> x;
    for (const float value : uniform_values<float>(std::size_t{200} * kDimensions, random, 50))
      x.push_back(truncated<T>(value + 64));
    const auto job = pairs(view(x, {-1, kDimensions}), metric::correlation).template as<double>();
    const auto on_gpu = job.device(Device::cuda());
    EXPECT_TRUE(same(on_gpu.nearest(3).distances, job.nearest(3).distances));
    const auto refusal = [&] { return message_of<ArgumentError>([&] { on_gpu.nearest(); }); };
    std::fill_n(x.begin() + (150 * kDimensions), kDimensions, x[0]);
    EXPECT_TRUE(contains(refusal(), "row 150 of the input is constant"));
    if constexpr (!std::is_integral_v<T>) {
      x[(91 * kDimensions) - 1] = truncated<T>(INFINITY);
      EXPECT_TRUE(contains(refusal(), "row 90 of the input has an infinite"));
      x[(90 * kDimensions) + 40] = truncated<T>(NAN);
      EXPECT_TRUE(contains(refusal(), "row 90 of the input has a NaN"));
    }
  };
  std::apply([&](auto... types) { (check(types), ...); },
             std::tuple<Float16, BFloat16, float, double, std::int8_t, std::int32_t>());
}

TEST_P(HalfFilter, FewQueriesAmongColumnsThatAreRoundedInParts) {
  Random random(4);
  const Sample points = make_points(DType::float32, Spread::clustered, 70'000, 1000, random);
  for (const MetricKind kind : {metric::euclidean, metric::cosine}) {
    TestJob job = job_of(as_points(points, 1000), std::nullopt, kind);
    job.rows = Pair{500, 520};
    expect_as_on_cpu(job, {10});
  }
}

// The columns' unit lengths are first estimated. That fails for the longest and the shortest, and for all
// where they lie too close to the centre, which crowds the rows.
TEST_P(HalfFilter, FewQueriesByCosineOneOfEach) {
  constexpr int kDimensions = 20;
  Random random(7);
  const auto check = [&]<class T>(T /*type*/, int farthest) {
    for (const double width : {1e3, 1e-3, 1e-7}) {
      vector<T> x = uniform_values<T>(std::size_t{2000} * kDimensions, random);
      const int exponents[] = {farthest, -farthest, farthest * 9 / 20, -farthest * 9 / 20};
      for (int k = 0; k < std::ssize(x); ++k) {
        const int row = k / kDimensions;
        x[k] = std::ldexp(1 + (x[k] * width), row % 90 < 4 ? exponents[row % 90] : 0);
      }
      TestJob job = job_of(view(x, {-1, kDimensions}).untyped(), std::nullopt, metric::cosine);
      job.rows = Pair{0, 12};
      const Paths paths = paths_of(true, [&] { expect_as_on_cpu(job, {40}, false); });
      EXPECT_EQ(paths.contains(Path::reread), width == 1e-7);
    }
  };
  check(float{}, 115);
  check(double{}, 1000);
}

// Every coordinate of a direction lies just short of a tie in float16, so the errors of a product all have
// one sign and nearly reach the bound.
TEST_P(HalfFilter, RoundingErrorsThatAddUp) {
  constexpr int kDimensions = 256;
  for (const double past : {0.99 * 0x1p-11, 1.01 * 0x1p-11}) {
    for (const int sign : {1, -1}) {
      // 255 / 256 of a unit vector's square lies in equal coordinates, and the first makes up the rest.
      vector<double> point(kDimensions, (1 + past) / 16);
      point[0] = std::sqrt(1 - (255 * point[1] * point[1]));
      vector<double> other = point;
      for (double& value : other) value *= sign;
      const auto job = pairs(view(point, {1, kDimensions}), view(other, {1, kDimensions}), metric::dot)
                           .device(Device::cuda());
      const double product = job.device(Device::cpu()).closest().distance;
      EXPECT_EQ(job.count_within(product), 1);
      EXPECT_EQ(job.count_within(std::nextafter(product, 2)), 0);
    }
  }
}

}  // namespace
}  // namespace onefold::testing
