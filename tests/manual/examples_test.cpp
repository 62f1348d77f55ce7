// The examples run on the GPU where there is one, and print the right answers.
#include "support/backends.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

std::string output_of(const std::string& example, std::vector<std::string> arguments = {}) {
  const Outcome run = Process(example, std::move(arguments)).wait();
  EXPECT_EQ(run.status, 0) << run.err;
  return run.out;
}

TEST(Examples, SumOfSeries) {
  EXPECT_EQ(
      output_of("sum_of_series"),
      "N = 1024: 358437376\nN = 1025: 359488000\nN = 2000: 2668665000\nN = 5000000: 41666679166662500000\n");
}

TEST(Examples, AllPairsToDisk) {
  const TempDir dir;
  EXPECT_EQ(output_of("all_pairs_to_disk", {"10", dir.path("c.npy")}),
            "N = 10: 45 values, sum 120\nevery count is right\n");
}

TEST(Examples, MaxThenScale) {
  EXPECT_EQ(output_of("max_then_scale"), "B + A / max(A) = 10.125 21 30.25 40.5\n");
}

TEST(Examples, SumOfOnes) {
  EXPECT_EQ(output_of("sum_of_ones"), has_gpu() ? "78400 on the GPU\n" : "78400 on the CPU\n");
}

TEST(Examples, SumInOwnKernelOnGpu) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  EXPECT_EQ(output_of("sum_in_own_kernel"), "78400\n");
}

TEST(Examples, DepositOnGpu) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  EXPECT_TRUE(contains(output_of("deposit"), "onefold::atomic_add: 0\n"));
}

TEST(Examples, RadialDistribution) {
  EXPECT_TRUE(contains(output_of("radial_distribution"), "r from 0.875 to 1.125: g = 1.90, 12288 pairs\n"));
}

TEST(Examples, Variogram) {
  EXPECT_TRUE(
      output_of("variogram").starts_with("lag 1: 0.5 from 99999 pairs\nlag 2: 1.0 from 99998 pairs\n"));
}

TEST(Examples, NearDuplicates) {
  EXPECT_EQ(output_of("near_duplicates"), "rows 12 and 4321 are 0 apart\nrows 77 and 2500 are 0.25 apart\n");
}

TEST(Examples, EnergyDistance) { EXPECT_EQ(output_of("energy_distance"), "energy distance 0.4\n"); }

TEST(Examples, TimedMax) {
  const std::string output = output_of("timed_max");
  EXPECT_TRUE(output.starts_with("136 at 8472677 in ") && output.ends_with(" GB/s\n")) << output;
}

}  // namespace
}  // namespace onefold::testing
