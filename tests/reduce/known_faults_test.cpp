// Inputs on which other libraries have gone wrong.
#include <cmath>

#include "support/backends.hpp"
#include "support/reductions.hpp"

namespace onefold::testing {
namespace {

ON_EVERY_BACKEND(KnownFaults);

template <class T, class Function>
std::vector<T> tabulate(int count, Function function) {
  std::vector<T> values(count);
  for (int k = 0; k < count; ++k) values[k] = function(k);
  return values;
}

template <class T>
Description<T> describe_on(bool gpu, const std::vector<T>& values, const Options& options = {}) {
  return gpu ? describe(DeviceArray(values), options) : describe(values, options);
}

TEST_P(KnownFaults, Float32OnesDoNotStall) {
  const auto found = describe_on(on_gpu(), std::vector<float>((1 << 24) + (1 << 22), 1));
  EXPECT_EQ(found.sum, 20971520.0F);
  EXPECT_EQ(found.mean, 1.0F);
}

TEST_P(KnownFaults, AConstantHasNoSpread) {
  for (const float value : {273.15F, -40.7F}) {
    const auto found = describe_on(on_gpu(), std::vector<float>(300'000, value));
    EXPECT_EQ(found.mean, value);
    EXPECT_EQ(found.std, 0.0F);
  }
}

TEST_P(KnownFaults, TheFirstNanWinsUnlessSkipped) {
  const auto x =
      tabulate<double>(5000, [](int k) { return k == 1234 || k == 4321 ? NAN : static_cast<double>(k); });
  const auto found = describe_on(on_gpu(), x);
  EXPECT_TRUE(std::isnan(found.min) && std::isnan(found.max));
  EXPECT_EQ(found.argmin, 1234);
  EXPECT_EQ(found.argmax, 1234);
  const auto skipped = describe_on(on_gpu(), x, {.skip_nan = true});
  EXPECT_EQ(skipped.max, 4999.0);
  EXPECT_EQ(skipped.argmax, 4999);
}

TEST_P(KnownFaults, TheSignOfAZeroExtremeIgnoresOrder) {
  for (const std::vector<double>& x : {std::vector{0.0, -0.0}, std::vector{-0.0, 0.0}}) {
    const auto found = describe_on(on_gpu(), x);
    EXPECT_TRUE(std::signbit(found.min));
    EXPECT_FALSE(std::signbit(found.max));
  }
}

TEST_P(KnownFaults, TimestampsDoNotWrap) {
  const auto found =
      describe_on(on_gpu(), tabulate<std::int64_t>(12, [](int k) { return 1'700'000'000'000'000'000 + k; }));
  EXPECT_EQ(found.sum.to_string(), "20400000000000000066");
  EXPECT_EQ(found.mean, 1.7e18);
}

TEST_P(KnownFaults, VarianceSurvivesAnOffset) {
  const auto x = tabulate<double>(1000, [](int k) { return 1e9 + ((k % 10) / 10.0); });
  EXPECT_EQ(describe_on(on_gpu(), x).var, 0.08249999523162956);
  EXPECT_EQ(describe_on(on_gpu(), x, {.ddof = 1}).var, 0.08258257780943899);
}

TEST_P(KnownFaults, InfinityStaysInfinity) {
  const auto found = describe_on<double>(on_gpu(), {2.5, INFINITY, 1, 4});
  EXPECT_EQ(found.sum, INFINITY);
  EXPECT_EQ(found.mean, INFINITY);
}

TEST_P(KnownFaults, ASumIgnoresOrder) {
  auto x =
      tabulate<double>(100'000, [](int k) { return (k % 2 == 0 ? 1.0 : -1.0) * (k * 7919 % 10007) / 7; });
  EXPECT_EQ(describe_on(on_gpu(), x).sum, 996.571428571429);
  std::ranges::reverse(x);
  EXPECT_EQ(describe_on(on_gpu(), x).sum, 996.571428571429);
  std::ranges::sort(x);
  EXPECT_EQ(describe_on(on_gpu(), x).sum, 996.571428571429);
}

}  // namespace
}  // namespace onefold::testing
