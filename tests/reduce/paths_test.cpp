// Ordinary data takes the fast ways and stays on them; data that cancels leaves them.
#include "support/paths.hpp"

#include "cuda/reduce/doubles.hpp"
#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

using std::vector;

ON_EVERY_BACKEND(FastPaths);

template <class T>
vector<T> between_one_and_two(int count) {
  Random random(3);
  vector<T> values(count);
  for (T& value : values) value = std::uniform_real_distribution<T>(1, 2)(random);
  return values;
}

TEST_P(FastPaths, OrdinaryDataIsNeverRedone) {
  if (on_gpu() && !cuda::has_fast_doubles()) GTEST_SKIP() << "slow doubles have ways of their own";
  const Data<float> singles(on_gpu(), between_one_and_two<float>(64 * 512));
  const Data<double> doubles(on_gpu(), between_one_and_two<double>(64 * 512));
  const Data<int> offsets(on_gpu(), {0, 10, 5000, 64 * 512});
  const Data<int> labels(on_gpu(), vector<int>(64 * 512, 1));
  const auto expect = [&](Path on_cpu, Path on_device, const std::function<void()>& call) {
    EXPECT_EQ(paths_of(on_gpu(), call), Paths{on_gpu() ? on_device : on_cpu});
  };
  expect(Path::whole, Path::small_sum, [&] { sum(singles()); });
  expect(Path::whole, Path::whole, [&] { describe(doubles()); });
  expect(Path::dot, Path::dot, [&] { sum(weighted(doubles(), doubles())); });
  expect(Path::rows, Path::fast_axes, [&] { mean(singles({64, 512}), axes(1)); });
  expect(Path::rows, Path::fast_axes, [&] { argmax(doubles({64, 512}), axes(1)); });
  expect(Path::columns, Path::fast_axes, [&] { sum(doubles({64, 512}), axes(0)); });
  expect(Path::rows, Path::fast_axes, [&] { var(singles({-1, 32}), axes(1)); });
  expect(Path::rows, Path::fast_axes, [&] { onefold::std(doubles({-1, 32}), axes(1)); });
  expect(Path::rows, Path::prefix_sums, [&] { sum(singles(), segments(offsets())); });
  for (const int axis : {0, 1}) {
    expect(Path::terms, Path::fast_axes,
           [&] { var(weighted(doubles({64, 512}), singles({64, 512})), axes(axis)); });
    const Path tiles = axis == 0 ? Path::columns : Path::rows;
    expect(tiles, Path::fast_axes, [&] { skew(doubles({64, 512}), axes(axis)); });
    expect(tiles, Path::fast_axes,
           [&] { mean(weighted(singles({64, 512}), singles({64, 512})), axes(axis)); });
    // So small a skewness cancels more than the CPU's first, plain sums of float32 allow.
    EXPECT_EQ(paths_of(on_gpu(), [&] { skew(singles({64, 512}), axes(axis)); }).count(Path::exact), 0);
    expect(tiles, Path::fast_axes, [&] { kurtosis(doubles({64, 512}), axes(axis)); });
    expect(tiles, Path::fast_axes, [&] { count_nonzero(doubles({64, 512}), axes(axis)); });
  }
  EXPECT_EQ(
      paths_of(on_gpu(), [&] { mean(weighted(singles(), doubles()), groups(labels())); }).count(Path::exact),
      0);
}

TEST_P(FastPaths, TheCpuReadsFloatsInPlace) {
  if (on_gpu()) GTEST_SKIP() << "these are the CPU's ways";
  const Data<float> x(false, between_one_and_two<float>(64 * 512));
  const Data<std::uint8_t> mask(false, vector<std::uint8_t>(64 * 512, 1));
  const Shape images = {4, 8, 32, 32};
  const auto expect = [](Path path, const std::function<void()>& call) {
    EXPECT_EQ(paths_of(false, call), Paths{path});
  };
  expect(Path::rows, [&] { mean(x(images), axes(Shape{0, 2, 3})); });
  expect(Path::columns, [&] { norm(x(images), axes(Shape{0, 2})); });
  expect(Path::rows, [&] { mean(x(), all_axes().where(mask())); });
  expect(Path::columns, [&] { mean(x(images), axes(0), {.skip_nan = true}); });
  expect(Path::columns, [&] { argmax(x(images), axes(0)); });
  expect(Path::columns, [&] { sum(mask(images), axes(0)); });
  expect(Path::rows, [&] { vecdot(x(images), x(images)); });
  expect(Path::side_by_side, [&] { describe(x(images), axes(3)); });
}

TEST_P(FastPaths, SlowDoublesAreAvoided) {
  if (!on_gpu() || cuda::has_fast_doubles())
    GTEST_SKIP() << "needs a GPU with slow doubles, or ONEFOLD_SLOW_DOUBLES=1";
  const Data<float> x(true, between_one_and_two<float>(128 * 512));
  const auto expect = [](Path path, const std::function<void()>& call) {
    EXPECT_EQ(paths_of(true, call), (Paths{path, Path::no_doubles}));
  };
  expect(Path::whole, [&] { sum(x()); });
  expect(Path::whole, [&] { var(x()); });
  expect(Path::whole, [&] { describe(x()); });
  for (const int axis : {0, 1}) {
    expect(Path::fast_axes, [&] { mean(x({128, 512}), axes(axis)); });
    expect(Path::fast_axes, [&] { var(x({128, 512}), axes(axis)); });
    expect(Path::fast_axes, [&] { describe(x({128, 512}), axes(axis)); });
  }
}

TEST_P(FastPaths, WhatCancelsIsRedone) {
  const Data<double> x(on_gpu(), {1e300, 1e150, 1, -1e300, -1e150, 0});
  const Data<double> ones(on_gpu(), {1});
  EXPECT_EQ(paths_of(on_gpu(), [&] { EXPECT_EQ(to_host(sum(x(), axes(0)))[0], 1); }).count(Path::exact), 1);
  EXPECT_EQ(paths_of(on_gpu(), [&] { EXPECT_EQ(mean(weighted(x(), ones())), 1.0 / 6); }).count(Path::exact),
            1);
}

}  // namespace
}  // namespace onefold::testing
