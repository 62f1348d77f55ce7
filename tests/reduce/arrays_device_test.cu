// Callers' functors on a GPU, and reductions of arrays in streams and graphs.
#include <cuda/std/type_traits>
#include <numeric>

#include "support/backends.hpp"
#include "support/streams.cuh"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

struct Series {
  __host__ __device__ int64_t operator()(int64_t i) const { return (2 * i) + (i * i); }
};

struct Alternating {
  __host__ __device__ double operator()(int64_t i) const {
    return (i % 2 == 0 ? 1.0 : -1.0) * static_cast<double>(i * 7919 % 10007) / 7;
  }
};

// Terms that two doubles cannot hold together, up to the largest, and a NaN.
struct Spread {
  __host__ __device__ double operator()(int value) const {
    return value == 5 ? NAN : ldexp(value % 2 == 0 ? 1.25 : -1.5, (value * 37 % 2080) - 1074);
  }
};

struct Tiny {
  __host__ __device__ float operator()(int /*value*/) const { return 0x1p-149F; }
};

// Two large sizes fill each thread's registers, so that all the 2^32 terms between them and their negatives
// spill, to the same few digits.
struct Crowded {
  static constexpr int64_t kEach = 1 << 22;
  static constexpr int64_t kCount = (int64_t{1} << 32) + (4 * kEach);

  __host__ __device__ double operator()(int64_t i) const {
    const int64_t from_end = i < kCount / 2 ? i : kCount - 1 - i;
    if (from_end >= 2 * kEach) return 0x1.fffffffffffffp0;
    return (i == from_end ? 1 : -1) * (from_end < kEach ? 0x1p200 : 0x1p100);
  }
};

struct Span {
  int low;
  int high;
  int64_t count;
};

struct SpanOf {
  __host__ __device__ Span operator()(int value) const { return {value, value, 1}; }
};

struct Join {
  __host__ __device__ Span operator()(Span a, Span b) const {
    return {a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high, a.count + b.count};
  }
};

struct Xor {
  __host__ __device__ int operator()(int a, int b) const { return a ^ b; }
};

class GpuArrays : public BackendTest {};
INSTANTIATE_TEST_SUITE_P(, GpuArrays, ::testing::Values("cuda"),
                         [](const auto& backend) { return std::string(backend.param); });

TEST_P(GpuArrays, BillionsOfSpilledTerms) {
  EXPECT_EQ(index_sum(on(nullptr), Crowded::kCount, Crowded{}).value(), 0x1.fffffffffffffp32);
}

TEST_P(GpuArrays, FunctorsOneOfEach) {
  const OwnStream stream;
  EXPECT_EQ(index_sum(on(stream), 5'000'000, Series{}).value().to_string(), "41666679166662500000");
  EXPECT_EQ(index_sum(on(stream), 100'000, Alternating{}).value(), 996.571428571429);
  for (const int size : {0, 1, 255, 257, 70'001}) {
    vector<int> values(size);
    std::iota(values.begin(), values.end(), 0);
    const DeviceArray x(values);
    EXPECT_EQ(transform_sum(x, Spread{}, {.skip_nan = true}),
              transform_sum(values, Spread{}, {.skip_nan = true}));
    EXPECT_EQ(std::isnan(transform_sum(x, Spread{})), size > 5);
    EXPECT_EQ(transform_sum<double>(on(stream), x, Tiny{}).value(), size * 0x1p-149);
    EXPECT_EQ(fold(on(stream), x, 1 << 20, Xor{}).value(),
              std::accumulate(values.begin(), values.end(), 1 << 20, Xor{}));
    const Span span = transform_fold(x, Span{9, 9, 100}, Join{}, SpanOf{});
    EXPECT_EQ(span.low, size > 0 ? 0 : 9);
    EXPECT_EQ(span.high, std::max(size - 1, 9));
    EXPECT_EQ(span.count, size + 100);
  }
}

struct Work {
  static constexpr int kRows = 50'000;

  DeviceArray<float> input{vector<float>(4 * kRows, 1)};
  DeviceArray<float> reals{9};
  DeviceArray<int64_t> counts{2};

  void queue(cudaStream_t stream) {
    const auto matrix = view(input, {kRows, 4});
    sum(on(stream), matrix, axes(0), into(reals.data()));
    median(on(stream), matrix, axes(0), into(reals.data() + 4));
    dot(on(stream), input, input, into(reals.data() + 8));
    histogram(on(stream), input, even_bins(2, 0, 4), into(counts.data()));
  }

  void expect(float value, cudaStream_t stream) const {
    vector<float> expected(4, kRows * value);
    expected.insert(expected.end(), 4, value);
    expected.push_back(4 * kRows * value * value);
    EXPECT_EQ(to_host(reals, stream), expected);
    EXPECT_EQ(to_host(counts, stream)[value < 2 ? 0 : 1], 4 * kRows);
  }
};

TEST_P(GpuArrays, AGraphReplays) {
  const OwnStream stream;
  Work work;
  const DeviceArray offsets(vector<int64_t>{0, 2});
  cudaGraph_t graph = capture(stream, [&] {
    work.queue(stream);
    const auto refusal = [&](auto call) { return message_of<ArgumentError>(call); };
    EXPECT_TRUE(
        contains(refusal([&] { sum(on(stream), work.input, axes(0)); }), "give your own memory with into()"));
    EXPECT_TRUE(
        contains(refusal([&] { sum(on(stream), offsets, groups(offsets), into(work.counts.data())); }),
                 "cannot capture"));
    EXPECT_TRUE(contains(refusal([&] { histogram(on(stream), work.input, 2, into(work.counts.data())); }),
                         "cannot capture"));
  });
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, graph));
  for (const float value : {1.0F, 3.0F, 0.5F}) {
    const vector<float> values(4 * Work::kRows, value);
    check(cudaMemcpyAsync(work.input.data(), values.data(), 4 * values.size(), cudaMemcpyDefault, stream));
    check(cudaGraphLaunch(replay, stream));
    work.expect(value, stream);
  }
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}

TEST_P(GpuArrays, ACapturedCallLeavesItsFaultsForLater) {
  const OwnStream stream;
  const DeviceArray x(vector<double>{1, 2, 4, 1e300});
  DeviceArray labels(vector<int>{0, 1, 1, 0});
  DeviceArray weights(vector<int64_t>{1, 1, 0, 0});
  DeviceArray<double> reals(3);
  DeviceArray<int64_t> total(1);
  cudaGraph_t graph = capture(stream, [&] {
    sum(on(stream), x, groups(labels, 2), into(reals.data()));
    var(on(stream), weighted(x, weights), into(reals.data() + 2));
    sum(on(stream), weights, all_axes(), into(total.data()));
  });
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, graph));
  const auto replay_with = [&](auto& array, auto values) {
    check(cudaMemcpyAsync(array.data(), values.data(), values.size() * sizeof values[0], cudaMemcpyDefault,
                          stream));
    check(cudaGraphLaunch(replay, stream));
    return message_of<Error>(check_faults);
  };
  EXPECT_TRUE(contains(replay_with(labels, vector<int>{0, 1, 7, 0}), "label at index 2"));
  EXPECT_TRUE(std::isnan(to_host(reals)[0]));
  EXPECT_TRUE(contains(replay_with(labels, vector<int>{0, 1, 1, 0}), "nothing was thrown"));
  EXPECT_EQ(to_host(reals), (vector<double>{1e300, 6, 0.25}));
  EXPECT_TRUE(contains(replay_with(weights, vector<int64_t>{1, -1, 0, 0}), "is negative"));
  EXPECT_TRUE(std::isnan(to_host(reals)[2]));
  EXPECT_TRUE(contains(replay_with(weights, vector<int64_t>{INT64_MAX, 1, 0, 0}), "does not fit"));
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}

TEST_P(GpuArrays, ScratchMemoryComesFromTheContext) {
  const DeviceArray x(vector<float>(1 << 20, 1));
  int given = 0;
  const detail::ScratchAllocator own = [&](std::size_t bytes, Stream /*stream*/) {
    ++given;
    return std::shared_ptr<void>(detail::allocate_on_device(bytes, 1), detail::FreeOnDevice{});
  };
  std::int64_t count = 0;
  detail::ReducePlan("f", {detail::untyped(x)}, all_axes(),
                     detail::query_for("f", "count_nonzero", DType::float32), {})
      .run(detail::Targets::only(&count), {.to_host = true, .scratch = &own});
  EXPECT_EQ(count, 1 << 20);
  EXPECT_GT(given, 0);
}

TEST_P(GpuArrays, QueuedCallsDoNotWait) {
  const OwnStream stream;
  Work work;
  check(cudaDeviceSynchronize());
  work.queue(stream);  // loading a kernel may wait
  int* released = nullptr;
  check(cudaMallocHost(&released, sizeof *released));
  *released = 0;
  hold<<<1, 1, 0, stream>>>(released);
  work.queue(stream);
  const Array<float> sums = sum(on(stream), view(work.input, {-1, 4}), axes(0));
  EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
  *released = 1;
  work.expect(1, stream);
  EXPECT_EQ(to_host(sums), vector<float>(4, Work::kRows));
  check(cudaFreeHost(released));
}

}  // namespace
}  // namespace onefold::testing

// This compiles only while our headers leave the name `cuda` to CUB, Thrust and libcu++.
using namespace onefold;
static_assert(cuda::std::is_void_v<void>);
