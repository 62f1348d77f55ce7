// dot, haversine, tanimoto, canberra and braycurtis: against the oracle's bits, and against their textbook
// definitions.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/brute_force.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;
constexpr double kPi = std::numbers::pi;

class MoreMetrics : public BackendTest {
 protected:
  template <class T>
  static auto distances(const vector<T>& coordinates, int dimensions, MetricKind kind) {
    return pairs(view(coordinates, {-1, dimensions}), Metric(kind)).device(device_for(on_gpu())).to_vector();
  }

  static ::testing::AssertionResult agrees(const TestJob& job) {
    return same_bits(computed_pairs(job, on_gpu()), expected_pairs(job).value());
  }
};
INSTANTIATE_TEST_SUITE_P(, MoreMetrics, ::testing::Values("scalar", "avx2", "avx512", "cuda"),
                         [](const auto& backend) { return std::string(backend.param); });

template <class T>
ArrayView points_in(const vector<T>& coordinates, int dimensions) {
  return {
      coordinates.data(), dtype_of<T>, {std::ssize(coordinates) / dimensions, dimensions}, {dimensions, 1}};
}

// Clusters of every size down to a rounding, with the opposite of every third place.
vector<double> places(int count, Random& random) {
  vector<double> x = uniform_values<double>(2 * count, random, 1.5);
  for (int k = 1; k < count; ++k) {
    const double scale = std::ldexp(0.04, -static_cast<int>(random() % 55));
    double* place = &x[2 * k];
    place[1] *= 4;
    if (k % 3 == 0) continue;
    place[0] = (k % 3 == 1 ? place[-2] : -place[-2]) + (place[0] * scale / 2);
    place[1] = place[-1] + (k % 3 == 1 ? 0 : kPi) + (place[1] * scale);
  }
  return x;
}

TEST_P(MoreMetrics, MatchTheOracleOnEveryKindOfFloat) {
  Random random(1);
  for (const DType type : {DType::float16, DType::float32, DType::float64}) {
    for (const Kind kind : all_kinds()) {
      for (const MetricKind metric : {metric::canberra, metric::braycurtis, metric::dot}) {
        const int dimensions = 1 + static_cast<int>(random() % 9);
        const Sample points = make_sample(type, kind, dimensions * 70, random);
        TestJob job = job_of(as_points(points, dimensions), std::nullopt, metric);
        if (random() % 4 == 0) job.result = type == DType::float64 ? DType::float32 : DType::float64;
        EXPECT_TRUE(agrees(job)) << name_of(metric) << ", kind " << static_cast<int>(kind);
      }
    }
  }
}

TEST_P(MoreMetrics, GiveTheTextbooksValues) {
  const vector<double> x = {1, 0, 3, 3, 0, -1, 1, 0, 3};
  EXPECT_EQ(distances(x, 3, metric::canberra), (vector<double>{1.5, 0, 1.5}));
  EXPECT_EQ(distances(x, 3, metric::braycurtis), (vector<double>{1, 0, 1}));
  EXPECT_EQ(distances(x, 3, metric::dot), (vector<double>{0, 10, 0}));
  EXPECT_EQ(distances<double>({0, 0}, 1, metric::braycurtis)[0], 0);
  EXPECT_EQ(distances<double>({1, -1}, 1, metric::braycurtis)[0], INFINITY);
  EXPECT_EQ(distances<std::uint8_t>({0, 0, 0b1110, 0b0111}, 1, metric::tanimoto),
            (vector<double>{0, 1, 1, 1, 1, 0.5}));
}

TEST_P(MoreMetrics, DoNotOverflowOnTheWay) {
  EXPECT_EQ(distances<float>({0x3p126F, 0x1p126F}, 1, metric::canberra)[0], 0.5F);
  EXPECT_EQ(distances<float>({0x3p126F, 0x1p126F}, 1, metric::braycurtis)[0], 0.5F);
  EXPECT_EQ(distances<float>({0x1p64F, 0x1p64F, 0x3p64F, -0x5p63F}, 2, metric::dot)[0], 0x1p127F);
  EXPECT_EQ(distances<double>({1e300, 1e300, -1e300, 1e299}, 2, metric::dot)[0], -INFINITY);
}

TEST_P(MoreMetrics, HaversineIsWithinItsBound) {
  Random random(2);
  vector<double> x = places(120, random);
  x.insert(x.end(), {kPi / 2, 0, -kPi / 2, 1, 0, 0, 0, -kPi, 0.5, 1e6});
  const vector<double> found = distances(x, 2, metric::haversine);
  for (int index = 0; index < std::ssize(found); ++index) {
    const auto [i, j] = condensed_pair(index, std::ssize(x) / 2);
    const long double from = x[2 * i];
    const long double to = x[2 * j];
    const long double east_from = x[(2 * i) + 1];
    const long double east_to = x[(2 * j) + 1];
    const long double sin =
        (std::sin(east_to) * std::cos(east_from)) - (std::cos(east_to) * std::sin(east_from));
    const long double cos =
        (std::cos(east_to) * std::cos(east_from)) + (std::sin(east_to) * std::sin(east_from));
    // Vincenty's formula, which is well conditioned everywhere.
    const long double right =
        std::atan2(std::hypot(std::cos(to) * sin,
                              (std::cos(from) * std::sin(to)) - (std::sin(from) * std::cos(to) * cos)),
                   (std::sin(from) * std::sin(to)) + (std::cos(from) * std::cos(to) * cos));
    ASSERT_LE(std::abs(found[index] - right), 0x1p-49) << i << ", " << j;
  }
  x[7] = NAN;
  const vector<float> narrow(x.begin(), x.end());
  EXPECT_TRUE(agrees(job_of(points_in(x, 2), std::nullopt, metric::haversine)));
  EXPECT_TRUE(agrees(job_of(points_in(narrow, 2), points_in(narrow, 2), metric::haversine)));
}

TEST_P(MoreMetrics, TanimotoTakesTheBitsOfEveryIntegerType) {
  Random random(3);
  for (const DType type : all_types()) {
    if (is_float(type)) continue;
    for (const int dimensions : {1, 9, 67}) {
      const Sample a = make_sample(type, Kind::wide, dimensions * 6, random);
      const Sample b = make_sample(type, Kind::wide, dimensions * 37, random);
      const ArrayView by_columns{b.bytes.data(), type, {37, dimensions}, {1, 37}};
      EXPECT_TRUE(agrees(job_of(as_points(a, dimensions), by_columns, metric::tanimoto))) << name_of(type);
    }
  }
}

template <class T>
void expect_summaries(const vector<T>& coordinates, int dimensions, MetricKind kind, bool on_gpu,
                      Random& random) {
  SCOPED_TRACE(name_of(kind));
  const auto points = view(coordinates, {-1, dimensions});
  const auto job = pairs(points, Metric(kind)).device(device_for(on_gpu));
  const BruteForce all(job_of(points_in(coordinates, dimensions), std::nullopt, kind));
  EXPECT_EQ(job.sum(), sum(job.to_vector()));
  const vector<double> edges = even_edges(7, kind == metric::dot ? -1 : 0, 0.9);
  EXPECT_EQ(job.histogram(edges).counts, all.histogram(edges).counts);
  if (kind == metric::dot) return;

  const auto [distances, indices] = job.nearest(3);
  for (int64_t i = 0; i < all.end_row; ++i) {
    const vector<Hit<double>> ranked = all.ranked(i);
    for (int k = 0; k < 3; ++k) {
      ASSERT_EQ(indices[(3 * i) + k], ranked[k].j);
      ASSERT_EQ(distances[(3 * i) + k], ranked[k].distance);
    }
  }
  const vector<Hit<double>> each = all.pairs();
  for (const double radius : {all.some_distance(random), all.ranked(5)[2].distance}) {
    const auto count = std::ranges::count_if(each, [&](const auto& hit) { return hit.distance <= radius; });
    EXPECT_EQ(job.count_within(radius), count);
    EXPECT_EQ(std::ssize(job.within(radius).i), count);
  }
}

TEST_P(MoreMetrics, OneOfEach) {
  Random random(4);
  for (const MetricKind kind : {metric::canberra, metric::braycurtis, metric::dot})
    expect_summaries(uniform_values<double>(3 * 100, random), 3, kind, on_gpu(), random);
  expect_summaries(places(300, random), 2, metric::haversine, on_gpu(), random);
  vector<std::uint64_t> prints(2 * 100);
  for (std::uint64_t& word : prints) word = random() % 5 == 0 ? UINT64_MAX : random();  // some read as NaN
  expect_summaries(prints, 2, metric::tanimoto, on_gpu(), random);
}

TEST_P(MoreMetrics, AnglesAreCheckedWhereTheyLie) {
  for (const auto& [x, cause] :
       {std::pair{vector<double>{0.5, 0.1, -51.5, 0}, "row 1 of the input has the latitude"},
        {{NAN, 0, 0, 1e7}, "row 1 of the input has the longitude"}}) {
    const DeviceArray<double> placed = on_gpu() ? DeviceArray<double>(x) : DeviceArray<double>();
    const auto job = pairs(on_gpu() ? view(placed, {2, 2}) : view(x, {2, 2}), metric::haversine);
    EXPECT_TRUE(contains(message_of<ArgumentError>([&] { job.to_vector(); }), cause));
  }
}

TEST(MetricRefusals, NameTheCause) {
  const vector<double> x = {0.5, 0.1, 51.5, 0, 0, 1e7};
  const auto refusal = [](const auto& job) { return message_of<ArgumentError>([&] { job.to_vector(); }); };
  EXPECT_TRUE(contains(refusal(pairs(view(x, {2, 3}), metric::haversine)), "the points have 3 dimensions"));
  EXPECT_TRUE(
      contains(refusal(pairs(view(x, {3, 2}), metric::haversine)),
               "row 1 of the input has the latitude 51.5, which is past pi / 2; haversine takes radians"));
  EXPECT_TRUE(contains(refusal(pairs(view(std::span(x).last(2), {1, 2}), view(x, {3, 2}), metric::haversine)),
                       "row 0 of the first input has the longitude"));
  EXPECT_TRUE(
      contains(refusal(pairs(view(x, {3, 2}), metric::tanimoto)), "bits packed in integers, not float64"));
}

TEST(MetricNames, IncludeOtherLibrariesAliases) {
  EXPECT_EQ(parse_metric("Manhattan"), metric::cityblock);
  EXPECT_EQ(parse_metric("l2"), metric::euclidean);
  EXPECT_THROW(parse_metric(""), ArgumentError);
}

}  // namespace
}  // namespace onefold::testing
