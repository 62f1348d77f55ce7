// All pairs from a file that nvcc compiles: functors, kernels of the caller's, streams and graphs.
#include <thrust/device_vector.h>

#include "pairs/metrics/metrics.hpp"
#include "support/files.hpp"
#include "support/pair_jobs.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

class PairsOnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  }

  Random random{1};
  vector<float> x = uniform_values<float>(3 * 700, random);
};

// First in this file, so that the capture is the process's first call.
TEST_F(PairsOnGpu, ACapturedFirstCallReplays) {
  const OwnStream stream;
  DeviceArray<float> points(x.size());
  DeviceArray<float> out(pair_count(700));
  cudaGraph_t graph = capture(stream, [&] { pairs(view(points, {-1, 3})).into(on(stream), out); });
  cudaGraphExec_t runnable = nullptr;
  check(cudaGraphInstantiate(&runnable, graph, 0));
  for (int replay = 0; replay < 3; ++replay) {
    x = uniform_values<float>(x.size(), random);
    check(cudaMemcpyAsync(points.data(), x.data(), x.size() * sizeof(float), cudaMemcpyDefault, stream));
    check(cudaGraphLaunch(runnable, stream));
    EXPECT_TRUE(to_host(out, stream) == pairs(view(x, {-1, 3})).to_vector());
  }
  check(cudaGraphExecDestroy(runnable));
  check(cudaGraphDestroy(graph));
}

TEST_F(PairsOnGpu, ACaptureRefusesOnlyWhatMustWait) {
  const OwnStream stream;
  const DeviceArray values(vector<int>{1, 2, 3});
  DeviceArray<int> narrow(3);
  DeviceArray<int64_t> wide(3);
  check(cudaGraphDestroy(capture(stream, [&] {
    pairs(values, op::add).as<int64_t>().into(on(stream), wide);
    EXPECT_TRUE(contains(message_of<ArgumentError>([&] { pairs(values, op::add).into(on(stream), narrow); }),
                         "a graph cannot capture it"));
  })));
}

TEST_F(PairsOnGpu, AStreamDoesNotWait) {
  const OwnStream stream;
  const DeviceArray values(x);
  DeviceArray<float> out(pair_count(std::ssize(x)));
  pairs(values, op::add).into(on(stream), out);  // loading a kernel may wait
  int* released = nullptr;
  check(cudaMallocHost(&released, sizeof(int)));
  *released = 0;
  hold<<<1, 1, 0, stream>>>(released);
  pairs(values, op::absdiff).into(on(stream), out);
  EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
  *released = 1;
  EXPECT_TRUE(to_host(out, stream) == pairs(x, op::absdiff).to_vector());
  check(cudaFreeHost(released));
}

TEST_F(PairsOnGpu, InputOutputAndWorkMayEachBeOnEitherSide) {
  const thrust::device_vector<float> on_device(x);
  const vector<float> expected = pairs(view(x, {-1, 3})).to_vector();
  const TempDir dir;
  for (const auto& anywhere : {pairs(view(x, {-1, 3})), pairs(view(on_device, {-1, 3}))}) {
    for (const auto& job : {anywhere, anywhere.device(Device::cpu()), anywhere.device(Device::cuda())}) {
      EXPECT_TRUE(job.memory(1 << 18).to_vector() == expected);
      EXPECT_TRUE(to_host(job.memory(1 << 18).to_device()) == expected);
      job.save(dir.path("c.npy"), {.force = true});
      EXPECT_TRUE(read_file(dir.path("c.npy")).ends_with(bytes_of(expected)));
    }
  }
}

TEST_F(PairsOnGpu, IntegersOnTheDeviceAreCheckedToo) {
  const DeviceArray a(vector<int>{1, INT32_MAX, -5});
  const DeviceArray b(vector<int>{1, 0, -1});
  const DeviceArray huge(vector<std::uint64_t>{1, UINT64_MAX});
  EXPECT_EQ(pairs(a, b, op::add).upper().to_vector(), (vector<int>{1, 0, INT32_MAX - 1}));
  EXPECT_EQ(pairs(b, op::subtract).to_vector(), (vector<int>{1, 2, 1}));
  EXPECT_TRUE(contains(message_of<OverflowError>([&] { pairs(a, b, op::add).to_device(); }), "(1, 0)"));
  EXPECT_TRUE(contains(message_of<OverflowError>([&] { pairs(b, a, op::absdiff).to_device(); }), "(2, 1)"));
  EXPECT_TRUE(contains(message_of<OverflowError>([&] { pairs(huge, op::add).to_device(); }), "(0, 1)"));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { pairs(huge).to_device(); }), "float64 cannot hold"));
}

TEST_F(PairsOnGpu, WrongMemoryIsRefused) {
  const DeviceArray values(x);
  const DeviceArray many(vector<float>(1'000'000));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { pairs(device_view(x.data(), 9)).to_vector(); }),
                       "not GPU memory"));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { pairs(x, values).to_vector(); }), "on the host"));
  EXPECT_TRUE(contains(message_of<OutOfMemory>([&] { pairs(many).to_device(); }), "1.82 TiB"));
}

__global__ void round_trip(const int64_t* indices, int64_t n, Pair* found, int64_t* back) {
  const Pair pair = found[threadIdx.x] = condensed_pair(indices[threadIdx.x], n);
  back[threadIdx.x] = condensed_index(pair.i, pair.j, n);
}

TEST_F(PairsOnGpu, AKernelConvertsIndices) {
  for (const int64_t n : {50'000L, 92'683L, 1L << 32}) {
    vector<int64_t> indices = {0, pair_count(n) - 1};
    while (indices.size() < 1000) {
      const int64_t row = 1 + static_cast<int64_t>(random() % (n - 2));
      for (const int before : {0, 1}) indices.push_back(condensed_index(row, row + 1, n) - before);
    }
    const DeviceArray on_device(indices);
    DeviceArray<Pair> found(1000);
    DeviceArray<int64_t> back(1000);
    round_trip<<<1, 1000>>>(on_device.data(), n, found.data(), back.data());
    check_launch();
    EXPECT_EQ(to_host(back), indices);
    const vector<Pair> on_host = to_host(found);
    for (int k = 0; k < 1000; ++k) ASSERT_EQ(on_host[k], condensed_pair(indices[k], n));
  }
}

__global__ void count_right_roots(unsigned long long* total) {
  unsigned long long right = 0;
  for (unsigned fraction = threadIdx.x; fraction < 1 << 23; fraction += blockDim.x) {
    const float x = __uint_as_float((blockIdx.x << 23) + fraction);
    const float root = detail::SquaresBase<detail::ScalarLanes<float>>::root_if_in_range(x);
    right += x >= 0x1p-100F && isfinite(x) ? root == __fsqrt_rn(x) : isnan(root);
  }
  atomicAdd(total, right);
}

TEST_F(PairsOnGpu, TheRootOfEveryFloatIsIeees) {
  DeviceArray total(vector<unsigned long long>{0});
  count_right_roots<<<256, 1024>>>(total.data());
  check_launch();
  EXPECT_EQ(to_host(total)[0], 1ULL << 31);
}

// Products of neighbouring doubles, whose roots are nearest to a tie; squares; and the doubles around both.
__global__ void count_wrong_double_roots(unsigned long long* total) {
  std::uint64_t state = (blockIdx.x * blockDim.x) + threadIdx.x;
  for (int turn = 0; turn < 4096; ++turn) {
    state = (state * 6364136223846793005) + 1442695040888963407;
    const std::uint64_t fraction = turn % 4 == 0 ? (state >> 50) - 8192 : state >> 12;
    const auto bits = detail::bit_cast<long long>(((545 + ((state >> 20) % 988)) << 52) + fraction);
    const double product = __longlong_as_double(bits) * __longlong_as_double(bits + (turn / 4 % 2));
    for (int step = -2; step <= 2; ++step) {
      const double x = __longlong_as_double(__double_as_longlong(product) + step);
      if (detail::SquaresBase<detail::ScalarLanes<double>>::root_if_in_range(x) != __dsqrt_rn(x))
        atomicAdd(total, 1);
    }
  }
}

TEST_F(PairsOnGpu, TheRootsOfHardDoublesAreIeees) {
  DeviceArray total(vector<unsigned long long>{0});
  count_wrong_double_roots<<<1024, 256>>>(total.data());
  check_launch();
  EXPECT_EQ(to_host(total)[0], 0);
}

template <class R>
struct Kernel {
  R width;

  __host__ __device__ R operator()(Point<R> a, Point<R> b) const {
    R squares = 0;
    for (int k = 0; k < a.size(); ++k) squares += (a[k] - b[k]) * (a[k] - b[k]);
    return math::exp(-squares / width) + math::pow(squares, R{0.3}) + math::log(squares);
  }
};

struct Precedes {
  __host__ __device__ bool operator()(int a, int b) const { return a < b; }
};

ON_EVERY_BACKEND(Functors);

template <class R>
void expect_plain_loops_results(Device device) {
  Random random(2);
  const vector<R> x = uniform_values<R>(2 * 1100, random);
  const Kernel<R> kernel{0.1};
  vector<R> expected;
  for (int i = 5; i < 45; ++i) {
    for (int j = i + 1; j < 1100; ++j) expected.push_back(kernel({&x[2 * i], 1, 2}, {&x[2 * j], 1, 2}));
  }
  EXPECT_TRUE(pairs(view(x, {-1, 2}), kernel).rows(5, 45).device(device).to_vector() == expected);
}

TEST_P(Functors, OneOfEach) {
  expect_plain_loops_results<float>(device_for(on_gpu()));
  expect_plain_loops_results<double>(device_for(on_gpu()));
  const vector<int> a = {3, 1, 2};
  EXPECT_EQ(pairs(a, a, Precedes{}).device(device_for(on_gpu())).to_vector(),
            (vector<std::uint8_t>{0, 0, 0, 1, 0, 1, 1, 0, 0}));
}

}  // namespace
}  // namespace onefold::testing
