// Reductions of arrays past 2^32 elements. Broadcasting gives the size without the memory.
#include <algorithm>
#include <cmath>

#include "support/arrays.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(LargeArrays);

constexpr int64_t kRow = 1 << 16;
constexpr int64_t kRows = (1 << 16) + 1;

TEST_P(LargeArrays, CountsPast32Bits) {
  if (!on_gpu() && std::string_view(GetParam()) != "avx2") GTEST_SKIP() << "one SIMD width is enough";
  vector<float> values(kRow, 3);
  values.back() = 1;
  const Located row(Sample::of(values), on_gpu());
  const View<float> x(row.strided({kRows, kRow}, {0, 1}, 0));
  EXPECT_EQ(sum<double>(x), static_cast<double>(kRows * ((3 * kRow) - 2)));
  EXPECT_EQ(histogram(x, even_bins(2, 0, 4)).counts, (vector<int64_t>{kRows, kRows * (kRow - 1)}));
}

TEST(LargeFiles, MemoryDoesNotGrowWithTheInput) {
  const TempDir dir;
  const std::string path =
      dir.write("tall.npy", npy_bytes("<f4", "33554432, 4", bytes_of<float>({8, 0, -2, 1})));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 16 + (512 << 20));
  const Outcome stats =
      run_cli({"stats", path, "--axis", "0", "--quantiles", "1", "--json", "--memory", "16M"});
  EXPECT_TRUE(contains(stats.out, "\"max\": 8.0, \"argmin\": 1, \"argmax\": 0, \"quantiles\": [8.0]"));
  EXPECT_LT(stats.peak_kib, 64 << 10);
  const Outcome hist = run_cli({"hist", path, "--bins", "2", "--json", "--memory", "16M"});
  EXPECT_TRUE(contains(hist.out, "[134217727, 1]"));
  EXPECT_LT(hist.peak_kib, 64 << 10);
}

// Sizes at which a GPU's warps and blocks each have many tiles, lines or rounds. The oracle would take
// minutes, so the CPU, which it checks at smaller sizes, stands in.
TEST_P(LargeArrays, TheGpuAgreesWithTheCpu) {
  if (!on_gpu()) GTEST_SKIP() << "it is a test of the GPU";
  constexpr int64_t kCount = 3 << 23;
  Random random(1);
  std::normal_distribution<float> normal;
  vector<float> values(kCount);
  vector<int> labels(kCount);
  for (int64_t k = 0; k < kCount; ++k) {
    values[k] = std::ldexp(normal(random), k % 5003 == 0 ? static_cast<int>(random() % 100) - 70 : 0);
    labels[k] = static_cast<int>(k % 3 == 0 ? k >> 20 : random() % 200'000);
  }
  const Data<float> x(true, values);
  const Data<int> keys(true, labels);
  const auto same = [](const auto& a, const auto& b) {
    return std::memcmp(to_host(a).data(), b.data(), b.size() * sizeof(b[0])) == 0;
  };
  for (const int64_t most : {3, 9, 100, 3000, 3'000'000}) {
    vector<int64_t> offsets{5};
    while (offsets.back() < kCount - most)
      offsets.push_back(offsets.back() + static_cast<int64_t>(random() % most));
    const Data<int64_t> placed(true, offsets);
    EXPECT_TRUE(same(sum(x(), segments(placed())), sum(values, segments(offsets)))) << most;
    EXPECT_TRUE(same(var(x(), segments(placed())), var(values, segments(offsets)))) << most;
  }
  for (const int64_t width : {2, 24, 64, 768, 1 << 14}) {
    for (const int axis : {0, 1}) {
      const View<float> matrix = view(values, {-1, width});
      EXPECT_TRUE(same(mean(x({-1, width}), axes(axis)), mean(matrix, axes(axis)))) << width;
      EXPECT_TRUE(same(argmax(x({-1, width}), axes(axis)), argmax(matrix, axes(axis)))) << width;
      EXPECT_TRUE(same(median(x({-1, width}), axes(axis)), median(matrix, axes(axis)))) << width;
    }
  }
  EXPECT_TRUE(same(var(x(), groups(keys())), var(values, groups(labels))));
  EXPECT_TRUE(same(argmin(x(), groups(keys())), argmin(values, groups(labels))));
  EXPECT_EQ(histogram(keys(), 200'000).counts, histogram(labels, 200'000).counts);
}

ON_EVERY_BACKEND(LargeGroups);

// Past the count at which the digits of a group must carry.
TEST_P(LargeGroups, DigitsCarry) {
  if (!on_gpu() && std::string_view(GetParam()) != "avx2") GTEST_SKIP() << "one SIMD width is enough";
  vector<float> values(kRow, 0x1.fffffep0F);
  const vector<float> cancelling{0x1p100F, 0x1p-100F, 0x1p50F, -0x1p100F, -0x1p50F, 0x1p-50F, -0x1p-50F, 0};
  std::ranges::copy(cancelling, values.begin());
  vector<std::uint8_t> labels(kRow, 1);
  std::fill_n(labels.begin(), cancelling.size(), 0);
  const Located row(Sample::of(values), on_gpu());
  const Located keys(Sample::of(labels), on_gpu());
  const Shape shape{9000, kRow};
  const View<float> x(row.strided(shape, {0, 1}, 0));
  EXPECT_EQ(to_host(sum<double>(x, groups(View<std::uint8_t>(keys.strided(shape, {0, 1}, 0)), 2))),
            (vector<double>{9000 * 0x1p-100, 9000.0 * (kRow - 8) * 0x1.fffffep0}));
}

}  // namespace
}  // namespace onefold::testing
