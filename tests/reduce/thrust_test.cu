// What a Thrust or CUB user types compiles, runs where the data is, and is exact.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>

#include <thread>

#include "support/backends.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

const std::vector<float> kValues = {1e30F, 3, -1e30F, 5};

struct Negate {
  __host__ __device__ float operator()(float x) const { return -x; }
};

struct Multiply {
  __host__ __device__ double operator()(thrust::tuple<float, int> pair) const {
    return double{thrust::get<0>(pair)} * thrust::get<1>(pair);
  }
};

class ThrustOnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  }
};

TEST(ThrustBesideAGpu, HostVectorsStayOnTheHost) {
  const thrust::host_vector<float> x(kValues.begin(), kValues.end());
  EXPECT_EQ(sum(x), 8);
  EXPECT_EQ(mean(x.begin(), x.end()), 2);
  const auto negated = thrust::make_transform_iterator(x.begin(), [](float value) { return -value; });
  EXPECT_EQ(sum(negated, negated + 4), -8);
  EXPECT_EQ(argmax(negated, negated + 4), 2);
  EXPECT_EQ(sum(x.data(), x.size()), 8);
}

TEST_F(ThrustOnGpu, IteratorsOfEachKind) {
  thrust::device_vector<float> x(kValues.begin(), kValues.end());
  const thrust::device_vector<int> counts(4, 2);
  EXPECT_EQ(sum(x.begin(), x.end()), 8);
  EXPECT_EQ(sum(x.data(), x.data() + 3), 3);
  EXPECT_EQ(sum(x.end(), x.end()), 0);
  EXPECT_EQ(argmax(x.rbegin(), x.rend()), 3);
  EXPECT_EQ(dot(x.begin(), x.end(), counts.begin()), 16);
  const long long total = sum(counts.begin(), counts.end());
  EXPECT_EQ(total, 8);

  const auto negated = thrust::make_transform_iterator(x.begin(), Negate{});
  EXPECT_EQ(sum(negated, negated + 4), -8);
  EXPECT_EQ(describe(negated, 4).argmin, 0);
  EXPECT_EQ(mean(negated, negated + 4), -2);
  EXPECT_THROW(onefold::max(negated, negated), ArgumentError);
  const auto both = thrust::make_zip_iterator(thrust::make_tuple(x.begin(), counts.begin()));
  EXPECT_EQ(transform_sum(both, both + 4, Multiply{}), 16);
  const thrust::counting_iterator<long long> first(1);
  EXPECT_EQ(sum(first, first + 5'000'000'000).to_string(), "12500000002500000000");
}

TEST_F(ThrustOnGpu, APointerRunsWhereItsMemoryIs) {
  const DeviceArray x(kValues);
  EXPECT_EQ(sum(x.data(), x.size()), 8);
  std::thread([&] { EXPECT_EQ(onefold::max(x.data() + 1, x.data() + 4), 5); }).join();
  EXPECT_EQ(sum(kValues.data(), 4), 8);
  float* managed = nullptr;
  check(cudaMallocManaged(&managed, 16));
  std::ranges::copy(kValues, managed);
  EXPECT_EQ(sum(managed, 4), 8);
  EXPECT_EQ(transform_sum(managed, 4, Negate{}), -8);
  check(cudaFree(managed));
  EXPECT_TRUE(
      contains(message_of<ArgumentError>([&] { transform_sum(x.data(), 4, Negate{}); }), "device_view"));
  EXPECT_TRUE(
      contains(message_of<ArgumentError>([&] { sum(on(nullptr), kValues.data(), 4); }), "not GPU memory"));
}

TEST_F(ThrustOnGpu, CaptureOfIteratorsInPlaceAndCopied) {
  const DeviceArray x(kValues);
  DeviceArray<float> results(3);
  const OwnStream stream;
  const auto negated = thrust::make_transform_iterator(x.data(), Negate{});
  cudaGraph_t graph = capture(stream, [&] {
    sum(on(stream), x.data(), 4, into(results.data()));
    sum(on(stream), negated, 4, into(results.data() + 1));
    mean(on(stream), negated, negated + 4, into(results.data() + 2));
  });
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, graph));
  check(cudaGraphLaunch(instance, stream));
  EXPECT_EQ(to_host(results, stream), (std::vector<float>{8, -8, -2}));
  check(cudaGraphExecDestroy(instance));
  check(cudaGraphDestroy(graph));

  EXPECT_EQ(sum(on(stream), negated, 4).value(), -8);
  EXPECT_EQ(dot(on(stream), x.data() + 1, 1, negated + 3).value(), -15);
  DeviceArray<int> narrow(1);
  sum(on(stream), thrust::counting_iterator<int>(0), 5, into(narrow.data()));
  EXPECT_EQ(to_host(narrow)[0], 10);
  EXPECT_THROW(sum(on(stream), thrust::counting_iterator<int>(0), 100'000, into(narrow.data())),
               OverflowError);
}

}  // namespace

#ifdef __NVCC__  // clang-tidy's compiler cannot tell such a lambda from others
// nvcc allows such a lambda only in a function that can be named.
void expect_device_lambdas() {
  const thrust::device_vector<float> x(kValues.begin(), kValues.end());
  const float* data = thrust::raw_pointer_cast(x.data());
  const auto twice = [] __device__(float value) { return 2 * value; };
  EXPECT_EQ(transform_sum(x, twice), 16);
  EXPECT_EQ(transform_sum<float>(x.begin(), x.end(), twice), 16);
  EXPECT_EQ(transform_sum(on(nullptr), data, 4, twice).value(), 16);
  const auto is_positive = [] __device__(float value) -> int { return value > 0; };
  EXPECT_EQ(transform_sum(data, 4, is_positive), 3);
  const auto element = [=] __device__(std::int64_t k) { return data[k]; };
  EXPECT_EQ(index_sum(4, element), 8);
  const auto greater = [] __device__(float a, float b) { return a > b ? a : b; };
  EXPECT_EQ(fold(data + 1, data + 4, 0.0F, greater), 5);
  EXPECT_EQ(transform_fold(on(nullptr), x.begin() + 1, x.end(), 0.0F, greater, twice).value(), 10);
}

TEST_F(ThrustOnGpu, DeviceLambdas) { expect_device_lambdas(); }
#endif

TEST_F(ThrustOnGpu, PointsOfCudasVectorTypes) {
  const std::vector<float3> three = {{0, 0, 0}, {1, 2, 2}};
  const std::vector<float4> four = {{0, 0, 0, 0}, {1, 2, 2, 4}};
  const thrust::device_vector<float4> atoms(four.begin(), four.end());
  EXPECT_EQ(pairs(three).sum(), 3);
  EXPECT_EQ(pairs(DeviceArray(three)).sum(), 3);
  EXPECT_EQ(pairs(atoms).sum(), 5);
  EXPECT_EQ(pairs(view_points(atoms, 3)).sum(), 3);
  EXPECT_EQ(to_host(mean(view_points(atoms, 3), axes(0))), (std::vector<float>{0.5, 1, 1}));
  EXPECT_THROW(view_points(three, 4), ArgumentError);
}

}  // namespace onefold::testing
