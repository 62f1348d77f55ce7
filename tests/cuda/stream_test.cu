// Results that stay on the device: streams, graphs, threads, and the errors of a real GPU.
#include <thrust/device_vector.h>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <numeric>
#include <thread>

#include "support/backends.hpp"
#include "support/files.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

__device__ float device_variable;

__global__ void copy_value(const float* from, float* to) { *to = *from; }

__global__ void fill(float* values, int count, float value) {
  for (unsigned k = threadIdx.x; k < count; k += blockDim.x) values[k] = value;
}

// Enough for many blocks.
constexpr int kCount = 1 << 20;

class Streams : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  }

  static DeviceArray<float> constant(float value) { return DeviceArray(std::vector<float>(kCount, value)); }
};

// First in this file, so that the capture is the process's first call of the library's kernels.
TEST_F(Streams, ACapturedFirstCallReplays) {
  const OwnStream stream;
  DeviceArray<float> values(kCount);
  DeviceArray<float> seen(1);
  std::optional<DeviceScalar<Description<float>>> kept;
  cudaGraph_t graph = capture(stream, [&] {
    const auto total = sum(on(stream), values);  // goes out of scope before the graph ever runs
    copy_value<<<1, 1, 0, stream>>>(total.data(), seen.data());
    kept = describe(on(stream), values);
    max(on(stream), values, into(&device_variable));
  });
  cudaGraph_t clone = nullptr;
  check(cudaGraphClone(&clone, graph));
  check(cudaGraphDestroy(graph));
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, clone, 0));
  check(cudaGraphDestroy(clone));
  for (int round = 1; round <= 5; ++round) {
    const auto value = static_cast<float>(round);
    fill<<<1, 1024, 0, stream>>>(values.data(), kCount, value);
    check(cudaGraphLaunch(replay, stream));
    EXPECT_EQ(min(on(stream), values).value(), value);
    EXPECT_EQ(to_host(seen, stream)[0], value * kCount);
    EXPECT_EQ(kept->value().mean, value);
    float top = 0;
    check(cudaMemcpyFromSymbol(&top, device_variable, sizeof top));
    EXPECT_EQ(top, value);
  }
  check(cudaGraphExecDestroy(replay));
  EXPECT_EQ(kept->value().max, 5.0F);
}

TEST_F(Streams, CapturesInputThatTheGraphAllocates) {
  const OwnStream stream;
  DeviceArray<float> seen(1);
  cudaGraph_t graph = capture(stream, [&] {
    float* values = nullptr;
    check(cudaMallocAsync(&values, kCount * sizeof(float), stream));
    fill<<<1, 1024, 0, stream>>>(values, kCount, 2);
    EXPECT_NO_THROW(mean(on(stream), device_view(values, kCount), into(seen.data())));
    check(cudaFreeAsync(values, stream));
  });
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, graph, 0));
  check(cudaGraphLaunch(replay, stream));
  EXPECT_EQ(to_host(seen, stream)[0], 2.0F);
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}

TEST_F(Streams, ACallThatWaitsIsRefusedDuringCapture) {
  const OwnStream stream;
  const DeviceArray values(std::vector<int>{1, 2});
  DeviceArray<std::int64_t> total(1);
  const std::vector<int> host(4);
  check(cudaGraphDestroy(capture(stream, [&] {
    EXPECT_TRUE(
        contains(message_of<ArgumentError>([&] { sum(on(stream), values, into(total.data())); }), "waits"));
    EXPECT_THROW(Summary<int>().add(on(stream), values), ArgumentError);
    EXPECT_THROW(sum(on(stream), device_view(host.data(), 4)), ArgumentError);
  })));
}

TEST_F(Streams, CallsDoNotWaitAndResultsOutliveTheirScope) {
  const OwnStream stream;
  const OwnStream other;
  const auto threes = constant(3);
  const auto fives = constant(5);
  DeviceArray<float> seen(1);
  int* released = nullptr;
  check(cudaMallocHost(&released, sizeof(int)));
  // Loading a kernel may wait, so each is used once before.
  copy_value<<<1, 1, 0, stream>>>(max(on(stream), threes).data(), seen.data());
  check(cudaDeviceSynchronize());
  *released = 0;
  {
    const auto peak = max(on(stream), threes);
    hold<<<1, 1, 0, stream>>>(released);
    copy_value<<<1, 1, 0, stream>>>(peak.data(), seen.data());
  }
  const auto later = max(on(stream), fives);
  EXPECT_EQ(max(on(other), fives).value(), 5.0F);  // must not take the slot that is still to be read
  EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
  *released = 1;
  EXPECT_EQ(to_host(seen, stream)[0], 3.0F);
  EXPECT_EQ(later.value(), 5.0F);
  check(cudaFreeHost(released));
}

TEST_F(Streams, ManyThreadsAndStreamsAtOnce) {
  const OwnStream shared;
  std::vector<std::jthread> threads;
  for (int id = 1; id <= 9; ++id) {
    threads.emplace_back([&, id] {
      const OwnStream own;
      const cudaStream_t choices[] = {own, shared, cudaStreamPerThread};
      const auto values = constant(static_cast<float>(id));
      std::vector<DeviceScalar<float>> totals;
      totals.reserve(100);
      for (int k = 0; k < 100; ++k) totals.push_back(sum(on(choices[id % 3]), values));
      EXPECT_EQ(describe(values).max, id);
      for (const auto& total : totals) EXPECT_EQ(total.value(), id * kCount);
    });
  }
}

TEST_F(Streams, WorkWhileAnotherThreadCaptures) {
  const OwnStream captured;
  const OwnStream other;
  const auto values = constant(1);
  std::optional<DeviceScalar<float>> result;
  check(cudaGraphDestroy(
      capture(captured, [&] { std::jthread([&] { result = var(on(other), values); }).join(); })));
  EXPECT_EQ(result->value(), 0.0F);
}

TEST_F(Streams, HundredsOfShortLivedStreams) {
  const auto values = constant(1);
  std::vector<DeviceScalar<float>> outliving;
  for (int k = 0; k < 300; ++k) {
    const OwnStream stream;
    ASSERT_EQ(outliving.emplace_back(sum(on(stream), values)).value(), kCount);
  }
}

TEST_F(Streams, IntoTakesItsTypeFromThePointer) {
  const DeviceArray values(std::vector<int>{INT32_MAX, INT32_MAX, 2});
  DeviceArray<double> real(1);
  DeviceArray<Int128> wide(1);
  DeviceArray<long long> narrow(2);
  DeviceArray<int> too_narrow(1);
  DeviceArray<Description<int, float>> all(1);
  sum(on(nullptr), values, into(real.data()));
  sum(on(nullptr), values, into(wide.data()));
  sum(on(nullptr), values, into(narrow.data()));
  argmin(on(nullptr), values, into(narrow.data() + 1));
  describe(on(nullptr), values, into(all.data()), {.ddof = 3});
  EXPECT_EQ(to_host(real)[0], 0x1p32);
  EXPECT_EQ(to_host(wide)[0], 1LL << 32);
  EXPECT_EQ(to_host(narrow), (std::vector<long long>{1LL << 32, 2}));
  EXPECT_EQ(to_host(all)[0].sum, 0x1p32F);
  EXPECT_THROW(sum(on(nullptr), values, into(too_narrow.data())), OverflowError);
}

TEST_F(Streams, TakesOtherKindsOfDeviceMemory) {
  const thrust::device_vector<int> vector(std::vector<int>(1025, 2));
  EXPECT_EQ(sum(vector), 2050);
  EXPECT_EQ(sum(DeviceArray(std::vector<__half>(3, __float2half(1.5F)))), 4.5F);
  EXPECT_EQ(__bfloat162float(max(DeviceArray(std::vector<__nv_bfloat16>(3, __float2bfloat16(-2))))), -2.0F);
  for (const bool managed : {true, false}) {
    int* values = nullptr;
    check(managed ? cudaMallocManaged(&values, 100 * sizeof(int))
                  : cudaMallocHost(&values, 100 * sizeof(int)));
    std::iota(values, values + 100, 1);
    EXPECT_EQ(sum(device_view(values, 100)), 5050);
    check(managed ? cudaFree(values) : cudaFreeHost(values));
  }
}

TEST_F(Streams, BadMemoryIsAnErrorThatLeavesCudaUsable) {
  std::vector<float> host(100);
  const auto values = constant(1);
  const auto refusal = [](auto call) { return message_of<ArgumentError>(call); };
  EXPECT_TRUE(contains(refusal([&] { sum(device_view(host.data(), 100)); }), "a host pointer"));
  EXPECT_TRUE(
      contains(refusal([&] { sum(on(nullptr), values, into(host.data())); }), "the target of into()"));
  EXPECT_TRUE(
      contains(refusal([&] { sum(on(nullptr), values, into<float>(nullptr)); }), "the target of into()"));
  EXPECT_TRUE(contains(refusal([&] { sum(device_view(values.data(), 1ULL << 40)); }), "past the end"));
  EXPECT_EQ(message_of<OutOfMemory>([] { DeviceArray<double>(1ULL << 40); }),
            "allocating 8.00 TiB: the GPU is out of memory");
  EXPECT_THROW(DeviceArray<double>(SIZE_MAX / 4), OutOfMemory);
  EXPECT_NO_THROW(check_launch());
  EXPECT_EQ(sum(values), kCount);
}

TEST_F(Streams, CheckLaunchNamesTheCallersLine) {
  DeviceArray<float> values(1025);
  fill<<<1, 1025>>>(values.data(), 1025, 0);
  EXPECT_TRUE(contains(message_of<DeviceError>([] { check_launch(); }), "stream_test.cu:"));
  EXPECT_TRUE(
      contains(message_of<DeviceError>([] { check(cudaErrorInvalidValue); }), "cudaErrorInvalidValue"));
}

}  // namespace
}  // namespace onefold::testing
