// Matrix products and covariances on a caller's stream, in graphs, and in a caller's scratch memory.
#include <numbers>

#include "matmul/matrices.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

class GpuProducts : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  }

  static vector<float> normal(int64_t size) {
    Random random(size);
    std::normal_distribution<float> distribution;
    vector<float> values(size * size);
    for (float& value : values) value = distribution(random);
    return values;
  }

  // Nearly all of its product with its transpose is in doubt.
  static vector<float> orthogonal(int64_t size) {
    vector<float> values(size * size);
    for (int64_t at = 0; at < size * size; ++at) {
      const int64_t row = at / size;
      values[at] =
          std::sqrt(2.0 / size) * std::cos(std::numbers::pi / size * (row + 0.5) * ((at % size) + 0.5));
    }
    return values;
  }

  static void replay(cudaGraph_t graph, cudaStream_t stream) {
    cudaGraphExec_t ready = nullptr;
    check(cudaGraphInstantiate(&ready, graph, 0));
    check(cudaGraphLaunch(ready, stream));
    check(cudaStreamSynchronize(stream));
    check(cudaGraphExecDestroy(ready));
  }
};

TEST_F(GpuProducts, ACaptureServesAnyData) {
  constexpr int64_t kSize = 200;
  const OwnStream stream;
  DeviceArray<float> x(kSize * kSize);
  DeviceArray<float> product(kSize * kSize);
  DeviceArray<double> correlation(kSize * kSize);
  const auto matrix = view(x, {kSize, kSize});
  cudaGraph_t graph = capture(stream, [&] {
    matmul(on(stream), matrix, transpose(matrix), into(product.data()));
    corrcoef(on(stream), matrix, into(correlation.data()));
  });
  for (const vector<float>& values : {normal(kSize), orthogonal(kSize)}) {
    check(cudaMemcpyAsync(x.data(), values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice,
                          stream));
    replay(graph, stream);
    const auto on_host = view(values, {kSize, kSize});
    EXPECT_TRUE(to_host(product) == to_host(matmul(on_host, transpose(on_host))));
    EXPECT_TRUE(to_host(correlation) == to_host(corrcoef<double>(on_host)));
    EXPECT_TRUE(to_host(cov(on(stream), matrix)) == to_host(cov(on_host)));
  }
  check(cudaGraphDestroy(graph));
}

TEST_F(GpuProducts, ACaptureLeavesItsFaultsForLater) {
  const OwnStream stream;
  const DeviceArray x(vector<int64_t>{int64_t{1} << 40, -1});
  DeviceArray<int64_t> product(1);
  DeviceArray<double> variance(1);
  cudaGraph_t overflows = capture(stream, [&] { matmul(on(stream), x, x, into(product.data())); });
  replay(overflows, stream);
  EXPECT_THROW(check_faults(), OverflowError);
  cudaGraph_t negative = capture(stream, [&] { cov(on(stream), x, into(variance.data()), {.aweights = x}); });
  replay(negative, stream);
  EXPECT_THROW(check_faults(), ArgumentError);
  EXPECT_TRUE(std::isnan(to_host(variance)[0]));
  for (cudaGraph_t graph : {overflows, negative}) check(cudaGraphDestroy(graph));
}

TEST_F(GpuProducts, ScratchMemoryDoesNotGrowWithDoubts) {
  constexpr int64_t kSize = 1000;
  const auto scratch_for = [&](const vector<float>& values) {
    const DeviceArray x(values);
    DeviceArray<float> product(kSize * kSize);
    std::size_t total = 0;
    const detail::ScratchAllocator counting = [&](std::size_t bytes, Stream) {
      total += bytes;
      return std::shared_ptr<void>(detail::allocate_on_device(bytes, 1), detail::FreeOnDevice{});
    };
    const auto matrix = view(x, {kSize, kSize});
    detail::ProductPlan::matmul(matrix.untyped(), transpose(matrix).untyped(), {})
        .run(product.data(), {.scratch = &counting});
    return total;
  };
  const std::size_t usual = scratch_for(normal(kSize));
  EXPECT_EQ(scratch_for(orthogonal(kSize)), usual);
  EXPECT_GT(usual, 0);
  EXPECT_LT(usual, 128 << 20);
}

}  // namespace
}  // namespace onefold::testing
