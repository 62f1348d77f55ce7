// The fast paths of pairs are taken where they should be, and only there.
#include "support/paths.hpp"

#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

ON_EVERY_BACKEND(PairPaths);

class Cube {
 public:
  Cube(int count, int dimensions, bool on_gpu) : dimensions_(dimensions), on_gpu_(on_gpu) {
    Random random(1);
    x_ = uniform_values<float>(static_cast<std::size_t>(count) * dimensions, random);
  }

  Pairs<float> job(const Metric& metric = {}) const {
    return pairs(view(x_, {-1, dimensions_}), metric).device(device_for(on_gpu_));
  }

  bool takes(Path path, const std::function<void()>& call) const {
    return paths_of(on_gpu_, call).contains(path);
  }

 private:
  std::vector<float> x_;
  int dimensions_;
  bool on_gpu_;
};

TEST_P(PairPaths, EvenBinsAreFilteredInFloat32) {
  const Cube cube(500, 3, on_gpu());
  const std::vector<double> even = even_edges(50, 0, 1);
  EXPECT_TRUE(cube.takes(Path::filtered_bins, [&] { cube.job().histogram(even); }));
  EXPECT_TRUE(cube.takes(Path::filtered_bins, [&] { cube.job(metric::periodic(Box({2, 2, 2}))).rdf(even); }));
  EXPECT_FALSE(cube.takes(Path::filtered_bins, [&] { cube.job().histogram({0, 0.01, 0.02, 1}); }));
}

TEST_P(PairPaths, ShortSearchesUseTheTree) {
  const Cube cube(500, 3, on_gpu());
  EXPECT_TRUE(cube.takes(Path::tree, [&] { cube.job().nearest(); }));
  EXPECT_TRUE(cube.takes(Path::tree, [&] { cube.job().within(0.1); }));
  EXPECT_TRUE(cube.takes(Path::tree, [&] { cube.job().count_within(0.1); }));
  EXPECT_FALSE(cube.takes(Path::tree, [&] { cube.job().count_within(10); }));
}

TEST_P(PairPaths, NeighboursInManyDimensionsAreFiltered) {
  const Cube cube(4096, 16, on_gpu());
  const auto job = cube.job().rows(0, 200);
  const std::function<void()> calls[] = {[&] { job.nearest(3); }, [&] { job.nearest(100); },
                                         [&] { job.within(1); }, [&] { job.count_within(1); },
                                         [&] { job.row_counts_within(1); }};
  for (const auto& call : calls) EXPECT_TRUE(cube.takes(Path::product_filter, call));
}

TEST_P(PairPaths, TreesServeUpToEightDimensions) {
  const Cube cube(500, 8, on_gpu());
  EXPECT_TRUE(cube.takes(Path::tree, [&] { cube.job().nearest(); }));
  EXPECT_TRUE(cube.takes(Path::tree, [&] { cube.job(metric::cityblock).count_within(0.1); }));
}

TEST_P(PairPaths, AGpuSumsFloat32DistancesWithoutStoringThem) {
  const Cube cube(500, 3, on_gpu());
  EXPECT_EQ(cube.takes(Path::distance_sums, [&] { cube.job().sum(); }), on_gpu());
  EXPECT_EQ(cube.takes(Path::distance_sums, [&] { cube.job().row_sums(); }), on_gpu());
  EXPECT_FALSE(cube.takes(Path::distance_sums, [&] { cube.job().as<double>().sum(); }));
}

}  // namespace
}  // namespace onefold::testing
