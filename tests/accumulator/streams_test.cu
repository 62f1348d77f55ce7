// Clearing, adding and rounding on a stream, and in a graph.
#include <cmath>

#include "accumulator/placed.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

using std::vector;

class CellsOnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  }
};

template <class T>
void write(DeviceArray<T>& array, const vector<T>& values) {
  check(cudaMemcpy(array.data(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  check(cudaDeviceSynchronize());
}

TEST_F(CellsOnGpu, CaptureFollowsTheDataOfEachReplay) {
  Accumulators<float> cells(2, Device::cuda(), {1e-30, 1e30});
  DeviceArray<float> terms(3);
  DeviceArray<int> indices(vector<int>{0, 1, 0});
  DeviceArray<float> values(2);
  const OwnStream stream;
  const auto step = [&] {
    cells.clear(stream);
    UserCode<float>::deposit({terms.data(), nullptr, 3}, indices.data(), {.on_gpu = true, .stream = stream},
                             cells.ref());
    cells.values(on(stream), into(values.data()));
  };
  cudaGraph_t graph = capture(stream, step);
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, graph));
  const auto replay = [&](const vector<float>& given) {
    write(terms, given);
    check(cudaGraphLaunch(instance, stream));
    return to_host(values, stream);
  };

  EXPECT_EQ(replay({1, 2, 3}), (vector<float>{4, 2}));
  EXPECT_EQ(replay({0x1p90F, -INFINITY, 0x1p90F}), (vector<float>{0x1p91F, -INFINITY}));
  EXPECT_EQ(replay({0x1p-90F, 0, 0}), (vector<float>{0x1p-90F, 0}));
  EXPECT_NO_THROW(check_faults());

  EXPECT_TRUE(std::isnan(replay({1, 1e35F, 3})[1]));
  EXPECT_TRUE(contains(message_of<ArgumentError>(check_faults), "cell 1 was given a term outside its range"));
  EXPECT_TRUE(contains(message_of<ArgumentError>(step), "cell 1 was given a term outside the range"));
  EXPECT_EQ(replay({1, 2, 3}), (vector<float>{4, 2}));

  write(indices, {0, 2, 0});
  EXPECT_TRUE(std::isnan(replay({1, 2, 3})[0]));
  EXPECT_TRUE(contains(message_of<ArgumentError>(check_faults), "index outside the cells"));
  check(cudaGraphExecDestroy(instance));
  check(cudaGraphDestroy(graph));
}

TEST_F(CellsOnGpu, NothingWaitsWithoutARange) {
  Accumulators<double> cells(1, Device::cuda());
  const DeviceArray terms(vector<double>{1e300, 5.0, -1e300});
  const DeviceArray indices(vector<int>{0, 0, 0});
  DeviceArray<double> value(1);
  const OwnStream stream;
  const auto step = [&] {
    cells.clear(on(stream));
    UserCode<double>::deposit({terms.data(), nullptr, 3}, indices.data(), {.on_gpu = true, .stream = stream},
                              cells.ref());
    cells.values(on(stream), into(value.data()));
  };
  step();  // loading a kernel waits
  int* released = nullptr;
  check(cudaMallocHost(&released, sizeof(int)));
  *released = 0;
  hold<<<1, 1, 0, stream>>>(released);
  step();
  EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
  *released = 1;
  EXPECT_EQ(to_host(value, stream)[0], 5);
  check(cudaFreeHost(released));

  double on_host = 0;
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { cells.values(into(&on_host)); }), "not GPU memory"));
  EXPECT_THROW(Accumulators<double>(1).values(into(value.data())), ArgumentError);
}

}  // namespace
}  // namespace onefold::testing
