// Weighted quantiles and densities in a graph, where nothing may wait.
#include <cmath>

#include "support/backends.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

using std::vector;

TEST(GpuDistributions, AGraphCapturesThemAndKeepsANegativeWeightForLater) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  const OwnStream stream;
  const DeviceArray x(vector<double>{1, 2, 3, 3});
  DeviceArray weights(vector<float>{1, 1, 2, 4});
  DeviceArray<double> results(5);
  cudaGraph_t graph = capture(stream, [&] {
    median(on(stream), weighted(x, weights), all_axes(), into(results.data()));
    density_histogram(on(stream), x, even_bins(2, 0, 4), into(results.data() + 1));
    density_histogram(on(stream), weighted(x, weights), even_bins(2, 0, 4), into(results.data() + 3));
  });
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, graph));
  check(cudaGraphLaunch(replay, stream));
  check_faults();
  check(cudaStreamSynchronize(stream));
  EXPECT_EQ(to_host(results), (vector<double>{3, 0.125, 0.375, 0.0625, 0.4375}));

  const float negative = -1;
  check(cudaMemcpyAsync(weights.data(), &negative, sizeof negative, cudaMemcpyDefault, stream));
  check(cudaGraphLaunch(replay, stream));
  EXPECT_TRUE(contains(message_of<ArgumentError>(check_faults), "is negative"));
  EXPECT_TRUE(std::isnan(to_host(results)[0]));
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}

}  // namespace
}  // namespace onefold::testing
