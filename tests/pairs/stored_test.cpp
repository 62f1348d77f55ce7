// Stored pairs on every back end, bit for bit against the oracle.
#include <cfenv>
#include <cmath>
#include <limits>

#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(AllPairs);

constexpr Op kOps[] = {op::add, op::subtract, op::multiply, op::absdiff, op::min, op::max};

::testing::AssertionResult agrees(const TestJob& job, bool on_gpu, int offset = 0) {
  const std::optional<Sample> expected = expected_pairs(job);
  ::testing::AssertionResult result =
      expected ? same_bits(computed_pairs(job, on_gpu, offset), *expected)
               : contains(message_of<OverflowError>([&] { computed_pairs(job, on_gpu); }), "overflows");
  if (result) return result;
  const auto* metric = std::get_if<Metric>(&job.function);
  return result << "; " << (metric != nullptr ? name_of(metric->kind) : name_of(std::get<Op>(job.function)))
                << " of " << name_of(job.a.type) << ", " << job.a.shape[0] << " by "
                << (job.b ? job.b->shape[0] : -1) << ", " << job.a.shape.back() << " dimensions";
}

Sample uniform_sample(DType type, std::size_t count, Random& random) {
  return type == DType::float32 ? Sample::of(uniform_values<float>(count, random))
                                : Sample::of(uniform_values<double>(count, random));
}

// Small enough for the sanitizers, and with whole tiles and edges of every kernel.
TEST_P(AllPairs, OneOfEach) {
  Random random(1);
  for (const auto& [input, result] : {std::pair{DType::float32, DType::float32},
                                      {DType::float64, DType::float64},
                                      {DType::float64, DType::float32}}) {
    for (const int dimensions : {3, 35}) {
      const Sample a = uniform_sample(input, dimensions * 11, random);
      const Sample b = uniform_sample(input, dimensions * 530, random);
      for (const Metric& metric : all_metrics(dimensions)) {
        TestJob job = job_of(as_points(a, dimensions), as_points(b, dimensions), metric);
        job.result = result;
        job.upper = true;
        EXPECT_TRUE(agrees(job, on_gpu()));
      }
    }
  }
  for (const DType type : all_types()) {
    const Sample values = make_sample(type, Kind::wide, 1100, random);
    TestJob job = job_of(as_points(values, 1), std::nullopt, op::max);
    job.rows = {0, 3};
    EXPECT_TRUE(agrees(job, on_gpu()));
  }
}

TEST_P(AllPairs, EverySizeNearTheEdgeOfATile) {
  Random random(2);
  vector<int> sizes = {63, 64, 65, 127, 128, 129, 255, 256, 257, 321, 481, 511, 512, 513, 545};
  for (int n = 0; n <= 35; ++n) sizes.push_back(n);
  for (const int n : sizes) {
    for (const DType type : {DType::float32, DType::float64}) {
      const Sample points = uniform_sample(type, 2 * n, random);
      EXPECT_TRUE(agrees(job_of(as_points(points, 2), std::nullopt, metric::cityblock), on_gpu(), n % 32));
    }
    const Sample values = uniform_sample(DType::float32, n, random);
    EXPECT_TRUE(agrees(job_of(as_points(values, 1), std::nullopt, op::subtract), on_gpu(), n % 32));
  }
}

TEST_P(AllPairs, RandomShapesRowsAndThreads) {
  Random random(3);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % (most + 1)); };
  for (int round = 0; round < 120; ++round) {
    const bool values = round % 4 == 0;
    const auto dimensions = static_cast<int>(values ? 1 : 1 + up_to(round % 9 == 0 ? 40 : 4));
    const DType type = up_to(1) == 0 ? DType::float32 : DType::float64;
    const int64_t long_side = 1200 / (1 + (dimensions / 5));
    const bool tall = up_to(2) == 0;
    const Sample a = uniform_sample(type, dimensions * up_to(tall ? long_side : 40), random);
    const Sample b = uniform_sample(type, dimensions * up_to(tall ? 40 : long_side), random);
    const vector<Metric> metrics = all_metrics(dimensions);
    TestJob job =
        job_of(as_points(a, dimensions), as_points(b, dimensions), metrics[random() % metrics.size()]);
    if (values) job.function = kOps[up_to(5)];
    if (up_to(3) == 0) job.result = type == DType::float32 ? DType::float64 : DType::float32;
    job.upper = up_to(1) == 0;
    const int64_t to = up_to(job.a.shape[0]);
    if (up_to(1) == 0) job.rows = {up_to(to), to};
    job.context.threads = static_cast<int>(1 + up_to(4));
    EXPECT_TRUE(agrees(job, on_gpu(), static_cast<int>(up_to(31)))) << "round " << round;
  }
}

TEST_P(AllPairs, ManyTasksAndBands) {
  Random random(4);
  const Sample points = uniform_sample(DType::float32, 1500, random);
  for (const auto& function : {decltype(TestJob::function)(Metric(metric::chebyshev)), {op::add}}) {
    TestJob job = job_of(as_points(points, 1), std::nullopt, function);
    job.context.threads = 3;
    EXPECT_TRUE(agrees(job, on_gpu()));
  }
  const Sample plane = uniform_sample(DType::float64, 2 * 800, random);
  EXPECT_TRUE(agrees(job_of(as_points(plane, 2), std::nullopt, metric::euclidean), on_gpu()));
}

// Subnormals, the largest values, NaN and infinities, equal points, zero points and constant points.
TEST_P(AllPairs, EveryMetricOnEveryKindOfFloat) {
  Random random(5);
  vector<Metric> metrics = all_metrics(3);
  for (const double p : {0.01, 0.5, 1.0, 2.0, 400.0, double{INFINITY}})
    metrics.push_back(metric::minkowski_of(p));
  for (const DType type : {DType::float32, DType::float64}) {
    for (const Kind kind : all_kinds()) {
      const Sample points = make_sample(type, kind, 3 * 260, random);
      ArrayView first_rows = as_points(points, 3);
      first_rows.shape[0] = 9;
      for (const Metric& metric : metrics) {
        TestJob job = job_of(first_rows, as_points(points, 3), metric);
        if (type == DType::float64 && random() % 4 == 0) job.result = DType::float32;
        EXPECT_TRUE(agrees(job, on_gpu())) << "kind " << static_cast<int>(kind) << ", p " << metric.p;
      }
    }
  }
}

// The second square overflows, and lies halfway between two floats. Scaled down, the first either vanishes or
// becomes one of the least subnormals, which breaks that tie. The third lets the root show it.
template <class R>
Sample points_beside_a_tie(int negligible_exponent) {
  constexpr int kDigits = std::numeric_limits<R>::digits;
  const R odd = (2 * std::ceil(std::sqrt(std::ldexp(R{1}, kDigits)) / 2)) + 1;
  constexpr int kOverflowing = std::numeric_limits<R>::max_exponent / 2;
  vector<R> points = {0, 0, 0};
  for (int k = 0; k < 256; ++k) {
    points.push_back(std::ldexp(R{0.5} + (R{0.25} * (k % 16)), negligible_exponent));
    points.push_back(std::ldexp(odd + (2 * (k >> 4)), kOverflowing));
    points.push_back(std::ldexp(2 * std::floor(odd / (5 + k)), kOverflowing));
  }
  return Sample::of(points);
}

TEST_P(AllPairs, TinySquaresBreakTiesInARescaledSum) {
  for (const Sample& points : {points_beside_a_tie<float>(25), points_beside_a_tie<double>(62)}) {
    TestJob job = job_of(as_points(points, 3), std::nullopt, metric::euclidean);
    job.rows = {0, 1};
    EXPECT_TRUE(agrees(job, on_gpu()));
  }
}

// Long points have tiles of their own on a GPU. Here half the pairs are equal, and so take the careful path.
TEST_P(AllPairs, LongPointsThatRepeat) {
  Random random(14);
  for (const DType type : {DType::float32, DType::float64}) {
    const Sample two = uniform_sample(type, 2 * 32, random);
    Sample points{type, {}};
    for (int k = 0; k < 32 * 270; ++k) points.push(two.bits(k % 64));
    for (const MetricKind kind : {metric::euclidean, metric::cosine}) {
      TestJob job = job_of(as_points(points, 32), as_points(points, 32), kind);
      job.rows = {50, 75};
      EXPECT_TRUE(agrees(job, on_gpu()));
    }
  }
}

// Copies of a few points that differ in one coordinate: by nothing, by so little that its square is 0, and by
// all that takes a sum out of range. A GPU redoes whole tiles of those.
template <class R>
void expect_sums_out_of_range(bool on_gpu) {
  const auto power = [](int single, int wide) { return std::ldexp(R{1}, sizeof(R) == 4 ? single : wide); };
  const R last[] = {0, 1, power(-50, -480), power(-76, -539), power(-60, -500), -power(100, 600), NAN};
  Random random(15);
  for (const int dimensions : {3, 35}) {
    for (const int kinds : {3, 4, 7}) {
      vector<R> values(dimensions * 520, 0.25);
      for (int row = 1; row <= 520; ++row) values[(row * dimensions) - 1] = last[random() % kinds];
      const Sample points = Sample::of(values);
      vector<Metric> metrics = {metric::euclidean, metric::sqeuclidean};
      if (dimensions == 3) metrics.push_back(metric::periodic({1, 2, 3}));
      for (const Metric& metric : metrics) {
        TestJob job = job_of(as_points(points, dimensions), std::nullopt, metric);
        job.rows = {3, 21};
        EXPECT_TRUE(agrees(job, on_gpu)) << kinds << " kinds";
        job.result = sizeof(R) == 4 ? DType::float64 : DType::float32;
        EXPECT_TRUE(agrees(job, on_gpu)) << kinds << " kinds";
      }
    }
  }
}

TEST_P(AllPairs, SumsOutOfRangeOneOfEach) {
  expect_sums_out_of_range<float>(on_gpu());
  expect_sums_out_of_range<double>(on_gpu());
}

// Sums of squares a few units from 1, whose roots lie all but halfway between two doubles.
TEST_P(AllPairs, RootsNearATie) {
  vector<double> near_one;
  for (int k = 0; k < 61 * 61; ++k)
    near_one.insert(near_one.end(), {1 - std::ldexp(k % 61, -53), std::ldexp(k / 61, -27)});
  const Sample origins = Sample::of(vector<double>(2 * 4));
  const Sample points = Sample::of(near_one);
  EXPECT_TRUE(agrees(job_of(as_points(origins, 2), as_points(points, 2), metric::euclidean), on_gpu()));
}

TEST_P(AllPairs, PointsOfEveryType) {
  Random random(6);
  for (const DType type : all_types()) {
    const Sample points = make_sample(type, size_of(type) == 8 ? Kind::positive : Kind::wide, 5 * 30, random);
    for (const Metric& metric : all_metrics(5)) {
      TestJob job = job_of(as_points(points, 5), std::nullopt, metric);
      for (const DType result : {DType::float32, DType::float64}) {
        job.result = result;
        EXPECT_TRUE(agrees(job, on_gpu()));
      }
    }
  }
}

// Most of the integer cases overflow, and must be refused exactly when the oracle finds a pair that does.
TEST_P(AllPairs, EveryOperationFromEveryTypeToEveryType) {
  Random random(7);
  for (const DType type : all_types()) {
    for (const DType result : all_types()) {
      if (is_float(type) && !is_float(result)) continue;
      for (const Op operation : kOps) {
        const bool exact_in_float64 = is_float(type) || size_of(type) < 8 || !is_float(result);
        const Kind kind = exact_in_float64 ? all_kinds()[random() % all_kinds().size()] : Kind::positive;
        const Sample a = make_sample(type, kind, 1 + (random() % 4), random);
        const Sample b = make_sample(type, kind, random() % 2 == 0 ? 3 : 80, random);
        TestJob job = job_of(as_points(a, 1), as_points(b, 1), operation);
        job.result = result;
        job.upper = random() % 2 == 0;
        EXPECT_TRUE(agrees(job, on_gpu())) << " to " << name_of(result);
      }
    }
  }
}

TEST_P(AllPairs, EveryOperationOnEveryKindOfFloat) {
  Random random(8);
  for (const DType type : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    for (const Kind kind : all_kinds()) {
      const Sample values = make_sample(type, kind, 60, random);
      for (const Op operation : kOps) {
        EXPECT_TRUE(agrees(job_of(as_points(values, 1), std::nullopt, operation), on_gpu()));
      }
    }
  }
}

TEST_P(AllPairs, Float32OperationsAreTheHardwares) {
  Random random(9);
  const Sample sample = make_sample(DType::float32, Kind::drifting, 300, random);
  const std::span x(reinterpret_cast<const float*>(sample.bytes.data()), sample.size());
  vector<float> sums;
  vector<float> products;
  for (const float a : x) {
    for (const float b : x) sums.push_back(a + b), products.push_back(a * b);
  }
  const Device device = device_for(on_gpu());
  EXPECT_TRUE(same_bits(Sample::of(pairs(x, x, op::add).device(device).to_vector()), Sample::of(sums)));
  EXPECT_TRUE(
      same_bits(Sample::of(pairs(x, x, op::multiply).device(device).to_vector()), Sample::of(products)));
}

TEST_P(AllPairs, AnyStrides) {
  Random random(10);
  const Sample sample = uniform_sample(DType::float32, 1000, random);
  const float* middle = reinterpret_cast<const float*>(sample.bytes.data()) + 500;
  for (const Shape& strides : {Shape{1, 50}, {7, 2}, {-3, 1}, {3, -1}, {0, 1}, {1, 0}, {-1, -50}}) {
    const ArrayView points{middle, DType::float32, {50, 3}, strides};
    EXPECT_TRUE(agrees(job_of(points, std::nullopt, metric::euclidean), on_gpu()));
    EXPECT_TRUE(
        agrees(job_of({middle, DType::float32, {50}, {strides[0]}}, std::nullopt, op::add), on_gpu()));
  }
}

TEST_P(AllPairs, ChunksComeInOrderWithinTheMemoryLimit) {
  Random random(11);
  const vector<double> a = uniform_values<double>(2 * 30, random);
  const vector<double> b = uniform_values<double>(2 * 700, random);
  for (const int64_t memory : {4096, 20'000, 1 << 20}) {
    const auto rectangle =
        pairs(view(a, {-1, 2}), view(b, {-1, 2})).device(device_for(on_gpu())).memory(memory);
    for (const auto& job : {rectangle, rectangle.upper()}) {
      vector<double> joined;
      for (const auto& [from, to] : {Pair{0, 7}, {7, 7}, {7, 30}}) {
        job.rows(from, to).for_each_chunk([&](Chunk<double> chunk) {
          EXPECT_EQ(chunk.first, std::ssize(joined));
          EXPECT_LE(3 * std::ssize(chunk.values) * 8, memory);
          joined.insert(joined.end(), chunk.values.begin(), chunk.values.end());
        });
      }
      TestJob same = job_of(view(a, {-1, 2}).untyped(), view(b, {-1, 2}).untyped(), metric::euclidean);
      same.upper = job.shape().size() == 1;
      EXPECT_TRUE(same_bits(Sample::of(joined), *expected_pairs(same)));
      EXPECT_EQ(job.to_vector(), joined);
    }
  }
}

TEST_P(AllPairs, ThrowingFromACallbackStopsTheJob) {
  const vector<float> x(2000, 1);
  const auto job = pairs(x).device(device_for(on_gpu())).memory(1 << 16);
  int calls = 0;
  const auto stop = [&](auto&&...) { throw std::runtime_error(std::to_string(++calls)); };
  EXPECT_EQ(message_of<std::runtime_error>([&] { job.for_each_chunk(stop); }), "1");
  EXPECT_EQ(message_of<std::runtime_error>([&] { job.progress(stop).to_vector(); }), "2");
  int64_t last = 0;
  job.progress([&](int64_t done, int64_t total) {
       EXPECT_GT(done, std::exchange(last, done));
       EXPECT_EQ(total, pair_count(2000));
     })
      .to_vector();
  EXPECT_EQ(last, pair_count(2000));
}

TEST_P(AllPairs, TheCallersRoundingModeChangesNothing) {
  Random random(12);
  const Sample points = uniform_sample(DType::float32, 3 * 40, random);
  vector<Metric> metrics = all_metrics(3);
  metrics.push_back(metric::periodic(Box::from_vectors({{1.1, 0, 0}, {0.7, 0.9, 0}, {0.1, -0.8, 1.3}})));
  for (const Metric& metric : metrics) {
    const TestJob job = job_of(as_points(points, 3), std::nullopt, metric);
    const Sample expected = computed_pairs(job, on_gpu());
    std::fesetround(FE_UPWARD);
    const Sample found = computed_pairs(job, on_gpu());
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(same_bits(found, expected));
  }
}

TEST_P(AllPairs, OnlyThePairsProducedCanOverflow) {
  const vector<std::int8_t> a = {1, 100, 127};
  const vector<std::int8_t> b = {127, 27, 0};
  const auto job = pairs(a, b, op::add).device(device_for(on_gpu()));
  EXPECT_EQ(job.upper().to_vector(), (vector<std::int8_t>{28, 1, 100}));
  EXPECT_EQ(job.as<int>().to_vector().at(6), 254);
  vector<std::int8_t> out(3, 9);
  EXPECT_TRUE(contains(message_of<OverflowError>([&] { job.rows(1, 2).into(out); }),
                       "add of 100 and 127, the pair (1, 0), overflows int8"));
  EXPECT_EQ(out, vector<std::int8_t>(3, 9));
}

TEST(PairArguments, AreRefusedByName) {
  const vector<float> x(12);
  const auto points = view(x, {-1, 3});
  const auto expect = [](const auto& job, std::string_view cause) {
    EXPECT_TRUE(contains(message_of<ArgumentError>([&] { job.to_vector(); }), cause));
  };
  const vector<double> doubles(3);
  const vector<int64_t> large = {0, (int64_t{1} << 53) + 1};
  expect(pairs(points, view(x, {-1, 4})), "have 3 dimensions and the second's have 4");
  expect(pairs(x, doubles), "of float32 and of float64");
  expect(pairs(view(x, {2, 2, 3})), "shape (2, 2, 3)");
  expect(pairs(points, op::add), "takes single values");
  expect(pairs(x, op::add).as<int>(), "cannot be int32");
  expect(pairs(x).as<int>(), "float32 or float64, not int32");
  expect(pairs(x).rows(5, 13), "rows from 5 to 13");
  expect(pairs(x).memory(100), "at least 4096");
  expect(pairs(x, metric::minkowski_of(0)), "p is 0");
  expect(pairs(x, metric::minkowski_of(NAN)), "p is nan");
  expect(pairs(points, metric::periodic({1, 1})), "the box has 2 dimensions");
  expect(pairs(points, metric::periodic({1, 1, 1e300})), "in float32");
  expect(pairs(large), "row 1 of the input has 9007199254740993");
  EXPECT_TRUE(contains(message_of<ArgumentError>([] { Box({1, 0, 1}); }), "a length is 0"));
  EXPECT_TRUE(contains(message_of<ArgumentError>([] { Box::from_vectors({{1, 2}, {2, 4}}); }), "degenerate"));
  EXPECT_TRUE(contains(message_of<ArgumentError>([] { parse_metric("taxi"); }), "euclidean, sqeuclidean"));

  vector<float> out(3);
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { pairs(x).into(out); }), "the output has 3"));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { pairs(out).into(out); }), "overlaps an input"));
  const vector<float> many(10'000'000);
  EXPECT_TRUE(contains(message_of<OutOfMemory>([&] { pairs(many).to_vector(); }), "needs 181.90 TiB"));
}

TEST(PairFunctors, TakeValuesOrPoints) {
  const vector<int> x = {1, 2, 4};
  EXPECT_EQ(pairs(x, [](int a, int b) { return (10.0 * a) + b; }).to_vector(), (vector<double>{12, 14, 24}));
  const vector<std::array<float, 2>> points = {{1, 2}, {3, 4}};
  const auto cross = [](Point<float> a, Point<float> b) { return (a[0] * b[1]) - (a[1] * b[0]); };
  EXPECT_EQ(pairs(points, points, cross).to_vector(), (vector<float>{0, -2, 2, 0}));
  EXPECT_TRUE(contains(
      message_of<ArgumentError>([&] { pairs(points, cross).device(Device::cuda()).to_vector(); }), "nvcc"));
}

TEST(Condensed, CountsThroughEveryPair) {
  for (int64_t n = 0; n < 70; ++n) {
    int64_t index = 0;
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = i + 1; j < n; ++j, ++index) {
        ASSERT_EQ(condensed_index(i, j, n), index);
        ASSERT_EQ(condensed_pair(index, n), (Pair{i, j}));
      }
    }
    EXPECT_EQ(pair_count(n), index);
  }
}

// A root goes wrong first at the two ends of a row.
TEST(Condensed, IsExactUpToTwoToThe32) {
  Random random(13);
  EXPECT_EQ(pair_count(int64_t{1} << 32), 9223372034707292160);
  for (const int64_t n :
       {46'341L, 46'342L, 65'536L, 65'537L, 92'682L, 92'683L, 1L << 31, (1L << 32) - 1, 1L << 32}) {
    for (int round = 0; round < 30'000; ++round) {
      const int64_t near_an_end = round % 2 == 0 ? round : n - 2 - round;
      const int64_t i = round % 3 == 0 ? near_an_end : static_cast<int64_t>(random() % (n - 1));
      for (const int64_t j : {i + 1, n - 1, i + 1 + static_cast<int64_t>(random() % (n - 1 - i))}) {
        const auto index = static_cast<int64_t>((detail::int128{i} * ((2 * n) - i - 1) / 2) + j - i - 1);
        ASSERT_EQ(condensed_index(i, j, n), index);
        ASSERT_EQ(condensed_pair(index, n), (Pair{i, j}));
      }
    }
  }
}

}  // namespace
}  // namespace onefold::testing
