// Lists that stay on a GPU, and searches of more points than a table of every distance could hold. They must
// be the CPU's, bit for bit.
#include <cmath>

#include "support/brute_force.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

class DeviceLists : public BackendTest {};
INSTANTIATE_TEST_SUITE_P(, DeviceLists, ::testing::Values("cuda"),
                         [](const auto& backend) { return std::string(backend.param); });

template <class T>
::testing::AssertionResult same(const DeviceArray<T>& found, const vector<T>& expected) {
  return same_bits(Sample::of(to_host(found)), Sample::of(expected));
}

template <class R>
void expect_lists(const Pairs<R>& job, double radius) {
  const Pairs<R> on_cpu = job.device(Device::cpu());
  const Pairs<R> on_gpu = job.device(Device::cuda());
  const HitsAndVectors<R> once = on_cpu.within_vectors(radius);
  const DeviceHits<R> found = on_gpu.within_on_device(radius, {.vectors = true});
  EXPECT_TRUE(same(found.rows, once.i));
  EXPECT_TRUE(same(found.columns, once.j));
  EXPECT_TRUE(same(found.distances, once.distances));
  EXPECT_TRUE(same(found.vectors, once.vectors));
  for (const bool nearest_first : {false, true}) {
    const CsrHits<R> expected = on_cpu.within_csr(radius, {nearest_first, nearest_first});
    const DeviceHits<R> graph = on_gpu.within_on_device(radius, {true, nearest_first, nearest_first});
    EXPECT_TRUE(same(graph.rows, expected.offsets));
    EXPECT_TRUE(same(graph.columns, expected.indices)) << nearest_first;
    EXPECT_TRUE(same(graph.distances, expected.distances)) << nearest_first;
    EXPECT_TRUE(same(graph.vectors, expected.vectors)) << nearest_first;
  }
}

template <class R>
void expect_nearest(const Pairs<R>& job, int k) {
  const Neighbours<R> expected = job.device(Device::cpu()).nearest(k);
  const Neighbours<R> found = job.device(Device::cuda()).nearest(k);
  EXPECT_TRUE(same_bits(Sample::of(found.indices), Sample::of(expected.indices))) << "k = " << k;
  EXPECT_TRUE(same_bits(Sample::of(found.distances), Sample::of(expected.distances))) << "k = " << k;
}

Metric tilted() { return metric::periodic(Box::from_vectors({{2, 0, 0}, {0.8, 2, 0}, {-0.6, 0.8, 2}})); }

TEST_P(DeviceLists, OneOfEach) {
  Random random(1);
  const vector<float> x = uniform_values<float>(std::size_t{5} * 1100, random);
  const auto wide = pairs(view(x, {-1, 5})).rows(0, 40);
  expect_lists(wide, 1.2);
  for (const int k : {3, 300}) expect_nearest(wide, k);
  expect_lists(pairs(view(std::span(x).first(120), {-1, 3}), tilted()).images(Images::all), 2.1);
}

TEST_P(DeviceLists, InATreeOfThreeLevels) {
  Random random(2);
  for (const auto& [dimensions, metric, radius] : {std::tuple{3, metric::periodic({2, 2, 2}), 0.07},
                                                   {3, tilted(), 0.07},
                                                   {2, Metric(metric::cityblock), 0.02},
                                                   {5, Metric(metric::euclidean), 0.25}}) {
    SCOPED_TRACE(dimensions);
    const vector<float> x = uniform_values<float>(std::size_t{35'000} * dimensions, random);
    const auto job = pairs(view(x, {-1, dimensions}), metric).memory(1 << 20);
    expect_lists(job, radius);
    expect_nearest(job, 4);
    EXPECT_EQ(job.device(Device::cuda()).count_within(radius), job.count_within(radius));
  }
}

// Copies tie in whole subtrees, and a row may take only those after it.
TEST_P(DeviceLists, AmongCopies) {
  Random random(5);
  vector<float> x = uniform_values<float>(std::size_t{3} * 40'000, random);
  for (float& value : x) value = value < 0 ? 0.25F : 1;
  const auto points = view(x, {-1, 3});
  for (const Metric& metric : {Metric(metric::chebyshev), tilted()}) {
    expect_nearest(pairs(points, metric).rows(100, 400), 70);
    expect_nearest(pairs(points, points, metric).upper().rows(39'600, 39'900), 70);
  }
}

// Heavy tails, and copies whose zeros differ in sign.
TEST_P(DeviceLists, OverManyScales) {
  Random random(6);
  vector<double> x = uniform_values<double>(std::size_t{2} * 5000, random);
  for (double& value : x) value = std::abs(value) < 0.4 ? 0 * value : std::sinh(700 * value);
  const auto job = pairs(view(x, {-1, 2}));
  expect_nearest(job, 5);
  expect_nearest(job.rows(7, 9), 3000);
}

// Some rows are empty, and others are sorted by many merges. Rounded points tie.
TEST_P(DeviceLists, RowsOfEveryLength) {
  Random random(3);
  vector<double> x = uniform_values<double>(9000, random, 100);
  for (double& value : x) value = std::round(value);
  vector<double> queries = uniform_values<double>(70, random, 250);
  expect_lists(pairs(queries, x).memory(4096), 100);
  expect_lists(pairs(std::span(queries).first(1), x).as<float>(), INFINITY);
  expect_lists(pairs(x).rows(8800, 9000), 2);
}

TEST_P(DeviceLists, WithAllImages) {
  Random random(4);
  const vector<double> x = uniform_values<double>(std::size_t{3} * 30, random, 3);
  for (const Metric& metric : {tilted(), metric::periodic({1, 2, INFINITY})}) {
    const auto points = view(x, {-1, 3});
    expect_lists(pairs(points, metric).images(Images::all).memory(1 << 16), 6.5);
    expect_lists(pairs(points, points, metric).images(Images::all).upper().rows(3, 30).as<float>(), 2);
  }
}

TEST_P(DeviceLists, MayBeEmpty) {
  const vector<float> x = {0, 5};
  expect_lists(pairs(x), 1);
  expect_lists(pairs(x, vector<float>{}), 1);
  expect_lists(pairs(vector<float>{}), 1);
}

TEST_P(DeviceLists, AreRefusedWithTheCause) {
  const vector<float> x(1 << 18);
  EXPECT_TRUE(contains(message_of<OutOfMemory>([&] { pairs(x).within_on_device(1); }),
                       "the list of 34359607296 hits, which could go to a file instead, needs 640.00 GiB"));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { pairs(x).device(Device::cpu()).within_on_device(1); }),
                       "the device is the CPU"));
}

}  // namespace
}  // namespace onefold::testing
