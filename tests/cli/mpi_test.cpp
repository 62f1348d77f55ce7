// Any number of ranks gives the bytes of one process.
#include <algorithm>
#include <random>

#include "base/text.hpp"
#include "dispatch/pairs/shares.hpp"
#include "support/backends.hpp"
#include "support/tables.hpp"

namespace onefold::testing {
namespace {

using detail::join, std::string;

// `before` is shell code for each rank. The limit on time turns a hang into a failure.
Outcome launch(int ranks, const Words& arguments, const string& before = "",
               const string& program = "onefold") {
  return run_shell(join(kMpiSettings, R"(timeout 300 mpirun --oversubscribe --bind-to none -n "$1" \
                            bash -c "$2"' exec "$0" "$@"' "${@:3}" </dev/null)"),
                   Words{std::to_string(ranks), before, program_path(program)} + arguments);
}

class Ranks : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(program_path("mpi_all_reduce"))) GTEST_SKIP() << "this build has no MPI";
    if (on_gpu() && !has_gpu()) GTEST_SKIP() << why_no_gpu();
  }

  static bool on_gpu() { return string(GetParam()) == "cuda"; }

  // Each start of MPI takes a good part of a second, so most calls take one of the counts in turn.
  void expect_same(const Words& call, std::vector<int> counts = {}) {
    if (counts.empty()) counts = {std::array{2, 3, 5}[turn++ % 3]};
    if (on_gpu()) counts = {2};
    const string out = dir.path("out");
    const auto take_file = [&] {
      string bytes = read_file(out);
      std::filesystem::remove(out);
      return bytes;
    };
    const Outcome alone = run_cli(call + Words{"--device", "cpu"});
    ASSERT_EQ(alone.status, 0) << alone.err;
    const string file = take_file();
    for (const int count : counts) {
      const Outcome run = launch(count, call + Words{"--device", GetParam()});
      SCOPED_TRACE(::testing::PrintToString(call) + join(" on ", count, " ranks: ", run.err));
      EXPECT_EQ(run.status, 0);
      EXPECT_TRUE(run.out == alone.out) << run.out.substr(0, 2000) << alone.out.substr(0, 2000);
      EXPECT_TRUE(on_gpu() || run.err == alone.err) << alone.err;
      EXPECT_TRUE(take_file() == file);
    }
  }

  // Few different values, so that extremes and distances tie across the ranks.
  string array(const string& name, int rows, int columns, bool fortran_order = false) const {
    std::mt19937 random(rows);
    std::vector<float> values(rows * columns);
    for (float& value : values) value = static_cast<float>(random() % 100) / 10;
    return dir.write(name, npy_bytes("<f4", join(rows, ", ", columns), bytes_of(values), fortran_order));
  }

  static void expect_one_message(const Outcome& run, int status, std::string_view cause) {
    EXPECT_EQ(run.status, status) << run.err;
    EXPECT_EQ(run.out, "");
    EXPECT_TRUE(contains(run.err, cause));
    EXPECT_EQ(run.err.find(cause), run.err.rfind(cause)) << run.err;
  }

  TempDir dir;
  int turn = 0;
  const std::vector<int> every_count = {1, 2, 3, 5};
};

INSTANTIATE_TEST_SUITE_P(, Ranks, ::testing::Values("cpu", "cuda"),
                         [](const auto& device) { return string(device.param); });

TEST_P(Ranks, Arrays) {
  const string big = array("a.npy", 100'000, 3, true);
  const string small = array("b.npy", 2, 3);
  expect_same({"stats", small, big, "--quantiles", "0.25", "--save-state", dir.path("out")}, every_count);
  expect_same({"stats", big, small, "--axis", "0", "--quantiles", "0.5,1"});
  expect_same({"stats", array("c.npy", 3000, 4), "--axis", "1", "--quantiles", "0.5", "--memory", "16K"});
  expect_same({"hist", big, small, "--bins", "7"}, every_count);
}

TEST_P(Ranks, Tables) {
  const string table = dir.write("a.csv", awkward_table(3000));
  const string signs = dir.write("b.csv", "Title\nn\n-1\n" + string(50, '\n') + "18446744073709551615\n");
  expect_same({"stats", table, "--quantiles", "0.5", "--save-state", dir.path("out")}, every_count);
  expect_same({"hist", table, table, "--range", "-9", "9", "--memory", "8K"});
  expect_same({"hist", table, "--skip-footer", "1", "--columns", "real,id"});
  expect_same({"stats", signs, "--skip-rows", "1"});
  // The middle ranks start and end inside one cell.
  string rows = "x,t\n1,\"";
  while (rows.size() < 3000) rows += "2,y\n";
  expect_same({"stats", dir.write("c.csv", rows + "\"\n3,z")}, {5});
}

TEST_P(Ranks, TablesWithTotalsAndGaps) {
  string rows;
  for (int row = 0; row < 300; ++row) rows += row % 50 == 7 ? "a,,0\n" : join("a,", row * row % 97, ",1\n");
  const string clean = dir.write("a.csv", "k,x,n\n" + rows);
  const string total = join("b,", printed_rows(run_cli({"stats", clean})).at(0).at("sum"), ",294\n");
  const string first = dir.write("b.csv", "k,x,n\n" + total + rows);
  const string last = dir.write("c.csv", "k,x,n\n" + rows + total);
  const string packed = dir.write("d.gz", run_shell(R"(gzip <"$1")", {last}).out);
  expect_same({"stats", first, packed, last, "--totals", "drop", "--quantiles", "0.5"}, {5});
  expect_same({"pairs", packed, "--totals", "drop", "--nearest", "2", "--out", dir.path("out")});
  expect_same({"pairs", clean, "--within", "1", "--out", dir.path("out")});
}

TEST_P(Ranks, WeightedTables) {
  if (on_gpu()) GTEST_SKIP() << "weights are summed on the CPU";
  string rows = "x,w,n\n";
  for (int row = 0; row < 3000; ++row)
    rows += join(row - 999, "e", row % 40, ",", row % 9 == 0 ? "" : join(row % 7), ",", row * row % 97, "\n");
  expect_same({"stats", dir.write("a.csv", rows), "--weights", "w", "--ddof", "1"}, {2, 5});
  expect_one_message(launch(3, {"stats", dir.write("b.csv", rows + "1,-1,1\n"), "--weights", "w"}), 1,
                     "b.csv: line 3002, column 1 ('w'): the weight is negative");
}

TEST_P(Ranks, GroupedTables) {
  if (on_gpu()) GTEST_SKIP() << "keys are grouped on the CPU";
  string rows = "x,k,n\n";
  for (int row = 0; row < 3000; ++row)
    rows += join(row % 50, "e", row % 40, ",", row % 9 == 0 ? "" : join(row * row % 997), ",", row % 5, "\n");
  const string table = dir.write("a.csv", rows + "1,last,18446744073709551615\n");
  expect_same({"stats", table, table, "--by", "k", "--save-state", dir.path("out")}, {2, 5});
  expect_same({"stats", dir.write("b.csv", "k,x\na,1\n"), "--by", "k"}, {3});
  // The middle ranks start and end inside one key.
  for (rows = "x,k\n1,\""; rows.size() < 3000;) rows += "2,y\n";
  expect_same({"stats", dir.write("c.csv", rows + "\"\n3,z"), "--by", "k"}, {5});
}

TEST_P(Ranks, StoredPairs) {
  const string a = array("a.npy", 700, 3);
  const string b = array("b.npy", 300, 3);
  const Words out = {"--out", dir.path("out")};
  expect_same(Words{"pairs", a} + out, every_count);
  expect_same(Words{"pairs", a, b, "--upper", "--metric", "cityblock", "--rows", "5", "650"} + out);
  expect_same(Words{"pairs", a, "--within", "4"} + out);
  expect_same(Words{"pairs", a, b, "--nearest", "30"} + out);
  expect_same({"pairs", b, "--json"});
}

TEST_P(Ranks, PairSummaries) {
  const string a = array("a.npy", 700, 3);
  const string b = array("b.npy", 300, 3);
  string table = "x,y,w,kind\n";
  for (int row = 0; row < 400; ++row)
    table += join(row % 17, ",", row % 23, ",", row - 150, "e", row % 30, ",", row % 3, "\n");
  const string points = dir.write("p.csv", table);
  const Words bins = {"--bins", "6", "--range", "0", "5"};
  expect_same(Words{"pairs", points, "--weights", "w", "--labels", "kind"} + bins, every_count);
  expect_same(Words{"pairs", points, "--columns", "x,y", "--variogram", "w"} + bins);
  expect_same(Words{"pairs", a, "--box", "10,10,10", "--rdf"} + bins);
  expect_same(Words{"pairs", a, a, "--box", "10,10,10", "--rdf"} + bins);
  expect_same({"pairs", a, b, "--within", "2", "--count"});
  expect_same({"pairs", a, "--sum"});
  expect_same({"pairs", a, "--kernel", "gaussian", "--cutoff", "3", "--gradient"});
  expect_same({"pairs", a, "--kernel", "sinc"});
}

TEST_P(Ranks, PairSearches) {
  const string a = array("a.npy", 700, 3);
  const string b = array("b.npy", 300, 3);
  expect_same({"pairs", a, "--nearest", "3", "--rows", "7", "690"});
  expect_same({"pairs", a, "--within", "1.5"});
  expect_same({"pairs", a, "--closest"});
  expect_same({"pairs", a, b, "--upper", "--mean", "--per-row"});
  expect_same({"pairs", a, "--sum", "--per-row", "--out", dir.path("out")});
}

TEST_P(Ranks, MoreRanksThanWork) {
  if (on_gpu()) GTEST_SKIP() << "the ranks share a job alike on any device";
  const string two = array("a.npy", 2, 3);
  for (const Words& form : {Words{"--closest"}, {"--within", "99"}, {"--mean"}, {"--out", dir.path("out")}})
    expect_same(Words{"pairs", two} + form, {3});
  expect_same({"stats", dir.write("a.csv", "7")}, {3});
}

TEST_P(Ranks, AFileResumesUnderAnotherCount) {
  const Words call = {"pairs", array("a.npy", 4000, 2), "--device", GetParam(), "--out"};
  ASSERT_EQ(run_cli(call + Words{dir.path("whole")}).status, 0);
  const Words resume = call + Words{dir.path("out"), "--resume"};
  expect_one_message(launch(3, resume, "ulimit -f 10000;"), 1, "--resume finishes it");
  EXPECT_EQ(run_shell(R"(ulimit -f 15000; "$0" "$@")", resume).status, 1);
  expect_one_message(launch(2, resume, "ulimit -f 25000;"), 1, "File too large");
  EXPECT_FALSE(std::filesystem::exists(dir.path("out")));
  // The second time, it only finds the file finished.
  for (const int count : {on_gpu() ? 2 : 5, 2}) {
    EXPECT_EQ(launch(count, resume).status, 0);
    EXPECT_TRUE(read_file(dir.path("out")) == read_file(dir.path("whole")));
    EXPECT_FALSE(std::filesystem::exists(dir.path("out.resume")));
  }
}

TEST_P(Ranks, AnErrorEndsAllWithItsMessage) {
  if (on_gpu()) GTEST_SKIP() << "errors are passed on alike on any device";
  const string rows = awkward_table(3000);
  const string bad = dir.write("bad.csv", rows + "x,oops,1,1,1,\n" + rows.substr(rows.find('\n')) + "x,1\n");
  expect_one_message(
      launch(5, {"stats", bad}), 1,
      join("bad.csv: line ", std::ranges::count(rows, '\n') + 1, ", column 1 ('real'): 'oops' is not"));
  expect_one_message(launch(3, {"stats", dir.write("t.csv", "n,v\na,1\nTotal,1" + string(30, '\n'))}), 1,
                     "line 3");
  expect_one_message(launch(2, {"stats", bad, "--ddof", "x"}), 2, "--ddof");
  expect_one_message(launch(2, {"stats", "-"}), 1, "cannot share");
  const string on_rank_1 = "[ $OMPI_COMM_WORLD_RANK = 1 ] && ";
  expect_one_message(launch(3, {"stats", "samples/points.npy"}, on_rank_1 + "cd /;"), 1,
                     "No such file or directory (on rank 1)");
  // The other rank has hours of work.
  const Words long_job = {
      "pairs", array("a.npy", 4'000'000, 1), "--metric", "minkowski", "--p", "1.5", "--sum", "--device",
      "cpu"};
  expect_one_message(launch(2, long_job, on_rank_1 + "export ONEFOLD_SIMD=sse;"), 1, "ONEFOLD_SIMD");
}

TEST_P(Ranks, TheLaunchersOwnCountWinsOverSlurms) {
  if (on_gpu()) GTEST_SKIP() << "ranks start alike on any device";
  const Words call = {"stats", "samples/points.npy"};
  const string once = run_cli(call).out;
  for (const char* ranks : {"", "[ $OMPI_COMM_WORLD_RANK = 0 ] &&"})
    EXPECT_EQ(launch(3, call, join(ranks, " export SLURM_STEP_NUM_TASKS=1 PMI_SIZE=1;")).out, once);
  EXPECT_EQ(launch(1, call, "export SLURM_STEP_NUM_TASKS=4;").out, once);
  // As under the launcher of another MPI.
  expect_one_message(run_shell(join(kMpiSettings, R"(PMI_SIZE=4 PMI_RANK=1 "$0" "$@")"), call), 1,
                     "the launcher started 4 ranks (PMI_SIZE), but MPI's world has 1");
}

TEST_P(Ranks, AUsersProgramAllReduces) {
  if (on_gpu()) GTEST_SKIP() << "the example has host data";
  for (const int count : every_count) {
    const Outcome run = launch(count, {}, "", "mpi_all_reduce");
    EXPECT_EQ(run.out, "sum 998, least at 999, counts 1 and 999\ncells 998 and 0\n");
    EXPECT_EQ(contains(run.err, "different edges"), count > 1);
    EXPECT_TRUE(contains(run.err, join(count, " rows, the least end in row ", count - 1)));
    EXPECT_EQ(contains(run.err, "so far had (2,)"), count > 1);
  }
}

TEST(RankShares, AreBalancedByPairs) {
  detail::PairPlan plan;
  plan.order = {100'000, true};
  plan.row_first = 10;
  plan.row_end = 100'000;
  detail::Ranks ranks;
  ranks.count = 7;
  std::int64_t next = plan.row_first;
  for (ranks.rank = 0; ranks.rank < ranks.count; ++ranks.rank) {
    const detail::PairPlan own = detail::own_rows(plan, ranks);
    EXPECT_EQ(own.row_first, std::exchange(next, own.row_end));
    EXPECT_LT(std::abs(own.size() - (plan.size() / 7)), 100'000);
  }
  EXPECT_EQ(next, plan.row_end);
}

}  // namespace
}  // namespace onefold::testing
