// No call disturbs what is not its own: another thread's capture, a thread's context, or memory still in use.
#include <cuda.h>
#include <dlfcn.h>

#include <functional>
#include <map>
#include <thread>

#include "cuda/runtime/block_cache.hpp"
#include "cuda/runtime/devices.hpp"
#include "support/files.hpp"
#include "support/pair_jobs.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

class GpuContexts : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  }

  // One of each way to allocate, copy, wait and free.
  void for_each_call(const std::function<void(const std::function<void()>&)>& try_out) {
    const OwnStream stream;
    const DeviceArray points(x);
    const DeviceArray labels(vector<int>(x.size(), 1));
    const auto matrix = view(points, {-1, 3});
    const auto from_host = pairs(view(x, {-1, 3})).device(Device::cuda());
    DeviceArray<float> distances(pairs(matrix).size());
    const TempDir dir;
    const std::map<std::string, std::function<void()>> calls = {
        {"devices", [&] { gpus(); }},
        {"array", [&] { to_host(DeviceArray(x), stream); }},
        {"timer", [&] { StreamTimer(stream).seconds(); }},
        {"sum", [&] { describe(points); }},
        {"scalar", [&] { sum(on(stream), points).value(); }},
        {"summary", [&] { Summary<float>().add(on(stream), points); }},
        {"axes", [&] { mean(on(stream), matrix, axes(0)); }},
        {"groups", [&] { sum(on(stream), points, groups(labels, 2)); }},
        {"median", [&] { median(points); }},
        {"histogram", [&] { histogram(points, even_bins(50'000, 0, 1)); }},
        {"pdist", [&] { pairs(matrix).into(on(stream), distances); }},
        {"chunks", [&] { from_host.to_vector(); }},
        {"file", [&] { from_host.save(dir.path("out"), {.force = true}); }},
        {"nearest", [&] { pairs(matrix).nearest(2); }},
        {"pairs on the CPU", [&] { pairs(matrix).device(Device::cpu()).sum(); }},
    };
    for (const auto& [name, call] : calls) {
      SCOPED_TRACE(name);
      try_out(call);
    }
    check(cudaStreamSynchronize(stream));
  }

  static void attempt(const std::function<void()>& call) { EXPECT_NO_THROW(call()); }

  Random random{1};
  vector<float> x = uniform_values<float>(3 * 2000, random);
};

TEST_F(GpuContexts, AnotherThreadsGraphSurvivesEveryCall) {
  for_each_call([](const std::function<void()>& call) {
    const OwnStream captured;
    check(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    std::jthread(attempt, call).join();
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(captured, &graph), cudaSuccess);
    cudaGraphDestroy(graph);
    cudaGetLastError();
  });
}

// A CUDA call outside a DeviceScope gives the thread GPU 0's context, whichever GPU the work is for.
TEST_F(GpuContexts, AThreadWithoutAContextGetsNone) {
  const auto get_context = reinterpret_cast<decltype(&cuCtxGetCurrent)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxGetCurrent"));
  for_each_call([&](const std::function<void()>& call) {
    CUcontext left = nullptr;
    std::jthread([&] {
      attempt(call);
      EXPECT_EQ(get_context(&left), CUDA_SUCCESS);
    }).join();
    EXPECT_EQ(left, nullptr);
  });
}

__global__ void touch_late(int* memory) {
  for (int k = 0; k < 100; ++k) __nanosleep(500'000);
  *memory = 1;
}

TEST_F(GpuContexts, AnArrayWaitsForWorkOnAnyStreamBeforeItGoes) {
  const OwnStream stream;
  touch_late<<<1, 1, 0, stream>>>(DeviceArray<int>(1).data());
  EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
}

TEST_F(GpuContexts, WithoutPoolsABusyBlockServesOnlyItsOwnStream) {
  const cuda::DeviceScope scope;
  const OwnStream stream;
  const OwnStream other;
  constexpr std::size_t kBytes = 3'456'789;
  cuda::allocate_from_cache(kBytes, other);
  check(cudaStreamSynchronize(other));
  const void* busy = nullptr;
  {
    const auto memory = cuda::allocate_from_cache(kBytes, stream);
    touch_late<<<1, 1, 0, stream>>>(static_cast<int*>(memory.get()));
    busy = memory.get();
  }
  const auto elsewhere = cuda::allocate_from_cache(kBytes, other);
  EXPECT_TRUE(elsewhere.get() != busy || cudaStreamQuery(stream) == cudaSuccess);
  EXPECT_EQ(cuda::allocate_from_cache(kBytes, stream).get(), busy);
  check(cudaStreamSynchronize(stream));
}

}  // namespace
}  // namespace onefold::testing
