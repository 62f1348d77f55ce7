// Reductions of arrays past 2^32 elements. Broadcasting gives the size without the memory.
#include <algorithm>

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
