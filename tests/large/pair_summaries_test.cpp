// Fused outputs past 32 bits, and on more points than a brute force could check.
#include <algorithm>
#include <numeric>

#include "support/brute_force.hpp"
#include "support/oracle.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(ManyPairs);

vector<float> whole_numbers(int count) {
  vector<float> x(count);
  std::iota(x.begin(), x.end(), 0.0F);
  return x;
}

TEST_P(ManyPairs, TheNumberOfPairsPasses31Bits) {
  const vector<float> x = whole_numbers(65'537);
  const auto job = pairs(x).device(device_for(on_gpu()));
  EXPECT_EQ(job.histogram(even_edges(4, 0, 65'536)).counts,
            (vector<int64_t>{939'483'135, 671'113'216, 402'677'760, 134'242'305}));
  EXPECT_EQ(job.sum<double>(), 46'914'643'623'936);
}

TEST_P(ManyPairs, ABinPasses32Bits) {
  const int64_t count = on_gpu() ? 1'500'000 : 100'000;  // on the GPU, in each block too
  const vector<float> x = whole_numbers(static_cast<int>(count));
  const auto job = pairs(x).device(device_for(on_gpu()));
  EXPECT_EQ(job.histogram({0.5, 2e6}).counts[0], pair_count(count));
  const vector<double> weights(100'000, 3);
  const PairHistogram weighed = pairs(std::span(x).first(100'000))
                                    .device(device_for(on_gpu()))
                                    .histogram({0, 2, 1e6}, {.weights = weights});
  EXPECT_EQ(weighed.counts, (vector<int64_t>{99'999, 4'999'850'001}));
  EXPECT_EQ(weighed.sums[1], 9 * 4'999'850'001.0);
}

TEST(ManyPairsOnGpu, TheSumOfAMillionIntegersDifferencesIsWhatSortingGives) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  Random random(1);
  vector<int> x(1'000'000);
  for (int& value : x) value = static_cast<int>(random() >> 34);
  const Int128 found = pairs(x, op::absdiff).device(Device::cuda()).sum();
  std::ranges::sort(x);
  mpz_class expected = 0;
  for (int64_t k = 0; k < std::ssize(x); ++k) expected += x[k] * ((2 * k) + 1 - std::ssize(x));
  EXPECT_EQ(::testing::PrintToString(found), expected.get_str());
}

TEST(ManyPairsOnGpu, EverySpreadHasTheBitsOfTheCpu) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  Random random(1);
  for (int spread = 0; spread < kSpreads; ++spread) {
    for (const auto& [count, dimensions] : {std::pair{50'000, 3}, {20'000, 40}}) {
      SCOPED_TRACE(::testing::Message() << "spread " << spread << ", D = " << dimensions);
      const Sample points =
          make_points(DType::float32, static_cast<Spread>(spread), count, dimensions, random);
      const auto cpu = pairs(View<float>(as_points(points, dimensions)));
      const auto gpu = cpu.device(Device::cuda());
      EXPECT_TRUE(gpu.nearest(10).indices == cpu.nearest(10).indices);
      EXPECT_TRUE(gpu.histogram(even_edges(1000, 0, 2)).counts ==
                  cpu.histogram(even_edges(1000, 0, 2)).counts);
      EXPECT_EQ(gpu.count_within(0.125), cpu.count_within(0.125));
      EXPECT_EQ(gpu.sum<double>(), cpu.sum<double>());
      EXPECT_TRUE(gpu.row_sums<double>() == cpu.row_sums<double>());
    }
  }
}

TEST(ManyPairsOnGpu, AListThatCannotFitIsRefused) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  const vector<float> x(600'000);
  EXPECT_TRUE(contains(message_of<OutOfMemory>([&] { pairs(x).device(Device::cuda()).within(1); }),
                       "179999700000 hits, which could go to a file"));
}

}  // namespace
}  // namespace onefold::testing
