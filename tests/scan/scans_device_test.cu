// Scans in graphs, and beside other work.
#include <numeric>

#include "support/backends.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

class ScansOnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (gpus().empty()) GTEST_SKIP() << "no GPU";
  }
};

void replay(cudaGraph_t graph, cudaStream_t stream) {
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, graph, 0));
  check(cudaGraphLaunch(ready, stream));
  check(cudaStreamSynchronize(stream));
  check(cudaGraphExecDestroy(ready));
}

TEST_F(ScansOnGpu, AGraphReplaysThem) {
  const OwnStream stream;
  DeviceArray<double> x(vector<double>(100'000, 1));
  DeviceArray<double> means(x.size());
  cudaGraph_t graph = capture(stream, [&] {
    cumsum(on(stream), x, all_axes(), into(x.data()));
    rolling_mean(on(stream), x, {1001}, into(means.data()));
  });
  replay(graph, stream);
  EXPECT_EQ(to_host(means).back(), 99'500);
  replay(graph, stream);
  EXPECT_EQ(to_host(x).back(), 100'000.0 * 100'001 / 2);
  check(cudaGraphDestroy(graph));
}

TEST_F(ScansOnGpu, AGraphLeavesAnOverflowForCheckFaults) {
  const OwnStream stream;
  const vector<int64_t> values{1, INT64_MAX, 1};
  DeviceArray<int64_t> x(values);
  cudaGraph_t graph = capture(stream, [&] { cumsum(on(stream), x, all_axes(), into(x.data())); });
  replay(graph, stream);
  EXPECT_TRUE(contains(message_of<OverflowError>(check_faults), "index 1 "));
  EXPECT_EQ(to_host(x), values);
  check(cudaGraphDestroy(graph));
}

TEST_F(ScansOnGpu, ManyStreamsShareTheGpu) {
  const OwnStream streams[8];
  const DeviceArray<float> x(vector<float>(1 << 24, 1));
  vector<Array<float>> sums;
  for (const OwnStream& stream : streams) sums.push_back(cumsum(on(stream), x));
  vector<float> expected(x.size());
  std::iota(expected.begin(), expected.end(), 1.0F);
  for (const Array<float>& each : sums) EXPECT_EQ(to_host(each), expected);
}

}  // namespace
}  // namespace onefold::testing
