// Histograms of frames with molecules, images and open axes, and variograms along a direction.
#include <numbers>

#include "support/brute_force.hpp"
#include "support/image_oracle.hpp"
#include "support/paths.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(Trajectories);

constexpr int kFrames = 4;

void expect_frames(int seed, bool on_gpu) {
  SCOPED_TRACE(seed);
  const ImageScene<double> scene(seed, kFrames);
  TestJob job = scene.job();
  job.context.device = device_for(on_gpu);
  const int bins = 1 + (seed % 9);
  vector<double> edges = even_edges(bins, seed % 4 == 0 ? 0.1 : 0, scene.radius);
  if (seed % 6 == 5) edges[1] = (edges[0] + edges[1]) / 2.01;
  std::ranges::sort(edges);
  vector<int> labels[2];
  for (int side = 0; side < 2; ++side) {
    for (int k = 0; k < scene.counts[side]; ++k) labels[side].push_back(k % 3 == 0 ? 1 : 0);
  }
  vector<int64_t> within(kFrames);
  vector<int64_t> labelled(kFrames * 4 * bins);
  vector<int64_t> counts(bins);
  vector<vector<double>> products(bins);
  for (int frame = 0; frame < kFrames; ++frame) {
    for (const auto& [i, j, d, ordered] : scene.pairs(frame, scene.radius)) {
      within[frame] += ordered ? 1 : 0;
      const int64_t bin = bin_of(edges, std::sqrt(square_of(d)));
      if (!ordered || bin < 0) continue;
      ++counts[bin];
      products[bin].push_back(scene.weights[0][i] * scene.weights[scene.side()][j]);
      const int s = labels[0][i];
      const int t = labels[scene.side()][j];
      ++labelled[(((4 * frame) + (2 * s) + t) * bins) + bin];
      if (!scene.two && s != t) ++labelled[(((4 * frame) + (2 * t) + s) * bins) + bin];
    }
  }
  const Pairs<double> typed(job, job.context);
  const PairHistogram weighted = typed.histogram(edges, {.weights = scene.per_point(scene.weights)});
  EXPECT_EQ(weighted.counts, counts);
  for (int bin = 0; bin < bins; ++bin) EXPECT_EQ(weighted.sums[bin], rounded_sum<double>(products[bin]));
  if (!scene.all_images) {
    EXPECT_EQ(weighted.outside, job.planned_frames().size() - std::reduce(counts.begin(), counts.end()));
  }
  EXPECT_EQ(typed.counts_by_frame(scene.radius), within);
  EXPECT_EQ(typed.count_within(scene.radius), std::reduce(within.begin(), within.end()));
  const PairHistogram each = typed.per_frame().histogram(edges, {.labels = scene.per_point(labels)});
  EXPECT_EQ(each.counts, labelled);
  EXPECT_EQ(each.shape, (Shape{kFrames, 2, 2, bins}));
}

TEST_P(Trajectories, EachFrameHasThePairsThatBruteForceFinds) {
  for (int seed = 0; seed < 70; ++seed) expect_frames(seed, on_gpu());
}

TEST_P(Trajectories, OneOfEach) {
  for (const int seed : {1, 2, 8, 16, 23}) expect_frames(seed, on_gpu());
}

TEST_P(Trajectories, GLeavesAMoleculesPairsOutOfTheIdealGasToo) {
  constexpr int kAtoms = 90;
  Random random(2);
  const vector<double> x = uniform_values<double>(std::size_t{2} * kAtoms * 3, random, 2);
  vector<int64_t> molecules(kAtoms);
  for (int k = 0; k < kAtoms; ++k) molecules[k] = k < 60 ? int64_t{1} << 40 : k / 3;
  const vector<Box> boxes = {Box{4, 4, 4}, Box::from_lengths_and_angles(4, 5, 6, 80, 95, 100)};
  const auto frames = view(x, {2, kAtoms, 3});
  const auto job = pairs(frames).boxes(boxes).exclude(molecules).device(device_for(on_gpu()));
  const Rdf each = job.per_frame().rdf({0, 1.5});
  const double per_volume =
      ((kAtoms * kAtoms) - (60 * 60) - (10 * 3 * 3)) / 2.0 * 4 / 3 * std::numbers::pi * 1.5 * 1.5 * 1.5;
  for (int frame = 0; frame < 2; ++frame) {
    EXPECT_NEAR(each.g[frame], each.counts[frame] * boxes[frame].volume() / per_volume, 1e-14);
    const auto one = pairs(view(std::span(x).subspan(frame * kAtoms * 3, kAtoms * 3), {kAtoms, 3}),
                           metric::periodic(boxes[frame]));
    EXPECT_EQ(one.exclude(molecules).rdf({0, 1.5}).g[0], each.g[frame]);
  }
  // As two inputs, each pair is met twice, and an atom and its copy are in one molecule.
  const Rdf twice = pairs(frames, frames)
                        .boxes(boxes)
                        .exclude({molecules, molecules})
                        .device(device_for(on_gpu()))
                        .rdf({0, 1.5});
  EXPECT_EQ(twice.counts[0], 2 * (each.counts[0] + each.counts[1]));
  EXPECT_EQ(twice.g, job.rdf({0, 1.5}).g);
  EXPECT_NEAR(job.images(Images::all).rdf({6, 12}).g[0], 1, 2e-3);
}

// Many pairs in one cell fill its limbs, and weights far apart pass them by.
TEST_P(Trajectories, WeightedAndTiltedHistogramsAreFiltered) {
  Random random(3);
  const vector<double> x = uniform_values<double>(3 * 1600, random);
  for (const double outlier : {1.0, -1e25, 1e-200}) {
    vector<double> weights = uniform_values<double>(1600, random, 0.01);
    for (double& weight : weights) weight += 0.99;
    weights[7] = outlier;
    const auto job = pairs(view(x, {-1, 3})).device(device_for(on_gpu())).threads(1);
    vector<double> filtered;
    EXPECT_EQ(paths_of(on_gpu(), [&] { filtered = job.histogram({0, 4}, {weights}).sums; })
                  .contains(Path::filtered_bins),
              !on_gpu() || outlier != -1e25);
    EXPECT_EQ(filtered[0], pairs(weights, op::multiply).sum());
  }
  // On a grid, many pairs lie on an edge, and some have two images at the last.
  vector<double> grid(3 * 700);
  for (double& coordinate : grid) coordinate = static_cast<double>(random() % 24) - 12;
  const Metric tilted = metric::periodic(Box::from_vectors({{8, 0, 0}, {3, 8, 0}, {-4, 2, 9}}));
  const auto job = pairs(view(grid, {-1, 3}), tilted).device(device_for(on_gpu()));
  vector<int64_t> counts;
  EXPECT_TRUE(paths_of(on_gpu(), [&] {
                counts = job.histogram(even_edges(4, 0, 4)).counts;
              }).contains(Path::filtered_bins));
  EXPECT_EQ(counts, BruteForce(job_of(view(grid, {-1, 3}).untyped(), std::nullopt, tilted))
                        .histogram(even_edges(4, 0, 4))
                        .counts);
}

TEST_P(Trajectories, AVariogramTakesADirectionAndSkipsGaps) {
  for (int seed = 200; seed < 230; ++seed) {
    SCOPED_TRACE(seed);
    ImageScene<double> scene(seed, 1);
    for (int side = 0; side < 2; ++side) {
      scene.molecules[side].clear();
      for (double& value : scene.weights[side]) value = value > 1.5 ? NAN : value;
    }
    VariogramOptions options{uniform_values<double>(seed % 3 == 0 ? 0 : scene.dimensions, scene.random, 9),
                             35, true};
    const vector<double> edges = even_edges(3, 0, scene.radius);
    vector<vector<double>> squares(3);
    for (const auto& [i, j, d, ordered] : scene.pairs(0, scene.radius)) {
      const double along =
          std::inner_product(options.direction.begin(), options.direction.end(), d.begin(), 0.0);
      const double angle =
          std::acos(std::min(1.0, std::abs(along) / std::sqrt(square_of(d) * square_of(options.direction))));
      const double difference = scene.weights[0][i] - scene.weights[scene.side()][j];
      if (ordered && !std::isnan(difference) &&
          (options.direction.empty() || angle <= std::numbers::pi * 35 / 180))
        squares[bin_of(edges, std::sqrt(square_of(d)))].push_back(difference * difference);
    }
    const auto job = Pairs<double>(scene.job(), scene.job().context).device(device_for(on_gpu()));
    const Variogram found = job.variogram(scene.per_point(scene.weights), edges, options);
    for (int bin = 0; bin < 3; ++bin) {
      EXPECT_EQ(found.counts[bin], std::ssize(squares[bin]));
      if (squares[bin].empty()) continue;
      EXPECT_EQ(found.semivariance[bin], mean(squares[bin]) / 2);
    }
  }
}

TEST(TrajectoryArguments, AToleranceTakesInThePairsOfAGridThatLieOnIt) {
  const vector<double> square = {0, 0, 1, 0, 0, 1, 1, 1};
  const auto count = [&](const vector<double>& direction, double tolerance) {
    return pairs(view(square, {4, 2}))
        .variogram(vector{0, 1, 2, 3}, {0, 2}, {direction, tolerance})
        .counts[0];
  };
  EXPECT_EQ((vector{count({3, 0}, 0), count({3, 0}, 44.9), count({3, 0}, 45), count({3, 0}, 90),
                    count({1, 1}, 0), count({1, 1}, 45)}),
            (vector<int64_t>{2, 2, 4, 6, 1, 5}));
}

TEST(TrajectoryArguments, LengthsAndAnglesGiveTheirCell) {
  EXPECT_EQ(Box::from_lengths_and_angles(2, 3, 4, 90, 90, 90).vectors(), Box({2, 3, 4}).vectors());
  const auto rows = Box::from_lengths_and_angles(2, 3, 4, 70, 85, 120).vectors();
  const auto angle = [&](int a, int b) {
    return std::acos(std::inner_product(rows[a].begin(), rows[a].end(), rows[b].begin(), 0.0) /
                     ((2 + a) * (2 + b))) *
           180 / std::numbers::pi;
  };
  EXPECT_NEAR(angle(1, 2), 70, 1e-12);
  EXPECT_NEAR(angle(0, 2), 85, 1e-12);
  EXPECT_EQ(rows[1][0], -1.5);
  EXPECT_NEAR(square_of(rows[2]), 16, 1e-14);
  const Box slab = Box::from_lengths_and_angles(2, 2, INFINITY, 90, 90, 120);
  EXPECT_NEAR(slab.least_width(), std::sqrt(3), 1e-15);
  const vector<float> x = {0, 0, -50, 2, 0, 50};
  EXPECT_EQ(pairs(view(x, {2, 3}), metric::periodic(slab)).to_vector(), vector<float>{100});
  EXPECT_EQ(pairs(view(x, {2, 3}), metric::periodic({2, 2, INFINITY})).nearest().distances[0], 100);
}

TEST(TrajectoryArguments, EachRefusalNamesItsCause) {
  const vector<double> x = {0, 0, 1, 1};
  const auto job = pairs(view(x, {2, 2}));
  const auto boxed = pairs(view(x, {2, 2}), metric::periodic({4, 4}));
  const vector<double> values = {1, NAN};
  const vector<std::pair<std::function<void()>, const char*>> cases = {
      {[&] { Box::from_lengths_and_angles(1, 1, 1, 90, 180, 90); }, "an angle is 180"},
      {[&] { Box::from_lengths_and_angles(1, 1, 1, 120, 120, 120); }, "no cell has the angles"},
      {[&] { Box::from_lengths_and_angles(1, 1, INFINITY, 80, 90, 90); }, "at right angles"},
      {[&] { pairs(view(x, {2, 2}), metric::periodic({4, INFINITY})).rdf({0, 1}); },
       "no axis of the box can be open"},
      {[&] { boxed.rdf({0, 3}); }, "set images to 'all'"},
      {[&] { boxed.images(Images::all).histogram({0, INFINITY}); }, "too many"},
      {[&] { boxed.images(Images::all).to_vector(); }, "images cannot be 'all'"},
      {[&] { boxed.images(Images::all).histogram({0, 1e-170, 3}); }, "must be from 1e-140"},
      {[&] { pairs(vector{0.0, 1e-170}).variogram(vector{0, 1}, {0, 1}, {{1}}); }, "the largest coordinate"},
      {[&] { job.per_frame().histogram({0, 1}); }, "a stack of frames"},
      {[&] { job.exclude(vector{0, 0}).within(1); }, "exclude is for"},
      {[&] { job.exclude(vector{0, 0, 1}).count_within(1); },
       "has 2 points, and its molecules have shape (3,)"},
      {[&] { job.exclude(vector{0, -2}).count_within(1); }, "the molecule of row 1"},
      {[&] { job.variogram(values, {0, 1}); }, "the value of row 1"},
      {[&] { job.variogram(values, {0, 1}, {{1}, 10, true}); }, "the direction has 1 coordinates"},
      {[&] { job.variogram(values, {0, 1}, {{0, 0}, 10, true}); }, "not zero"},
      {[&] { job.variogram(values, {0, 1}, {{0, 1}, 91, true}); }, "from 0 to 90 degrees"},
  };
  for (const auto& [call, cause] : cases) EXPECT_TRUE(contains(message_of<ArgumentError>(call), cause));
}

}  // namespace
}  // namespace onefold::testing
