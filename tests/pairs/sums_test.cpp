// Sums and means over pairs, against the exact sums of the oracle's stored values.
#include <cmath>

#include "support/brute_force.hpp"
#include "support/oracle.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(PairSums);

Sample stored(const TestJob& job) {
  const auto* metric = std::get_if<Metric>(&job.function);
  return metric != nullptr && metric->box.is_tilted() ? computed_pairs(job, false)
                                                      : expected_pairs(job).value();
}

detail::Query query_of(detail::Statistic statistic, DType result) {
  detail::Query query;
  query.want(statistic);
  query.integer_sum = query.wide_sum = statistic == detail::kSum && !is_float(result);
  return query;
}

void expect_total(const TestJob& job) {
  const Sample values = stored(job);
  Oracle oracle(job.result);
  for (std::size_t k = 0; k < values.size(); ++k) oracle.add(values.bits(k));
  const Answers expected = oracle.answers({.rounded_bytes = is_float(job.result) ? 8 : 0});
  Int128 sum = 0;
  std::uint64_t mean = 0;
  detail::pairs_statistic(job.planned(), query_of(detail::kSum, job.result), &sum, job.context);
  detail::pairs_statistic(job.planned(), query_of(detail::kMean, job.result), &mean, job.context);
  EXPECT_EQ(::testing::PrintToString(sum), expected.sum);
  EXPECT_EQ(mean, expected.mean);
}

void expect_row_means(const TestJob& job) {
  TestJob rectangle = job;
  rectangle.b = job.b.value_or(job.a);
  rectangle.upper = false;
  const Sample values = stored(rectangle);
  const int64_t columns = rectangle.b->shape[0];
  vector<double> found(detail::pairs_row_count(job.planned()));
  detail::row_statistics(job.planned(), query_of(detail::kMean, job.result), detail::elements_of(found),
                         job.context);
  Sample expected{DType::float64, {}};
  for (int64_t row = 0; row < std::ssize(found); ++row) {
    const int64_t i = row + (job.rows ? job.rows->i : 0);
    Oracle oracle(job.result);
    for (int64_t j = job.upper ? i + 1 : 0; j < columns; ++j) {
      if (job.b || j != i) oracle.add(values.bits((row * columns) + j));
    }
    expected.push(oracle.answers({.rounded_bytes = 8}).mean);
  }
  EXPECT_TRUE(same_bits(Sample::of(found), expected));
}

TEST_P(PairSums, OneOfEach) {
  Random random(1);
  for (const DType type : {DType::float32, DType::float64}) {
    const Sample points = make_points(type, Spread::clustered, 200, 3, random);
    TestJob job = job_of(as_points(points, 3), {}, Metric());
    job.context.device = device_for(on_gpu());
    expect_total(job);
    expect_row_means(job);
  }
}

TEST_P(PairSums, RandomDistances) {
  for (int seed = 0; seed < 50; ++seed) {
    PointCase made = random_case(seed, on_gpu());
    SCOPED_TRACE(made.name);
    if (seed % 2 == 0) made.job.memory = 1 << 16;
    expect_total(made.job);
    expect_row_means(made.job);
  }
}

// The GPU has a kernel of its own for these.
TEST_P(PairSums, Float32PointsOfEverySpreadAndScale) {
  Random random(1);
  for (int spread = 0; spread < kSpreads; ++spread) {
    for (const double scale : {1.0, 1e-17, 1e-40}) {
      SCOPED_TRACE(::testing::Message() << spread << " " << scale);
      const int dimensions = 1 + ((spread + 2) % 3);
      const Sample points =
          make_points(DType::float32, static_cast<Spread>(spread), 290, dimensions, random, scale);
      TestJob job = job_of(as_points(points, dimensions), {}, Metric());
      job.context.device = device_for(on_gpu());
      expect_total(job);
      expect_row_means(job);
    }
  }
}

TEST_P(PairSums, OperationsOnEveryType) {
  Random random(1);
  for (const DType type : all_types()) {
    for (const Kind kind : {Kind::wide, Kind::sparse_nan}) {
      const Sample a = make_sample(type, kind, 37, random);
      const Sample b = make_sample(type, kind, 1100, random);
      for (TestJob job :
           {job_of(as_points(a, 1), {}, op::max), job_of(as_points(a, 1), as_points(b, 1), op::min)}) {
        SCOPED_TRACE(name_of(type));
        job.context.device = device_for(on_gpu());
        expect_total(job);
        expect_row_means(job);
      }
    }
  }
}

TEST_P(PairSums, TheTypedCalls) {
  const Device device = device_for(on_gpu());
  const vector<int> x = {1, 5, 11};
  EXPECT_EQ(pairs(x, op::absdiff).device(device).sum(), 20);
  EXPECT_EQ(pairs(x, op::subtract).device(device).row_sums(), (vector<int64_t>{-14, -2, 16}));
  EXPECT_EQ(pairs(x).device(device).row_means(), (vector<double>{7, 5, 8}));
  EXPECT_EQ(pairs(x, x, op::add).upper().device(device).row_sums(), (vector<int64_t>{18, 16, 0}));
  EXPECT_EQ(pairs(vector<float>{1}).device(device).sum(), 0);
  EXPECT_TRUE(std::isnan(pairs(vector<float>{1}).device(device).mean()));
  const vector<int64_t> large = {INT64_MAX, INT64_MAX, INT64_MAX};
  EXPECT_EQ(::testing::PrintToString(pairs(large, op::max).device(device).sum()), "27670116110564327421");
  EXPECT_TRUE(
      contains(message_of<OverflowError>([&] { pairs(large, op::max).device(device).row_sums(); }), "row 0"));
  EXPECT_THROW(pairs(large, op::add).device(device).sum(), OverflowError);
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { pairs(vector<float>{1, NAN}).device(device).sum(); }),
                       "row 1"));
}

TEST(PairSumsOfAFunctor, NeverCallItOnTheDiagonal) {
  vector<int> x(100);
  for (int k = 0; k < 100; ++k) x[k] = k;
  const auto job = pairs(x, [](int a, int b) { return 1 / (b - a); });
  vector<int64_t> expected(100);
  expected.front() = 1;
  expected.back() = -1;
  EXPECT_EQ(job.sum(), 99);
  EXPECT_EQ(job.row_sums(), expected);
}

}  // namespace
}  // namespace onefold::testing
