// The pair summaries with points, results and functors on the GPU.
#include <thread>

#include "cuda/pairs/approximate_root.cuh"
#include "cuda/runtime/handover.hpp"
#include "support/pair_jobs.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

class PairSummariesOnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  }

  Random random{1};
  vector<float> x = uniform_values<float>(3 * 3000, random);
};

__global__ void count_poor_roots(int* poor) {
  const float x = __uint_as_float(((blockIdx.x * blockDim.x) + threadIdx.x) + 0x00800000);
  const double root = sqrt(double{x});
  if (!(fabs(cuda::approximate_root(x) - root) <= root * 0x1p-23)) atomicAdd(poor, 1);
}

TEST_F(PairSummariesOnGpu, TheFiltersRootMeetsItsBoundForEveryNormalFloat) {
  DeviceArray poor(vector<int>{0});
  count_poor_roots<<<0x7f000000 / 1024, 1024>>>(poor.data());
  check_launch();
  EXPECT_EQ(to_host(poor)[0], 0);
}

TEST_F(PairSummariesOnGpu, PointsAndResultsOnEitherSide) {
  const DeviceArray points(x);
  const vector<float> weights = uniform_values<float>(3000, random);
  const DeviceArray placed_weights(weights);
  const vector<double> edges = even_edges(50, 0, 1);
  const auto on_host = pairs(view(x, {-1, 3}));
  for (const Device device : {Device::cuda(), Device::cpu()}) {
    const auto job = pairs(view(points, {-1, 3})).device(device);
    EXPECT_EQ(job.histogram(edges, {.weights = placed_weights}).sums,
              on_host.histogram(edges, {.weights = weights}).sums);
    DeviceArray<float> distances(6000);
    DeviceArray<int64_t> indices(6000);
    job.nearest_into(2, distances, indices);
    EXPECT_TRUE(to_host(distances) == on_host.nearest(2).distances);
    EXPECT_TRUE(to_host(indices) == on_host.nearest(2).indices);
    EXPECT_TRUE(job.within(0.1).j == on_host.within(0.1).j);
    EXPECT_TRUE(job.row_sums() == on_host.row_sums());
  }
}

using Output = std::function<vector<double>(const Pairs<float>&)>;

template <class T>
vector<double> as_doubles(const vector<T>& values) {
  return {values.begin(), values.end()};
}

// Between them they queue every kernel of the summaries, given points of 3 and of 16 dimensions.
vector<Output> summaries() {
  using Job = const Pairs<float>&;
  return {[](Job job) { return as_doubles(job.histogram(even_edges(50, 0, 2)).counts); },
          [](Job job) { return as_doubles(job.histogram({0, 0.1, 2}).counts); },
          [](Job job) { return as_doubles(job.nearest(2).indices); },
          [](Job job) { return as_doubles(job.within(0.1).j); },
          [](Job job) { return job.row_sums<double>(); },
          [](Job job) { return vector<double>{job.sum<double>()}; }};
}

TEST_F(PairSummariesOnGpu, EveryOutputComesAfterTheWorkOnItsStream) {
  const OwnStream stream;
  const std::shared_ptr<void> flag = cuda::allocate_pinned(sizeof(int));
  auto* const released = static_cast<volatile int*>(flag.get());
  vector<Output> outputs = summaries();
  outputs.push_back([](const Pairs<float>& job) { return as_doubles(job.rows(0, 100).to_vector()); });
  for (const int dimensions : {3, 16}) {
    const vector<float> values = uniform_values<float>(4096 * dimensions, random);
    const DeviceArray source(values);
    for (const Output& output : outputs) {
      const vector<double> expected = output(pairs(view(values, {-1, dimensions})));
      DeviceArray points(vector<float>(values.size()));
      const auto job = pairs(view(points, {-1, dimensions})).stream(stream);
      output(pairs(view(source, {-1, dimensions})));  // loading a kernel may wait
      *released = 0;
      hold<<<1, 1, 0, stream>>>(released);
      check(
          cudaMemcpyAsync(points.data(), source.data(), 4 * values.size(), cudaMemcpyDeviceToDevice, stream));
      const std::jthread later([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(30));
        *released = 1;
      });
      EXPECT_TRUE(output(job) == expected)
          << dimensions << " dimensions, output " << &output - outputs.data();
    }
  }
}

TEST_F(PairSummariesOnGpu, AJobOnAStreamLeavesTheLegacyOneAlone) {
  const OwnStream stream;
  const std::shared_ptr<void> flag = cuda::allocate_pinned(sizeof(int));
  auto* const released = static_cast<volatile int*>(flag.get());
  for (const int dimensions : {3, 16}) {
    const DeviceArray points(uniform_values<float>(4096 * dimensions, random));
    const auto job = pairs(view(points, {-1, dimensions})).stream(stream);
    for (const Output& output : summaries()) {
      const vector<double> expected = output(job);  // loading a kernel may wait
      *released = 0;
      hold<<<1, 1>>>(released);
      EXPECT_TRUE(output(job) == expected);
      EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
      *released = 1;
      check(cudaStreamSynchronize(nullptr));
    }
  }
}

struct Gaussian {
  ONEFOLD_HD float operator()(Point<float> a, Point<float> b) const {
    float square = 0;
    for (int k = 0; k < a.size(); ++k) square = fmaf(a[k] - b[k], a[k] - b[k], square);
    return math::exp(-square);
  }
};

TEST_F(PairSummariesOnGpu, AFunctorsSumsHaveTheBitsOfTheCpu) {
  const auto job = pairs(view(x, {-1, 3}), Gaussian{});
  EXPECT_EQ(job.device(Device::cuda()).sum<double>(), sum<double>(job.to_vector()));
  EXPECT_TRUE(job.device(Device::cuda()).row_sums<double>() == job.row_sums<double>());
}

}  // namespace
}  // namespace onefold::testing
