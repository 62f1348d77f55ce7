// Kernel sums, functors and trajectories on the GPU, at sizes past the oracles' reach, beside the CPU.
#include "support/pair_jobs.hpp"
#include "support/paths.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

class PairPhysicsOnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  }

  template <class R, class Output>
  static bool agree(const Pairs<R>& job, Output output) {
    return output(job.device(Device::cuda())) == output(job.device(Device::cpu()));
  }

  static vector<Metric> spaces(double side) {
    return {Metric(), metric::periodic({side, side, 1.5 * side}),
            metric::periodic(Box::from_lengths_and_angles(side, side, side, 70, 80, 100))};
  }

  Random random{1};
};

TEST_F(PairPhysicsOnGpu, ForcesComeAndGoOnEitherSide) {
  const vector<double> x = uniform_values<double>(3 * 40'000, random, 18);
  const vector<double> charges = uniform_values<double>(40'000, random);
  const DeviceArray points(x);
  const DeviceArray placed_charges(charges);
  for (const Metric& space : spaces(36)) {
    const KernelOptions options{.weights = charges, .cutoff = 2.5, .gradient = true};
    const KernelSum<double> expected =
        pairs(view(x, {-1, 3}), space).kernel_sum(kernel::lennard_jones, options);
    for (const Device device : {Device::cuda(), Device::cpu()}) {
      const auto job = pairs(view(points, {-1, 3}), space).device(device);
      DeviceArray<double> gradient(x.size());
      EXPECT_EQ(job.kernel_gradient_into(kernel::lennard_jones, {1, placed_charges, 2.5}, gradient),
                expected.sum);
      EXPECT_TRUE(to_host(gradient) == expected.gradient);
      EXPECT_TRUE(job.kernel_sum(kernel::lennard_jones, options).gradient == expected.gradient);
    }
  }
  const DeviceArray unfit(vector<float>{1, NAN});
  const auto refused = [&] {
    pairs(vector{0, 1}).device(Device::cuda()).kernel_sum(kernel::sinc, {1, unfit});
  };
  EXPECT_TRUE(contains(message_of<ArgumentError>(refused), "the weight of row 1 of the input is"));
  DeviceArray alone(vector<double>(3, 1));
  EXPECT_EQ(pairs(view(x, {-1, 3})).rows(0, 0).kernel_gradient_into(kernel::sinc, {}, vector<double>()), 0);
  pairs(view(std::span(x).first(3), {1, 3}), view(std::span(x).first(0), {0, 3}))
      .kernel_gradient_into(kernel::sinc, {}, alone);
  EXPECT_EQ(to_host(alone), vector<double>(3, 0));
}

TEST_F(PairPhysicsOnGpu, ManyRowsAreEstimatedInParts) {
  const vector<float> x = uniform_values<float>(3 * 1'100'000, random, 50);
  const KernelOptions options{.cutoff = 0.7, .gradient = true};
  EXPECT_TRUE(agree(pairs(view(x, {-1, 3})), [&](const auto& each) {
    const KernelSum<float> found = each.kernel_sum(kernel::sinc, options);
    return std::pair(found.sum, found.gradient);
  }));
}

TEST_F(PairPhysicsOnGpu, GaussiansOfEveryWidthAndManyDimensions) {
  const vector<float> x = uniform_values<float>(3 * 6001, random);
  const vector<double> weights = uniform_values<double>(6001, random);
  const auto job = pairs(view(x, {-1, 3}));
  for (const double width : {1.0, 0.1, 0.01}) {
    for (const KernelOptions& options : {KernelOptions{width}, KernelOptions{width, weights}}) {
      const auto rows = [&](const auto& each) {
        return each.kernel_row_sums(kernel::gaussian, options).sums;
      };
      const auto total = [&](const auto& each) { return each.kernel_sum(kernel::gaussian, options).sum; };
      EXPECT_TRUE(agree(job, rows) && agree(job, total) && agree(job.rows(70, 4000), total)) << width;
      EXPECT_TRUE(agree(job.as<double>(), rows) && agree(job.as<double>(), total)) << width;
    }
  }
  const KernelOptions weighted{.weights = weights, .gradient = true};
  const auto forces = [&](const auto& each) {
    const auto found = each.kernel_row_sums(kernel::exponential, weighted);
    return std::pair(found.sums, found.gradient);
  };
  EXPECT_TRUE(agree(job, forces));
  EXPECT_TRUE(agree(pairs(view(x, {-1, 3}), spaces(1.5)[1]).images(Images::nearest).as<double>(), forces));
  const auto cell = pairs(view(std::span(x).first(5 * 9), {9, 5}), metric::periodic({1, 1, 1, 1.25, 1.5}))
                        .images(Images::all);
  const KernelOptions narrow{.width = 0.1, .cutoff = 2.1, .gradient = true};
  const auto of_images = [&](const auto& each) { return each.kernel_sum(kernel::gaussian, narrow).gradient; };
  EXPECT_TRUE(agree(cell, of_images) && agree(cell.as<double>(), of_images));
  EXPECT_TRUE(agree(pairs(view(std::span(x).first(5), {1, 5}), metric::periodic({1, 1, 1, 1, 1}))
                        .images(Images::all)
                        .as<double>(),
                    of_images));
  const KernelOptions far{.cutoff = 4.5, .gradient = true};
  EXPECT_TRUE(agree(pairs(view(std::span(x).first(29 * 300), {-1, 29})),
                    [&](const auto& each) { return each.kernel_sum(kernel::exponential, far).gradient; }));
}

struct Spring {
  ONEFOLD_HD std::array<double, 4> operator()(const Separation& pair) const {
    const double pull = (1 - pair.distance) * math::exp(-60 * pair.square);
    return {pull * pair.displacement[0], pull * pair.displacement[2], pair.square,
            static_cast<double>((3 * pair.i) - pair.j)};
  }
};

struct Inverse {
  ONEFOLD_HD float operator()(const Separation& pair) const { return static_cast<float>(-1 / pair.distance); }
};

// The last job's pairs take several windows.
TEST_F(PairPhysicsOnGpu, AFunctorHasTheBitsOfTheCpu) {
  const auto expect = [](const Pairs<double>& job, std::optional<Radius> cutoff) {
    EXPECT_TRUE(agree(job, [&](const auto& each) { return each.row_sums_of(Spring{}, cutoff); }));
    EXPECT_TRUE(agree(job, [&](const auto& each) { return each.sum_of(Spring{}, cutoff); }));
  };
  const vector<double> x = uniform_values<double>(3 * 2500, random, 5);
  const vector<int> molecules = {0, 0, 1, -1, -1, 1, 2};
  for (const Metric& space : spaces(10)) expect(pairs(view(x, {-1, 3}), space), 2);
  expect(pairs(view(std::span(x).first(21), {7, 3}), spaces(1)[2]).images(Images::all).exclude(molecules), 5);
  expect(pairs(view(x, {-1, 3})), std::nullopt);
}

TEST_F(PairPhysicsOnGpu, AFunctorsSumsInDoubtAreRedone) {
  const vector<double> fcc = {0, 0, 0, 0.5, 0.5, 0, 0.5, 0, 0.5, 0, 0.5, 0.5};
  const auto cell = pairs(view(fcc, {4, 3}), metric::periodic({1, 1, 1})).images(Images::all);
  const auto forces = [](const auto& each) { return each.row_sums_of(Spring{}, 3); };
  EXPECT_TRUE(paths_of(true, [&] { forces(cell.device(Device::cuda())); }).contains(Path::exact));
  EXPECT_TRUE(agree(cell, forces));
  const vector<float> x = {0, 0, 1};
  const auto job = pairs(x).device(Device::cuda());
  EXPECT_EQ(job.row_sums_of(Inverse{}), (vector<float>{-INFINITY, -INFINITY, -2}));
  EXPECT_EQ(job.sum_of(Inverse{}), -INFINITY);
}

// Few bins fill their cells many times over. The scales spread the terms over three words, four, and more.
TEST_F(PairPhysicsOnGpu, WeightedHistogramsOfEveryWindow) {
  const vector<float> x = uniform_values<float>(3 * 9000, random);
  for (const double scale : {1.0, 1e-4, 1e-30}) {
    vector<double> weights = uniform_values<double>(9000, random);
    for (std::size_t k = 0; k < weights.size(); k += 3) weights[k] *= scale;
    weights[5] = 1e-100;
    for (const Metric& space : spaces(2)) {
      for (const int bins : {2, 1000, 9000}) {
        const vector<double> edges = even_edges(bins, bins == 2 ? 0.4 : 0, 0.9);
        const auto job = pairs(view(x, {-1, 3}), space);
        EXPECT_TRUE(agree(job,
                          [&](const auto& each) {
                            const PairHistogram found = each.histogram(edges, {weights});
                            return std::tuple(found.counts, found.sums,
                                              each.variogram(weights, {0, 0.45, 0.9}).semivariance);
                          }))
            << scale << ", " << bins << " bins";
        const auto run = [&] { job.device(Device::cuda()).histogram(edges, {weights}); };
        EXPECT_EQ(paths_of(true, run).contains(Path::filtered_bins), scale > 1e-30);
      }
    }
  }
}

TEST_F(PairPhysicsOnGpu, ManyFramesWithBoxesOfTheirOwn) {
  for (const auto& [frames, atoms] : {std::pair{9000, 20}, std::pair{150, 700}, std::pair{3, 9000}}) {
    const vector<float> x = uniform_values<float>(std::size_t{3} * frames * atoms, random, 30);
    vector<Box> boxes;
    for (int frame = 0; frame < frames; ++frame) {
      const double side = 20 + (frame / 2 % 7);
      boxes.push_back(Box::from_lengths_and_angles(side, 21, 22, 90, frame < frames / 2 ? 90 : 75, 90));
    }
    const auto stack = view(x, {frames, atoms, 3});
    for (const vector<double>& edges : {even_edges(40, 0, 9), even_edges(5, 0, 3), vector<double>{0, 1, 5}}) {
      const auto both = [&](const auto& each) {
        return std::pair(each.rdf(edges).g, each.per_frame().rdf(edges).g);
      };
      EXPECT_TRUE(agree(pairs(stack).boxes(boxes), both)) << atoms;
      if (atoms < 9000) EXPECT_TRUE(agree(pairs(stack, stack).boxes(boxes), both)) << atoms;
    }
    vector<int> molecules(atoms);
    for (int atom = 0; atom < atoms; ++atom) molecules[atom] = atom % 2 == 0 ? 0 : atom / 6;
    EXPECT_TRUE(agree(pairs(stack).boxes(boxes).exclude(molecules).per_frame(), [](const auto& each) {
      return each.histogram(even_edges(9, 0, 6)).counts;
    })) << atoms;
    EXPECT_TRUE(agree(pairs(stack), [](const auto& each) { return each.counts_by_frame(11); })) << atoms;
  }
}

}  // namespace
}  // namespace onefold::testing
