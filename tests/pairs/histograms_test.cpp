// Histograms of distances, g(r) and variograms, against a count of every float64 distance.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "support/brute_force.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(PairHistograms);

void expect_same(const PairHistogram& found, const PairHistogram& expected) {
  EXPECT_TRUE(same_bits(Sample::of(found.counts), Sample::of(expected.counts)));
  EXPECT_TRUE(same_bits(Sample::of(found.sums), Sample::of(expected.sums)));
  EXPECT_EQ(found.outside, expected.outside);
  EXPECT_EQ(found.shape, expected.shape);
}

void expect_counts(const TestJob& job, const vector<double>& edges) {
  expect_same(detail::pair_histogram(job.planned_frames(), edges, {}, job.context),
              BruteForce(job).histogram(edges));
}

// Even from 0, even from elsewhere, or distances themselves with repeats.
vector<double> random_edges(const BruteForce& all, double scale, int most_bins, Random& random) {
  const int bins = 1 + static_cast<int>(random() % (random() % 2 == 0 ? 9 : most_bins));
  const double some = all.some_distance(random);
  const double high = some > 1e-300 && some < 1e300 ? some : scale;
  if (random() % 4 != 0) return even_edges(bins, random() % 3 == 0 ? high / 3 : 0, high);
  vector<double> edges(bins + 1);
  for (double& edge : edges) edge = all.some_distance(random);
  std::ranges::sort(edges);
  return edges;
}

PerPoint per_point(const TestJob& job, const auto& a, const auto& b) {
  return job.b ? PerPoint(a, b) : PerPoint(a);
}

void check_counts(int seed, bool on_gpu) {
  const PointCase made = random_case(seed, on_gpu);
  SCOPED_TRACE(made.name);
  Random random(seed);
  const BruteForce all(made.job);
  for (int turn = 0; turn < 3; ++turn) {
    const vector<double> edges = random_edges(all, made.scale, 3000, random);
    expect_same(detail::pair_histogram(made.job.planned_frames(), edges, {}, made.job.context),
                all.histogram(edges));
  }
}

void check_sums(int seed, bool on_gpu) {
  const PointCase made = random_case(seed, on_gpu);
  SCOPED_TRACE(made.name);
  Random random(seed);
  const BruteForce all(made.job);
  const auto values = [&](int64_t count) {
    vector<double> each = uniform_values<double>(count, random);
    for (double& value : each) {
      if (seed % 3 == 0) value = std::ldexp(value, static_cast<int>(random() % 1100) - 600);
      if (seed % 3 == 1) value = std::floor(std::abs(value) * 4);
    }
    return each;
  };
  const vector<double> a = values(made.job.a.shape[0]);
  const vector<double> b = made.job.b ? values(all.columns) : a;
  const vector<double> edges = random_edges(all, made.scale, 200, random);
  const PerPoint given = per_point(made.job, a, b);
  expect_same(detail::pair_histogram(made.job.planned_frames(), edges, {.weights = given}, made.job.context),
              all.histogram(edges, a, b));
  const Variogram found = detail::pair_variogram(made.job.planned(), given, edges, made.job.context);
  expect_same({found.counts, edges, found.semivariance, {std::ssize(found.counts)}, found.outside},
              all.histogram(edges, a, b, true));
}

void check_labels(int seed, bool on_gpu) {
  const PointCase made = random_case(seed, on_gpu);
  SCOPED_TRACE(made.name);
  Random random(seed);
  const BruteForce all(made.job);
  const auto labels = [&](int64_t count) {
    vector<int> each(count);
    for (int& label : each) label = std::array{0, 0, 1, 3}[random() % 4];
    each.back() = 3;
    return each;
  };
  const vector<int> a = labels(made.job.a.shape[0]);
  const vector<int> b = made.job.b ? labels(all.columns) : a;
  const vector<double> edges = random_edges(all, made.scale, 50, random);
  const int64_t bins = std::ssize(edges) - 1;
  PairHistogram expected{vector<int64_t>(16 * bins), edges, {}, {4, 4, bins}};
  for (const auto& [i, j, distance] : all.pairs()) {
    const int64_t bin = bin_of(edges, distance);
    ++(bin < 0 ? expected.outside : expected.counts[(((4 * a[i]) + b[j]) * bins) + bin]);
    if (bin >= 0 && !made.job.b && a[i] != b[j]) ++expected.counts[(((4 * b[j]) + a[i]) * bins) + bin];
  }
  expect_same(detail::pair_histogram(made.job.planned_frames(), edges, {.labels = per_point(made.job, a, b)},
                                     made.job.context),
              expected);
}

TEST_P(PairHistograms, OneOfEach) {
  Random random(1);
  const Sample points = make_points(DType::float32, Spread::lattice, 300, 3, random);
  for (const Metric& metric : {Metric(), metric::periodic({1, 1, 1}), Metric(metric::cityblock)}) {
    TestJob job = job_of(as_points(points, 3), {}, metric);
    job.context.device = device_for(on_gpu());
    for (const double high : {0.25, 4.0}) expect_counts(job, even_edges(32, 0, high));
  }
  check_sums(2, on_gpu());
  check_labels(3, on_gpu());
}

// Leaves with most of their pairs in doubt: at the edge 0, just below an edge, and in a tile with an outlier.
TEST_P(PairHistograms, ManyDoubtsOneOfEach) {
  Random random(2);
  for (const Spread spread : {Spread::duplicates, Spread::outlier}) {
    const Sample points = make_points(DType::float32, spread, 300, 3, random);
    for (const Metric& metric : {Metric(), metric::periodic({1, 1, 1})}) {
      TestJob job = job_of(as_points(points, 3), {}, metric);
      job.context.device = device_for(on_gpu());
      for (const double low : {0.0, 1e-9}) expect_counts(job, even_edges(4, low, 0.5));
    }
  }
}

TEST_P(PairHistograms, RandomCounts) {
  for (int seed = 0; seed < 150; ++seed) check_counts(seed, on_gpu());
}

TEST_P(PairHistograms, RandomWeightsAndVariograms) {
  for (int seed = 200; seed < 230; ++seed) check_sums(seed, on_gpu());
}

TEST_P(PairHistograms, RandomLabels) {
  for (int seed = 300; seed < 340; ++seed) check_labels(seed, on_gpu());
}

// Trees of several levels, and every way of keeping the table: copies of it, one, or none in fast memory.
TEST_P(PairHistograms, EverySpreadWithFewAndManyBins) {
  Random random(1);
  for (int spread = 0; spread < kSpreads; ++spread) {
    const Sample points = make_points(DType::float32, static_cast<Spread>(spread), 700, 3, random);
    for (const Metric& metric : {Metric(), metric::periodic({0.75, 0.5, 1})}) {
      TestJob job = job_of(as_points(points, 3), {}, metric);
      job.context.device = device_for(on_gpu());
      const BruteForce all(job);
      for (const auto& [bins, high] :
           {std::pair{1, 0.125}, {16, 0.25}, {128, 2}, {8000, 2}, {40'000, 1}, {1'000'000, 2}}) {
        SCOPED_TRACE(::testing::Message() << "spread " << spread << ", " << bins << " bins");
        const vector<double> edges = even_edges(bins, 0, high);
        expect_same(detail::pair_histogram(job.planned_frames(), edges, {}, job.context),
                    all.histogram(edges));
      }
    }
  }
}

// A few float64 steps to either side of each edge, which float32 cannot tell apart.
TEST_P(PairHistograms, DistancesBesideTheEdges) {
  Random random(1);
  const vector<double> edges = even_edges(1000, 0.01, 1.7);
  const vector<double> centre = {0.3, -0.2, 0.1};
  vector<double> points;
  for (int k = 0; k < 20'000; ++k) {
    const vector<double> way = uniform_values<double>(3, random);
    const double stretch =
        edges[random() % edges.size()] / std::hypot(way[0], way[1], way[2]) *
        (1 + std::ldexp(random() % 2 == 0 ? 1 : -1, -20 - static_cast<int>(random() % 34)));
    for (int axis = 0; axis < 3; ++axis) points.push_back(centre[axis] + (way[axis] * stretch));
  }
  const ArrayView one = view(centre, {-1, 3}).untyped();
  const ArrayView many = view(points, {-1, 3}).untyped();
  for (const Metric& metric : {Metric(), metric::periodic({3.5, 4, 5})}) {
    for (TestJob job : {job_of(one, many, metric), job_of(many, one, metric)}) {
      job.context.device = device_for(on_gpu());
      expect_counts(job, edges);
    }
  }
}

// No float32 filter serves cityblock, so its bins come from float64 arithmetic and the edges themselves.
TEST_P(PairHistograms, UnfilteredDistancesOnAndBesideTheEdges) {
  const vector<double> origin = {0};
  for (const double low : {0.0, 0.3}) {
    const vector<double> edges = even_edges(700, low, 1.7);
    vector<double> points = {0, 0.2999, 2};
    for (const double edge : edges)
      points.insert(points.end(), {edge, std::nextafter(edge, 0), std::nextafter(edge, 2), edge + 1e-3});
    TestJob job = job_of(view(origin, {-1, 1}).untyped(), view(points, {-1, 1}).untyped(), metric::cityblock);
    job.context.device = device_for(on_gpu());
    expect_counts(job, edges);
  }
}

TEST_P(PairHistograms, FramesAreSummed) {
  Random random(1);
  for (const int count : {2, 33, 140}) {
    const vector<float> x = uniform_values<float>(std::size_t{7} * count * 3, random);
    const vector<double> weights = uniform_values<double>(count, random);
    for (const double high : {0.3, 4.0}) {
      const vector<double> edges = even_edges(20, 0, high);
      vector<int64_t> expected(20);
      for (int frame = 0; frame < 7; ++frame) {
        const ArrayView points =
            view(std::span(x).subspan(std::size_t{3} * frame * count, std::size_t{3} * count), {-1, 3})
                .untyped();
        std::ranges::transform(BruteForce(job_of(points, {}, Metric())).histogram(edges).counts, expected,
                               expected.begin(), std::plus{});
      }
      const auto job = pairs(view(x, {7, count, 3})).device(device_for(on_gpu()));
      EXPECT_EQ(job.histogram(edges).counts, expected);
      EXPECT_EQ(job.histogram(edges, {.weights = weights}).counts, expected);
      EXPECT_EQ(job.count_within(high), std::reduce(expected.begin(), expected.end()));
    }
  }
}

TEST_P(PairHistograms, NoPairs) {
  for (const vector<float>& x : {vector<float>{}, {1}}) {
    const PairHistogram found = pairs(x).device(device_for(on_gpu())).histogram({0, 1, 2});
    EXPECT_EQ(found.counts, (vector<int64_t>{0, 0}));
    EXPECT_EQ(found.outside, 0);
  }
}

TEST_P(PairHistograms, ThePublishedLennardJonesFluid) {
  SKIP_WITHOUT_REFERENCE_DATA("lj-fluid");
  const auto folder = reference_data("lj-fluid");
  const auto last = [&]<class T>(const char* name, vector<T> values) {
    const std::string bytes = read_file(folder / name);
    std::memcpy(values.data(), &bytes[bytes.size() - (values.size() * sizeof(T))], values.size() * sizeof(T));
    return values;
  };
  const vector<float> x = last("positions.npy", vector<float>(30'000));
  const vector<float> published = last("rdf.npy", vector<float>(100));
  const vector<double> edges = even_edges(100, 0, 5);
  const Device device = device_for(on_gpu());
  const Metric box = metric::periodic({20, 20, 20});
  const auto first = view(std::span(x).first(3000), {-1, 3});
  const Rdf all = pairs(view(x, {10, 1000, 3}), box).device(device).rdf(edges);
  const PairHistogram wrapped = pairs(first, box).device(device).histogram(edges);
  const PairHistogram open = pairs(first).device(device).histogram(edges);
  const vector<Row> rows = read_tsv(folder / "pair-counts.tsv");
  for (int bin = 0; bin < 100; ++bin) {
    EXPECT_EQ(all.counts[bin], std::stol(rows[bin].at("periodic_all_frames")));
    EXPECT_EQ(wrapped.counts[bin], std::stol(rows[bin].at("periodic_frame0")));
    EXPECT_EQ(open.counts[bin], std::stol(rows[bin].at("open_frame0")));
    EXPECT_NEAR(all.g[bin], published[bin], 2e-5);  // it was worked out in float32
  }
}

TEST_P(PairHistograms, AnIdealGasHasAGOfOneForEverySpecies) {
  Random random(1);
  const vector<double> x = uniform_values<double>(12'000, random, 3);
  const vector<Box> boxes = {Box{1}, Box{1, 2}, Box::from_vectors({{2, 0, 0}, {1, 2, 0}, {0, 0, 1}})};
  for (const Box& box : boxes) {
    vector<std::uint8_t> labels(x.size() / box.dimensions());
    for (auto& label : labels) label = random() % 3 == 0 ? 1 : 0;
    const Rdf found = pairs(view(x, {-1, box.dimensions()}), metric::periodic(box))
                          .device(device_for(on_gpu()))
                          .rdf({0.1, 0.2, 0.25}, labels);
    EXPECT_EQ(found.shape, (Shape{2, 2, 2}));
    for (const double g : found.g) EXPECT_NEAR(g, 1, 0.05);
  }
}

TEST_P(PairHistograms, NamesTheRowThatHasNoDistance) {
  vector<float> x(3000, 1);
  const auto refusal = [&](const auto& job) {
    return message_of<ArgumentError>([&] { job.device(device_for(on_gpu())).histogram({0, 1}); });
  };
  const auto points = view(x, {-1, 3});
  EXPECT_TRUE(contains(refusal(pairs(points, metric::correlation)), "row 0 of the input is constant"));
  x[2999] = NAN;
  x[1234] = -INFINITY;
  EXPECT_TRUE(contains(refusal(pairs(points)), "row 411 of the input has an infinite coordinate"));
  x[1234] = 1e30F;
  EXPECT_TRUE(
      contains(refusal(pairs(points, metric::periodic({1, 1, 1}))), "row 411 of the input lies more than"));
  EXPECT_TRUE(contains(refusal(pairs(view(x, {4, 250, 3}))), "row 249 of frame 3 of the input has a NaN"));
  EXPECT_TRUE(
      contains(refusal(pairs(view(std::span(x).first(6), {2, 3}), points)), "row 999 of the second input"));
  x[2999] = x[30] = x[31] = x[32] = 0;
  EXPECT_TRUE(contains(refusal(pairs(points, metric::cosine)), "row 10 of the input is zero"));
}

TEST_P(PairHistograms, ProgressRisesToTheTotalAndCanStopIt) {
  Random random(1);
  const vector<float> x = uniform_values<float>(9000, random);
  const auto job = pairs(view(x, {-1, 3})).device(device_for(on_gpu()));
  vector<int64_t> seen;
  job.progress([&](int64_t done, int64_t) { seen.push_back(done); }).histogram({0, 1, 2});
  EXPECT_TRUE(std::ranges::is_sorted(seen));
  EXPECT_EQ(seen.back(), job.size());
  EXPECT_THROW(job.progress([](int64_t, int64_t) { throw std::bad_cast(); }).histogram({0, 1}),
               std::bad_cast);
}

TEST(PairHistogramArguments, EachRefusalNamesItsCause) {
  const vector<double> x = {0, 1, 2};
  const auto job = pairs(x);
  const auto boxed = pairs(x, metric::periodic(Box{4}));
  const vector<double> two = {1, 2};
  const vector<std::pair<std::function<void()>, const char*>> cases = {
      {[&] { job.histogram({1, 0}); }, "edge"},
      {[&] { job.histogram({1}); }, "edge"},
      {[&] { job.histogram({0, 1}, {.weights = two}); }, "3 points, and its weights have shape (2,)"},
      {[&] { job.histogram({0, 1}, {.labels = two}); }, "3 points, and its labels have shape (2,)"},
      {[&] { job.histogram({0, 1}, {.weights = vector<double>{1, NAN, 1}}); }, "weight of row 1"},
      {[&] { job.histogram({0, 1}, {.labels = vector<int>{0, 0, -1}}); }, "label of row 2"},
      {[&] { job.histogram({0, 1}, {.weights = {x, x}}); }, "one input takes one array"},
      {[&] { pairs(x, x).variogram(x, {0, 1}); }, "two inputs take two arrays"},
      {[&] { pairs(x, op::add).histogram({0, 1}); }, "needs a metric"},
      {[&] { job.rdf({0, 1}); }, "needs a periodic box"},
      {[&] { boxed.rdf({0, 2.5}); }, "past half the box's least width, 2"},
      {[&] { boxed.rows(0, 1).rdf({0, 1}); }, "all the pairs"},
      {[&] { pairs(x, metric::periodic(Box{0})).histogram({0, 1}); }, "box"},
  };
  for (const auto& [call, cause] : cases) EXPECT_TRUE(contains(message_of<ArgumentError>(call), cause));
  EXPECT_THROW(job.histogram({0, 1}, {.weights = vector<double>{1e200, 1e200, 1}}), OverflowError);
}

}  // namespace
}  // namespace onefold::testing
