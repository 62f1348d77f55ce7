// A box for each frame, radii past half the box, and g(r) of two inputs, against each frame's brute force.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/brute_force.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(PairBoxes);

constexpr int kFrames = 5;

// Two inputs that have some points in common, which differ from frame to frame. Boxes are upright or tilted,
// and some repeat.
struct Trajectory {
  int dimensions;
  int counts[2];
  vector<double> points[2];
  vector<int> labels[2];
  vector<double> weights[2];
  vector<Box> boxes;

  explicit Trajectory(int seed) : dimensions(1 + (seed % 4)) {
    Random random(seed);
    for (int side = 0; side < 2; ++side) {
      counts[side] = 2 + static_cast<int>(random() % (seed % 3 == 0 ? 30 : 150));
      points[side] = uniform_values<double>(std::size_t{kFrames} * counts[side] * dimensions, random, 2);
      weights[side] = uniform_values<double>(counts[side], random);
      for (int row = 0; row < counts[side]; ++row)
        labels[side].push_back(row < 2 ? row : static_cast<int>(random() % 2));
    }
    for (int frame = 0; frame < kFrames; ++frame) {
      for (int row = 0; row < counts[0]; ++row) {
        const double* other = point(1, frame, static_cast<int64_t>(random() % counts[1]));
        if (random() % 3 == 0) std::copy_n(other, dimensions, &points[0][offset(0, frame, row)]);
      }
      boxes.push_back(frame > 0 && random() % 3 == 0 ? boxes.back() : random_box(random));
    }
  }

  Box random_box(Random& random) const {
    vector<vector<double>> rows(dimensions, vector<double>(dimensions));
    for (int k = 0; k < dimensions; ++k) rows[k][k] = 2 + uniform_values<double>(1, random, 0.5)[0];
    if ((dimensions == 2 || dimensions == 3) && random() % 3 == 0) rows[1][0] = 0.4;
    return Box::from_vectors(rows);
  }

  int64_t offset(int side, int64_t frame, int64_t row) const {
    return ((frame * counts[side]) + row) * dimensions;
  }
  const double* point(int side, int64_t frame, int64_t row) const {
    return &points[side][offset(side, frame, row)];
  }

  TestJob job(bool two, bool on_gpu) const {
    const auto stack = [&](int side) {
      return view(points[side], {kFrames, counts[side], dimensions}).untyped();
    };
    TestJob made = job_of(stack(0), two ? std::optional(stack(1)) : std::nullopt, Metric());
    made.boxes = std::make_shared<vector<Box>>(boxes);
    made.context.device = device_for(on_gpu);
    return made;
  }

  vector<Hit<double>> pairs(bool two, int frame) const {
    const auto one = [&](int side) {
      return ArrayView{point(side, frame, 0), DType::float64, {counts[side], dimensions}, {dimensions, 1}};
    };
    return BruteForce(
               job_of(one(0), two ? std::optional(one(1)) : std::nullopt, metric::periodic(boxes[frame])))
        .pairs();
  }
};

TEST_P(PairBoxes, EachFrameIsMeasuredInItsOwnBox) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const Trajectory made(seed);
    const bool two = seed % 5 < 2;
    const vector<double> edges = even_edges(1 + seed, 0, seed % 2 == 0 ? 0.6 : 3);
    const vector<double>& others = made.weights[two ? 1 : 0];
    vector<int64_t> counts(edges.size() - 1);
    vector<vector<double>> products(counts.size());
    int64_t outside = 0;
    int64_t near = 0;
    for (int frame = 0; frame < kFrames; ++frame) {
      for (const auto& [i, j, distance] : made.pairs(two, frame)) {
        const int64_t bin = bin_of(edges, distance);
        ++(bin < 0 ? outside : counts[bin]);
        if (bin >= 0) products[bin].push_back(made.weights[0][i] * others[j]);
        near += distance <= 0.5 ? 1 : 0;
      }
    }
    const TestJob job = made.job(two, on_gpu());
    const PairHistogram unweighted = detail::pair_histogram(job.planned_frames(), edges, {}, job.context);
    EXPECT_EQ(unweighted.counts, counts);
    EXPECT_EQ(unweighted.outside, outside);
    EXPECT_EQ(detail::count_within(job.planned_frames(), 0.5, job.context), near);
    const PairHistogram weighted = detail::pair_histogram(
        job.planned_frames(), edges, {.weights = two ? PerPoint(made.weights[0], others) : PerPoint(others)},
        job.context);
    for (std::size_t bin = 0; bin < counts.size(); ++bin) EXPECT_EQ(weighted.sums[bin], sum(products[bin]));
  }
}

// For each of the four two labels.
struct ExpectedRdf {
  vector<int64_t> counts;
  vector<long double> pairs_per_volume = vector<long double>(4);
  int64_t outside = 0;

  ExpectedRdf(const Trajectory& made, bool two, const vector<double>& edges)
      : counts(4 * (edges.size() - 1)) {
    for (int frame = 0; frame < kFrames; ++frame) {
      const long double density = 1.0L / made.boxes[frame].volume();
      for (const auto& [i, j, distance] : made.pairs(two, frame)) {
        const double* first = made.point(0, frame, i);
        if (two && std::equal(first, first + made.dimensions, made.point(1, frame, j))) continue;
        const int s = made.labels[0][i];
        const int t = made.labels[two ? 1 : 0][j];
        const int64_t bin = bin_of(edges, distance);
        outside += bin < 0 ? 1 : 0;
        add((2 * s) + t, bin, density);
        if (!two && s != t) add((2 * t) + s, bin, density);
      }
      // Of one input, N^2 / 2 is N / 2 more than the pairs.
      if (two) continue;
      for (const int label : made.labels[0]) add(3 * label, -1, density / 2);
    }
  }

  void add(int histogram, int64_t bin, long double density) {
    pairs_per_volume[histogram] += density;
    if (bin >= 0) ++counts[(histogram * counts.size() / 4) + bin];
  }
};

TEST_P(PairBoxes, GIsTheCountOverAnIdealGasOfDistinctParticles) {
  constexpr double kPi = std::numbers::pi;
  constexpr double kUnitBalls[] = {1, 2, kPi, 4 * kPi / 3, kPi * kPi / 2};
  for (int seed = 100; seed < 136; ++seed) {
    SCOPED_TRACE(seed);
    const Trajectory made(seed);
    const bool two = seed % 5 != 0;
    const vector<double> edges = even_edges(4, seed % 7 < 2 ? 0.1 : 0, 0.7);
    const ExpectedRdf expected(made, two, edges);
    const Rdf found = detail::pair_rdf(made.job(two, on_gpu()).planned_frames(), edges,
                                       two ? PerPoint(made.labels[0], made.labels[1]) : made.labels[0],
                                       made.job(two, on_gpu()).context);
    ASSERT_EQ(found.counts, expected.counts);
    EXPECT_EQ(found.outside, expected.outside);
    for (int at = 0; at < 16; ++at) {
      const double shell = kUnitBalls[made.dimensions] * (std::pow(edges[(at % 4) + 1], made.dimensions) -
                                                          std::pow(edges[at % 4], made.dimensions));
      const auto g = static_cast<double>(expected.counts[at] / (expected.pairs_per_volume[at / 4] * shell));
      EXPECT_NEAR(found.g[at], g, 1e-13 * g);
    }
  }
}

TEST_P(PairBoxes, GHasTheSameBitsForEqualBoxesAsForOneAndForFramesInReverse) {
  const Trajectory made(2);
  const auto frames = view(made.points[0], {kFrames, -1, 3});
  const auto g = [&](const auto& job) {
    return job.device(device_for(on_gpu())).rdf(even_edges(9, 0, 0.7)).g;
  };
  EXPECT_EQ(g(pairs(frames).boxes(vector(kFrames, made.boxes[0]))),
            g(pairs(frames, metric::periodic(made.boxes[0]))));
  vector<double> reversed;
  for (int frame = kFrames - 1; frame >= 0; --frame)
    std::copy_n(made.point(0, frame, 0), 3 * made.counts[0], std::back_inserter(reversed));
  EXPECT_EQ(g(pairs(view(reversed, {kFrames, -1, 3})).boxes({made.boxes.rbegin(), made.boxes.rend()})),
            g(pairs(frames).boxes(made.boxes)));
}

// Signed zeros, and the two faces of the box, are one place. A point that is merely close is another.
TEST_P(PairBoxes, OnlyPointsAtOnePlaceAreOneParticle) {
  const vector<double> a = {0, 1};
  const vector<double> b = {-0.0, 4, 1e-300, 1};
  const Rdf found = pairs(a, b, metric::periodic(Box{4})).device(device_for(on_gpu())).rdf({0, 0, 0.5, 2});
  EXPECT_EQ(found.counts, (vector<int64_t>{0, 1, 4}));
  EXPECT_EQ(found.g[1], 1 / (5 * 0.25));
}

TEST_P(PairBoxes, ARadiusPastHalfTheBoxNeedsImages) {
  const vector<float> fcc = {0, 0, 0, 0.5, 0.5, 0, 0.5, 0, 0.5, 0, 0.5, 0.5};
  const auto job = pairs(view(fcc, {4, 3}), metric::periodic({1, 1, 3})).device(device_for(on_gpu()));
  const TempDir dir;
  for (const std::function<void()>& call : vector<std::function<void()>>{
           [&] { job.count_within(0.75); }, [&] { job.within(std::nextafter(0.5, 1)); },
           [&] { job.for_each_within(INFINITY, [](const Hit<float>&) {}); },
           [&] { job.save_within(0.75, dir.path("hits.npy")); }}) {
    EXPECT_TRUE(contains(message_of<ArgumentError>(call), "past half the box's least width, 0.5, so"));
  }
  EXPECT_TRUE(std::filesystem::is_empty(dir.path("")));
  EXPECT_EQ(job.count_within(0.5F), 0);
  EXPECT_EQ(job.images(Images::nearest).count_within(0.75), 6);
}

TEST(PairBoxArguments, EachRefusalNamesItsCause) {
  const vector<double> x = {0, 0, 1, 1, 0, 0, 1, NAN};
  const auto frames = view(x, {2, 2, 2});
  const auto job = pairs(frames);
  const Box box{4, 4};
  const auto in = [&](const vector<vector<double>>& rows) {
    return pairs(frames, metric::periodic(Box::from_vectors(rows)));
  };
  const vector<std::pair<std::function<void()>, const char*>> cases = {
      {[&] { job.boxes({box}).count_within(1); }, "2 frames and 1 boxes"},
      {[&] { job.boxes({box, Box{4}}).count_within(1); }, "the box of frame 1 has 1 dimensions"},
      {[&] { job.boxes({box, Box{4, 1e305}}).count_within(1); }, "a length is 1e+305"},
      {[&] { job.boxes({box, Box{4, 1}}).count_within(1); }, "least width, 0.5 in frame 1"},
      {[&] { job.boxes({box, Box{4, 1}}).rdf({0, 1}); }, "least width, 0.5 in frame 1"},
      {[&] { job.boxes({box, Box{4, 5}}).count_within(1); }, "row 1 of frame 1 of the input has a NaN"},
      {[&] { pairs(frames, metric::periodic(box)).boxes({box, box}).rdf({0, 1}); }, "a box or boxes"},
      {[&] { pairs(frames, metric::cosine).boxes({box, box}).count_within(1); }, "euclidean"},
      {[&] { pairs(view(x, {4, 2})).boxes({box}).count_within(1); }, "a stack of frames"},
      {[&] { pairs(view(x, {4, 2})).boxes({box}).to_vector(); }, "a stack of frames"},
      {[&] { in({{20, 20}, {20.1, 20.3}}).histogram({0, 1}); }, "each frame's lengths"},
      {[&] { in({{20, 0}, {1, 20}}).histogram({0, 1}); }, "has a NaN"},  // which cannot be lengths
      {[&] { in({{20, -1}, {1, 20}}).histogram({0, 1}); }, "has a NaN"},
      {[&] { in({{4, 0}, {3, 4}}).count_within(1.9); }, "past half the box's least width, 1.6"},
      {[&] { parse_images("some"); }, "nearest, all"},
  };
  for (const auto& [call, cause] : cases) EXPECT_TRUE(contains(message_of<ArgumentError>(call), cause));
}

}  // namespace
}  // namespace onefold::testing
