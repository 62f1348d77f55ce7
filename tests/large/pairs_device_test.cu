// Results in GPU memory on both sides of each size where a 32-bit count fails. A kernel checks every value.
#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

struct Sums {
  const int* a;
  const int* b;

  __device__ int operator()(int64_t i, int64_t j) const { return a[i] + b[j]; }
};

template <class R>
struct Euclid {
  const R* x;

  __device__ R operator()(int64_t i, int64_t j) const {
    R sum = 0;
    for (int k = 0; k < 3; ++k)
      sum = fma(x[(3 * i) + k] - x[(3 * j) + k], x[(3 * i) + k] - x[(3 * j) + k], sum);
    return sqrt(sum);
  }
};

// A block takes a row, whose place was found by adding up the rows before it.
template <class R, class Right>
__global__ void count_right(const R* out, const int64_t* ends, int64_t n, Right right,
                            unsigned long long* total) {
  const int64_t i = blockIdx.x;
  const R* row = out + (ends[i + 1] - n);
  unsigned long long count = 0;
  for (int64_t j = n - (ends[i + 1] - ends[i]) + threadIdx.x; j < n; j += blockDim.x)
    count += row[j] == right(i, j);
  atomicAdd(total, count);
}

template <class R, class Right>
void expect_every_value(const Pairs<R>& job, int64_t n, Right right) {
  vector<int64_t> ends = {0};
  for (int64_t i = 0; i < n; ++i) ends.push_back(ends.back() + (job.shape().size() == 1 ? n - 1 - i : n));
  ASSERT_EQ(job.size(), ends.back());
  if ((job.size() * sizeof(R)) + (2LL << 30) > gpus().at(0).memory_bytes)
    GTEST_SKIP() << "this GPU is too small";
  DeviceArray<R> out(job.size());
  check(cudaMemset(out.data(), 0xff, out.size() * sizeof(R)));
  job.into(out);
  const DeviceArray ends_on_device(ends);
  DeviceArray total(vector<unsigned long long>{0});
  count_right<<<n, 128>>>(out.data(), ends_on_device.data(), n, right, total.data());
  check_launch();
  EXPECT_EQ(to_host(total)[0], ends.back()) << n;
}

TEST(LargePairsOnGpu, EveryValueIsRight) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  Random random(1);
  for (const int64_t n : {46'341, 46'342, 65'536, 65'537, 92'682, 92'683}) {
    const DeviceArray a(uniform_values<int>(n, random, 1e9));
    const DeviceArray b(uniform_values<int>(n, random, 1e9));
    const DeviceArray floats(uniform_values<float>(3 * n, random));
    const DeviceArray doubles(uniform_values<double>(3 * n, random));
    const auto points = view(floats, {n, 3});
    expect_every_value(pairs(a, b, op::add).upper(), n, Sums{a.data(), b.data()});
    expect_every_value(pairs(points), n, Euclid<float>{floats.data()});
    if (n != 65'537) continue;
    expect_every_value(pairs(view(doubles, {n, 3})), n, Euclid<double>{doubles.data()});
    expect_every_value(pairs(a, b, op::add), n, Sums{a.data(), b.data()});
    expect_every_value(pairs(points, points), n, Euclid<float>{floats.data()});
  }
}

}  // namespace
}  // namespace onefold::testing
