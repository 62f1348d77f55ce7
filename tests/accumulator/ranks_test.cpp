// Any number of ranks gives the bits of one.
#include "base/text.hpp"
#include "support/backends.hpp"
#include "support/tables.hpp"

namespace onefold::testing {
namespace {

class SumsOnRanks : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(program_path("on_ranks"))) GTEST_SKIP() << "this build has no MPI";
  }

  static std::string output_of(int ranks, const std::string& program, const std::string& argument = "") {
    const Outcome run = run_shell(
        detail::join(kMpiSettings, R"(timeout 300 mpirun --oversubscribe --bind-to none -n "$@" </dev/null)"),
        {std::to_string(ranks), program_path(program), argument});
    EXPECT_EQ(run.status, 0) << run.err;
    return run.out;
  }
};

TEST_F(SumsOnRanks, OnTheHost) {
  for (const int ranks : {1, 3}) EXPECT_EQ(output_of(ranks, "on_ranks"), "compared\n");
}

TEST_F(SumsOnRanks, OnAGpu) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  EXPECT_EQ(output_of(2, "on_ranks", "cuda"), "compared\n");
}

TEST_F(SumsOnRanks, ConjugateGradientsTakeTheSameSteps) {
  const std::string alone = output_of(1, "mpi_conjugate_gradient");
  EXPECT_TRUE(contains(alone, " steps, r.r = "));
  for (const int ranks : {2, 3}) EXPECT_EQ(output_of(ranks, "mpi_conjugate_gradient"), alone);
}

}  // namespace
}  // namespace onefold::testing
