// Scans of more than 2^32 elements, and at sizes that fill a GPU.
#include <algorithm>

#include "support/scan_oracle.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(LargeScans);

TEST_P(LargeScans, Past32Bits) {
  if (!on_gpu()) GTEST_SKIP() << "it needs 35 GB";
  constexpr int64_t kCount = (int64_t{1} << 32) + 100'003;
  constexpr int64_t kWindow = kCount - 1000;
  const Located seed(Sample::of(vector<float>{0.1F}), true);
  const Array<float> x = cumsum(View<float>(seed.strided({kCount}, {0}, 0)));
  const Array<float> deviations = rolling_std(x, {kWindow});
  const auto at = [](const Array<float>& array, int64_t k) { return max(slice(array, 0, k, k + 1)); };
  for (const int64_t k : {kWindow - 1, kCount - 1}) {
    EXPECT_EQ(at(x, k), sum(View<float>(seed.strided({k + 1}, {0}, 0))));
    EXPECT_EQ(at(deviations, k), onefold::std(slice(x, 0, k + 1 - kWindow, k + 1)));
  }
  const float total = sum(x);
  cumsum(x, all_axes(), into(x.data()));
  EXPECT_EQ(at(x, kCount - 1), total);
}

// The oracle would take minutes, so the CPU, which it checks at smaller sizes, stands in.
TEST_P(LargeScans, TheGpuAgreesWithTheCpu) {
  if (!on_gpu()) GTEST_SKIP() << "it is a test of the GPU";
  Random random(1);
  for (const DType type : {DType::float32, DType::float64, DType::int16}) {
    const Sample sample = make_sample(type, Kind::band, 3 << 22, random);
    const Located device(sample, true);
    const Located host(sample, false);
    for (const Shape& shape : {Shape{-1, 1}, Shape{-1, 48}, Shape{6, -1}}) {
      for (const ScanAsk& ask : {ScanAsk{.over = axes(0)}, ScanAsk{"mean", {}, {}, {100'000, 0, 1, true}},
                                 ScanAsk{"var", {}, {}, {50, 0, 1}}, ScanAsk{"min", {}, {}, {7000, 0, 1}}}) {
        ASSERT_TRUE(scanned(device.shaped(shape), ask) == scanned(host.shaped(shape), ask))
            << ask.statistic << " of " << name_of(type) << ", " << shape[1];
      }
    }
  }
}

// With this many, a GPU gives each line one thread.
TEST_P(LargeScans, ManyLines) {
  if (!on_gpu()) GTEST_SKIP() << "it is a test of the GPU";
  constexpr int64_t kLines = 16'500;
  constexpr int64_t kLength = 301;
  Random random(2);
  vector<int64_t> integers(kLines * kLength);
  std::ranges::generate(integers, [&] { return static_cast<int64_t>(random()) >> 12; });
  const vector<int64_t> offsets{0, 70, 70, 200, kLength};
  const Data<int64_t> device_offsets(true, offsets);
  for (const Sample& sample :
       {make_sample(DType::float32, Kind::band, integers.size(), random),
        make_sample(DType::float64, Kind::band, integers.size(), random), Sample::of(integers)}) {
    const Located host(sample, false);
    for (const int axis : {0, 1}) {
      const Located device(sample, true);
      const Shape shape = axis == 0 ? Shape{kLength, kLines} : Shape{kLines, kLength};
      ASSERT_TRUE(scanned(device.shaped(shape),
                          {.over = segments(device_offsets()).along(axis), .exclusive = true}) ==
                  scanned(host.shaped(shape), {.over = segments(offsets).along(axis), .exclusive = true}));
      const ScanAsk ask{.over = axes(axis)};
      plan_of(device.shaped(shape), ask).run(const_cast<void*>(device.all().data), {});
      const vector<std::uint64_t> written = scanned(device.shaped({-1, 1}), {.over = axes(1)});
      ASSERT_TRUE(written == scanned(host.shaped(shape), ask)) << "in place, axis " << axis;
    }
  }
}

}  // namespace
}  // namespace onefold::testing
