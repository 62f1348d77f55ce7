// Lists in every format, the index, and the filters and trees, against a table of every float64
// distance.
#include <algorithm>
#include <cmath>
#include <thread>

#include "support/brute_force.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(NeighbourLists);

class NeighbourPaths : public BackendTest {
 protected:
  static TestJob job_between(const Sample& a, const Sample* b, int dimensions, const Metric& metric) {
    TestJob job = job_of(as_points(a, dimensions),
                         b != nullptr ? std::optional(as_points(*b, dimensions)) : std::nullopt, metric);
    job.context.device = device_for(on_gpu());
    return job;
  }
};
INSTANTIATE_TEST_SUITE_P(, NeighbourPaths, ::testing::Values("scalar", "avx2", "avx512", "cuda"),
                         [](const auto& backend) { return std::string(backend.param); });

// What a job's searches should give.
class ExpectedNeighbours {
 public:
  explicit ExpectedNeighbours(const TestJob& job)
      : sign_(std::get<Metric>(job.function).kind == metric::dot ? -1 : 1), one_input_(!job.b) {
    const BruteForce all(job);
    for (int64_t i = all.first_row; i < all.end_row; ++i) {
      rows_.push_back(all.ranked(i));
      std::ranges::sort(rows_.back(), {},
                        [&](const Hit<double>& hit) { return std::pair(rank(hit), hit.j); });
    }
  }

  int64_t most_k() const { return std::ssize(rows_.back()); }

  // Some row's k-th distance, so that the radius meets a pair exactly.
  double radius_of(int64_t k) const {
    const vector<Hit<double>>& row = rows_[rows_.size() / 3];
    return row.empty() ? 0 : row[std::min(k, std::ssize(row)) - 1].distance;
  }

  void check_nearest(const Pairs<double>& job, int64_t k) const {
    Neighbours<double> expected;
    for (const vector<Hit<double>>& row : rows_) {
      for (const Hit<double>& hit : std::span(row).first(k)) {
        expected.distances.push_back(hit.distance);
        expected.indices.push_back(hit.j);
      }
    }
    const Neighbours<double> found = job.nearest(k);
    EXPECT_TRUE(same_bits(Sample::of(found.indices), Sample::of(expected.indices))) << "k = " << k;
    EXPECT_TRUE(same_bits(Sample::of(found.distances), Sample::of(expected.distances))) << "k = " << k;
  }

  void check_closest(const Pairs<double>& job) const {
    std::optional<Hit<double>> best;
    for (const vector<Hit<double>>& row : rows_) {
      const auto first = std::ranges::find_if(row, [&](const Hit<double>& hit) { return is_listed(hit); });
      if (first != row.end() && (!best || rank(*first) < rank(*best))) best = *first;
    }
    if (!best) return;
    const Hit<double> found = job.closest();
    EXPECT_EQ(std::tie(found.i, found.j, found.distance), std::tie(best->i, best->j, best->distance));
  }

  void check_within(const Pairs<double>& job, double radius) const {
    SCOPED_TRACE(::testing::Message() << "radius " << radius);
    CsrHits<double> by_index{{0}, {}, {}, {}};
    vector<int64_t> by_distance;
    vector<int64_t> counts;
    Hits<double> once;
    for (vector<Hit<double>> row : rows_) {
      std::erase_if(row, [&](const Hit<double>& hit) { return rank(hit) > sign_ * radius; });
      for (const Hit<double>& hit : row) by_distance.push_back(hit.j);
      std::ranges::sort(row, {}, &Hit<double>::j);
      for (const Hit<double>& hit : row) {
        by_index.indices.push_back(hit.j);
        by_index.distances.push_back(hit.distance);
        if (!is_listed(hit)) continue;
        once.i.push_back(hit.i);
        once.j.push_back(hit.j);
      }
      counts.push_back(std::ssize(row));
      by_index.offsets.push_back(std::ssize(by_index.indices));
    }
    const CsrHits<double> csr = job.within_csr(radius);
    EXPECT_EQ(csr.offsets, by_index.offsets);
    EXPECT_TRUE(same_bits(Sample::of(csr.indices), Sample::of(by_index.indices)));
    EXPECT_TRUE(same_bits(Sample::of(csr.distances), Sample::of(by_index.distances)));
    EXPECT_EQ(job.within_csr(radius, {.nearest_first = true}).indices, by_distance);
    EXPECT_EQ(job.row_counts_within(radius), counts);
    const Hits<double> hits = job.within(radius);
    EXPECT_EQ(std::tie(hits.i, hits.j), std::tie(once.i, once.j));
    EXPECT_EQ(job.count_within(radius), std::ssize(once.i));
  }

 private:
  double rank(const Hit<double>& hit) const { return sign_ * hit.distance; }
  bool is_listed(const Hit<double>& hit) const { return !one_input_ || hit.i < hit.j; }

  double sign_;
  bool one_input_;
  vector<vector<Hit<double>>> rows_;  // the nearest first
};

void check_searches(TestJob job, bool indexed, std::initializer_list<int64_t> sizes) {
  const ExpectedNeighbours expected(job);
  if (indexed)
    detail::set_index(job, detail::make_index(*job.b, std::get<Metric>(job.function), job.context));
  const Pairs<double> searched(job, job.context);
  expected.check_closest(searched);
  for (const int64_t k : sizes) {
    if (k <= expected.most_k()) expected.check_nearest(searched, k);
    expected.check_within(searched.images(Images::nearest), expected.radius_of(k));
  }
}

TEST_P(NeighbourLists, RandomCases) {
  for (int seed = 200; seed < 240; ++seed) {
    PointCase made = random_case(seed, on_gpu());
    SCOPED_TRACE(made.name);
    if (seed % 2 == 0) made.job.memory = 1 << 14;
    check_searches(made.job, made.job.b && seed % 4 != 0, {1 + (seed % 9)});
  }
}

TEST_P(NeighbourPaths, EverySpreadAndScale) {
  const Metric metrics[] = {metric::euclidean, metric::dot,       metric::sqeuclidean,      metric::cosine,
                            metric::cityblock, metric::chebyshev, metric::minkowski_of(1.5)};
  Random random(1);
  for (int seed = 0; seed < 56; ++seed) {
    const int dimensions = std::array{4, 8, 9, 37, 33}[random() % 5];
    const Metric& metric = metrics[seed % (dimensions <= 8 ? 7 : 4)];
    const double scale = std::array{1.0, 1.0, 1.0, 1e5, 1e-160, 1e155, 1e-310, 1e299}[random() % 8];
    auto spread = static_cast<Spread>(random() % kSpreads);
    if (metric.kind == metric::cosine && spread == Spread::lattice) spread = Spread::clustered;
    SCOPED_TRACE(::testing::Message() << seed << ": " << name_of(metric.kind) << " in " << dimensions
                                      << ", spread " << static_cast<int>(spread) << ", scale " << scale);
    // Subnormal numbers are slow.
    const int count = scale < 1 ? 40 : 170;
    const Sample points = make_points(DType::float64, spread, count, dimensions, random, scale);
    const Sample queries = make_points(DType::float64, spread, 1 + (seed % 40), dimensions, random, scale);
    const bool two = seed % 3 == 0;
    TestJob job = job_between(two ? queries : points, two ? &points : nullptr, dimensions, metric);
    job.context.threads = 1 + (seed % 5 / 3 * 2);
    check_searches(job, two, {1 + (seed % 12), 66});
  }
}

TEST_P(NeighbourPaths, InUpToEightDimensions) {
  const Metric metrics[] = {metric::euclidean, metric::cosine,    metric::sqeuclidean,
                            metric::cityblock, metric::chebyshev, metric::minkowski_of(1.5)};
  Random random(10);
  for (int seed = 0; seed < 12; ++seed) {
    const int dimensions = 4 + (seed % 5);
    const Metric& metric = metrics[seed % 6];
    const auto spread = static_cast<Spread>((seed + (seed / 6 * 3)) % kSpreads);
    SCOPED_TRACE(seed);
    const double scale = seed == 6 ? 1e299 : 1;
    const Sample points = make_points(DType::float64, spread, 1100, dimensions, random, scale);
    TestJob job = job_between(points, seed % 3 == 2 ? &points : nullptr, dimensions, metric);
    job.upper = job.b.has_value();
    job.rows = Pair{500, 540};
    check_searches(job, false, {1 + seed, 270});
  }
}

// Several parts of the columns, each with its own heaps.
TEST_P(NeighbourPaths, FewQueriesAmongMany) {
  Random random(2);
  for (const int dimensions : {3, 6, 12, 32}) {
    for (const Spread spread : {Spread::uniform, Spread::duplicates}) {
      const Sample points = make_points(DType::float32, spread, 9000, dimensions, random);
      const Sample queries = make_points(DType::float32, Spread::uniform, 5, dimensions, random);
      TestJob job = job_between(queries, &points, dimensions, metric::euclidean);
      job.context.threads = 3;
      for (const bool indexed : {false, true}) check_searches(job, indexed, {1, 33, 300});
    }
  }
}

// Whole subtrees hold copies of one point, and a row may take only those after it.
TEST_P(NeighbourPaths, LaterCopies) {
  Random random(3);
  for (const int dimensions : {5, 34}) {
    const Sample points = make_points(DType::float64, Spread::duplicates, 3000, dimensions, random);
    TestJob job = job_between(points, &points, dimensions, metric::euclidean);
    job.upper = true;
    job.rows = Pair{1500, 1560};
    const ExpectedNeighbours expected(job);
    for (const int k : {1, 32, 70}) expected.check_nearest(Pairs<double>(job, job.context), k);
  }
}

// Every column is at the same distance from the first query, to far below what float32 can tell. With large
// terms of one sign, the product's rounding errors add up.
TEST_P(NeighbourPaths, DistancesThatFloat32CannotTellApart) {
  constexpr int kDimensions = 700;
  Random random(4);
  vector<double> point = uniform_values<double>(kDimensions, random, 0.01);
  for (double& value : point) value += 1;
  vector<double> points;
  for (int row = 0; row < 100; ++row) {
    std::ranges::shuffle(point, random);
    point[0] += 1e-9;
    points.insert(points.end(), point.begin(), point.end());
  }
  vector<double> queries(std::size_t{3} * kDimensions, -50);
  std::fill_n(queries.begin(), kDimensions, 1.1);
  const Sample a = Sample::of(queries);
  const Sample b = Sample::of(points);
  for (const Metric metric : {metric::euclidean, metric::dot})
    check_searches(job_between(a, &b, kDimensions, metric), false, {1, 50});
}

TEST_P(NeighbourPaths, PointsPastTheFiltersRange) {
  Random random(5);
  vector<double> points = uniform_values<double>(std::size_t{120} * 32, random);
  for (int k = 0; k < 20 * 32; ++k) points[k] *= std::pow(10.0, (k / 32 * 30) - 280);
  const Sample sample = Sample::of(points);
  for (const Metric metric : {metric::euclidean, metric::sqeuclidean, metric::dot})
    check_searches(job_between(sample, nullptr, 32, metric), false, {2, 115});
}

TEST_P(NeighbourPaths, AnIndexTakesEveryMetric) {
  Random random(6);
  const Sample points = make_points(DType::float64, Spread::uniform, 200, 2, random);
  const Sample queries = make_points(DType::float64, Spread::uniform, 9, 2, random);
  for (const Metric metric : {metric::haversine, metric::canberra, metric::braycurtis, metric::jaccard})
    check_searches(job_between(queries, &points, 2, metric), true, {4});
  const Sample bits = make_points(DType::int64, Spread::uniform, 200, 3, random, 1e18);
  check_searches(job_between(bits, &bits, 3, metric::tanimoto), true, {4});
  // The queries lie far outside the box, and past the period that the index gave its open axis.
  const Sample far = make_points(DType::float64, Spread::uniform, 40, 2, random, 100);
  check_searches(job_between(far, &points, 2, metric::periodic(Box::from_vectors({{1, 0}, {0.6, 0.8}}))),
                 true, {4});
  TestJob slab = job_between(far, &points, 2, metric::periodic({0.5, INFINITY}));
  const ExpectedNeighbours expected(job_between(far, &points, 2, metric::periodic({0.5, 1e6})));
  detail::set_index(slab, detail::make_index(*slab.b, std::get<Metric>(slab.function), slab.context));
  expected.check_nearest(Pairs<double>(slab), 4);
}

// Each is (i, j, x, y). In eighths, so that every sum is exact.
vector<std::array<double, 4>> images_within(const vector<double>& x, const Box& box, double radius) {
  vector<std::array<double, 4>> found;
  const auto& cell = box.vectors();
  const int64_t count = std::ssize(x) / 2;
  for (int64_t pair = 0; pair < count * count; ++pair) {
    const int64_t i = pair / count;
    const int64_t j = pair % count;
    for (int m = -12; m <= 12; ++m) {
      for (int n = -12; n <= 12; ++n) {
        const double dx = x[2 * j] - x[2 * i] + (m * cell[0][0]) + (n * cell[1][0]);
        const double dy = x[(2 * j) + 1] - x[(2 * i) + 1] + (m * cell[0][1]) + (n * cell[1][1]);
        if (std::sqrt((dx * dx) + (dy * dy)) <= radius && (i != j || m != 0 || n != 0))
          found.push_back({static_cast<double>(i), static_cast<double>(j), dx, dy});
      }
    }
  }
  std::ranges::sort(found);
  return found;
}

TEST_P(NeighbourLists, AllImagesAndTheirVectors) {
  Random random(7);
  for (const Box& box : {Box({1, 1.5}), Box::from_vectors({{1, 0}, {1.25, 0.75}})}) {
    for (const auto& [count, radius] : {std::pair{1, 2.0}, {7, 0.25}, {7, 0.5}, {40, 1.25}, {7, 2.5}}) {
      SCOPED_TRACE(::testing::Message() << count << " within " << radius);
      vector<double> x = uniform_values<double>(std::size_t{2} * count, random, 8);
      for (double& value : x) value = std::round(value) / 8;
      const auto job = pairs(view(x, {-1, 2}), metric::periodic(box))
                           .images(Images::all)
                           .device(device_for(on_gpu()))
                           .memory(4096);
      const CsrHits<double> csr = job.within_csr(radius, {.vectors = true, .nearest_first = count == 7});
      vector<std::array<double, 4>> found;
      for (int i = 0; i < count; ++i) {
        for (int64_t at = csr.offsets[i]; at < csr.offsets[i + 1]; ++at) {
          const double dx = csr.vectors[2 * at];
          const double dy = csr.vectors[(2 * at) + 1];
          found.push_back({static_cast<double>(i), static_cast<double>(csr.indices[at]), dx, dy});
          EXPECT_EQ(csr.distances[at], std::sqrt((dx * dx) + (dy * dy)));
        }
        EXPECT_EQ(job.rows(i, i + 1).row_counts_within(radius)[0], csr.offsets[i + 1] - csr.offsets[i]);
      }
      std::ranges::sort(found);
      EXPECT_EQ(found, images_within(x, box, radius));

      const HitsAndVectors<double> once = job.within_vectors(radius);
      EXPECT_EQ(2 * once.i.size(), found.size());
      EXPECT_EQ(job.device(Device::cpu()).count_within(radius), std::ssize(once.i));
      vector<int64_t> streamed;
      job.for_each_within(radius, [&](const Hit<double>& hit) { streamed.push_back(hit.j); });
      EXPECT_EQ(streamed, once.j);
    }
  }
}

TEST(NeighbourFiles, OneBegunWithAllImagesIsNotFinishedWithTheNearest) {
  Random random(8);
  const vector<float> x = uniform_values<float>(300, random);
  const auto job = pairs(view(x, {-1, 3}), metric::periodic({1, 1, 1})).images(Images::all).memory(1 << 14);
  const TempDir dir;
  job.save_within(1.2, dir.path("whole.npy"));
  const auto stop_late = [](int64_t done, int64_t total) {
    if (done > total / 4 * 3) throw std::bad_cast();
  };
  const std::string path = dir.path("parts.npy");
  EXPECT_THROW(job.progress(stop_late).save_within(1.2, path), std::bad_cast);
  EXPECT_THROW(job.images(Images::nearest).save_within(1.2, path, {.resume = true}), FileError);
  job.save_within(1.2, path, {.resume = true});
  EXPECT_TRUE(read_file(path) == read_file(dir.path("whole.npy")));
}

TEST_P(NeighbourPaths, AnIndexOutlivesItsPointsAndServesManyThreads) {
  Random random(9);
  for (const int dimensions : {3, 20}) {
    vector<float> x = uniform_values<float>(std::size_t{500} * dimensions, random);
    const vector<float> y = uniform_values<float>(std::size_t{70} * dimensions, random);
    const auto queries = view(y, {-1, dimensions});
    const Neighbours<float> expected = pairs(queries, view(x, {-1, dimensions})).nearest(3);
    const Index index(view(x, {-1, dimensions}), Metric(), device_for(on_gpu()));
    EXPECT_EQ(index.device().is_gpu(), on_gpu());
    std::ranges::fill(x, NAN);
    EXPECT_EQ(index.size(), 500);
    EXPECT_EQ(index.dimensions(), dimensions);
    vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&] {
        for (int turn = 0; turn < 10; ++turn) EXPECT_EQ(index.nearest(queries, 3).indices, expected.indices);
      });
    }
  }
}

TEST_P(NeighbourPaths, AnIndexMayHaveNoPointOrOne) {
  const auto index_of = [](const vector<double>& x) { return Index(x, Metric(), device_for(on_gpu())); };
  const vector<double> query = {3};
  EXPECT_EQ(index_of({}).count_within(query, 9), 0);
  EXPECT_EQ(index_of({}).pairs(query).within_csr(9).offsets, (vector<int64_t>{0, 0}));
  EXPECT_EQ(index_of({1}).within(query, 9).distances, vector<double>{2});
  EXPECT_TRUE(index_of(query).nearest(vector<double>{}).indices.empty());
}

TEST_P(NeighbourPaths, ByDotTheRadiusIsTheLeastProduct) {
  const vector<float> x = {1, -2, 3, 0.1F};
  const auto job = pairs(x, metric::dot).device(device_for(on_gpu()));
  EXPECT_EQ(job.nearest().indices, (vector<int64_t>{2, 3, 0, 2}));
  EXPECT_EQ(job.within(-0.5).distances, (vector<float>{3, 0.1F, -0.2F, 3 * 0.1F}));
  EXPECT_EQ(job.count_within(3 * 0.1F), 2);
  EXPECT_EQ(job.count_within(-INFINITY), 6);
  EXPECT_EQ(pairs(view(x, {2, 2, 1}), metric::dot).counts_by_frame(0), (vector<int64_t>{0, 1}));
  EXPECT_EQ(pairs(vector<float>{-0x1p-70F, 0x1p-70F}, metric::dot).closest().distance, -0x1p-140F);
}

TEST(NeighbourArguments, EachRefusalNamesItsCause) {
  const vector<double> x = {0, 1, 0.5, 1, 1, 0};
  const Index index(view(x, {3, 2}));
  const auto in_box = pairs(x, metric::periodic({2})).images(Images::all);
  const vector<double> bad = {0, NAN};
  const vector<std::pair<std::function<void()>, const char*>> cases = {
      {[&] { index.nearest(view(x, {2, 3})); }, "shape (2, 3), and the index has points of 2 dimensions"},
      {[&] { index.nearest(view(x, {3, 2}), 4); }, "only 3 points"},
      {[&] { index.within(view(bad, {1, 2}), 1); }, "row 0 of the queries has a NaN"},
      {[&] { Index(bad).size(); }, "row 1 of the input has a NaN"},
      {[&] { pairs(view(x, {3, 2}), metric::haversine).within_vectors(1); }, "haversine has no vectors"},
      {[&] { pairs(x, metric::dot).within(NAN); }, "the least product"},
      {[&] { pairs(x, metric::periodic({1e160})).images(Images::all).within(1e160); },
       "from 1e-140 to 1e150"},
      {[&] { in_box.nearest(); }, "images cannot be 'all'"},
      {[&] { in_box.closest(); }, "images cannot be 'all'"},
      {[&] { in_box.within(INFINITY); }, "the limit is 2^24"},
  };
  for (const auto& [call, cause] : cases) EXPECT_TRUE(contains(message_of<ArgumentError>(call), cause));
}

}  // namespace
}  // namespace onefold::testing
