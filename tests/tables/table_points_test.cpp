// Tables as the points of `onefold pairs`.
#include <cmath>

#include "support/table_test.hpp"

namespace onefold::testing {
namespace {

using std::string;

TEST_F(Tables, RowsArePoints) {
  const string points = dir.write("p.csv", ",name,x,y,none\n0,a,0,0.0,\n1,b,NA,1,\n2,c,3,4,\n3,d,6,8,\n");
  const Outcome run = run_cli({"pairs", points});
  EXPECT_EQ(run.out, "0 2 5.0\n0 3 10.0\n2 3 5.0\n");
  for (const char* note : {"as text: 'name'", "column 0 is left out", "column 4 is left out", "are 'x', 'y'",
                           "1 of the 4 rows has a missing value"})
    EXPECT_TRUE(contains(run.err, note));
  EXPECT_EQ(run_shell(R"(printf 'Y;X\n8;6' | "$0" pairs "$1" -)", {points}).out,
            "0 0 10.0\n2 0 5.0\n3 0 0.0\n");
  const string array = dir.write("a.npy", npy_bytes("<f4", "2, 3", bytes_of<float>({3, 9, 4, 0, 9, 0})));
  EXPECT_EQ(run_cli({"pairs", array, "--columns", "0,2"}).out, "0 1 5.0\n");
  EXPECT_EQ(run_cli({"pairs", array, dir.write("q.txt", "3 9 5\n"), "--rows", "0", "1"}).out, "0 0 1.0\n");
  const string big = dir.write("big.csv", "a,b\n9007199254740993,0.5\n2,1\n");
  EXPECT_EQ(run_cli({"pairs", big, "--columns", "a", "--op", "add"}).out, "0 1 9007199254740995\n");
  EXPECT_TRUE(contains(run_cli({"pairs", big}).err, "none is 9007199254740993"));
}

constexpr const char* kGaps = "x,y\n0,0\n,1\n3,4\n6,8\n7,\n6,9\n";

TEST_F(Tables, IndicesCountIncompleteRowsToo) {
  const Words pairs = {"pairs", dir.write("p.csv", kGaps), "--metric", "cityblock"};
  const auto out = [&](const Words& options) { return run_cli(pairs + options).out; };
  EXPECT_EQ(out({"--closest"}), "3 5 1.0\n");
  EXPECT_EQ(out({"--rows", "1", "3"}), "2 3 7.0\n2 5 8.0\n");
  EXPECT_EQ(out({"--within", "7"}), "0 2 7.0\n2 3 7.0\n3 5 1.0\n");
  EXPECT_EQ(out({"--within", "1", "--json"}), "{\"i\": [3], \"j\": [5], \"distances\": [1.0]}\n");
  EXPECT_EQ(out({"--nearest", "1"}), "0 2 7.0\n2 0 7.0\n3 5 1.0\n5 3 1.0\n");
  EXPECT_EQ(out({"--sum", "--per-row", "--rows", "3", "6"}), "3 22.0\n5 24.0\n");
  EXPECT_EQ(out({"--sum"}), "52.0\n");
  EXPECT_EQ(out({"--edges", "0,2", "--weights", dir.write("w.txt", "1\n2\n3\n4\n5\n6\n")}),
            "# low high count sums\n0.0 2.0 1 24.0\n");
  EXPECT_TRUE(contains(run_cli(pairs + Words{"--rows", "0", "7"}).err, "within the input's 6"));
  EXPECT_TRUE(contains(run_cli(pairs + Words{dir.write("q.csv", "x,y\n1,1\n2,2\n"), "--upper"}).err,
                       "--upper needs"));
  EXPECT_TRUE(
      contains(run_cli({"pairs", dir.write("q.csv", "x\n1\nNA\n2\n"), "--dims", "2"}).err, "would shift"));
}

TEST_F(Tables, ArraysKeepAPlaceForEveryRow) {
  const string table = dir.write("p.csv", kGaps);
  const Words pairs = {"pairs", table, "--metric", "cityblock"};
  const auto json = [&](const Words& options) { return run_cli(pairs + options + Words{"--json"}).out; };
  EXPECT_TRUE(
      contains(json({"--rows", "2", "4"}), R"("shape": [5], "values": [7.0, "nan", 8.0, "nan", 1.0])"));
  EXPECT_EQ(json({"--nearest", "1", "--rows", "0", "3"}),
            R"({"indices": [[2], [-1], [0]], "distances": [[7.0], ["nan"], [7.0]]})"
            "\n");
  EXPECT_TRUE(
      contains(run_cli({"pairs", table, "--columns", "x", "--op", "add", "--sum", "--per-row", "--json"}).out,
               R"([22.0, "nan", 31.0, 40.0, 43.0, 40.0])"));
  EXPECT_TRUE(contains(run_cli({"pairs", table, "--metric", "hamming", "--json"}).err, "need a NaN"));

  // A file's header is that of complete rows, and its data ends it.
  const auto saved = [&](const string& input, const Words& options) {
    const Outcome run = run_cli(
        Words{"pairs", input, "--metric", "cityblock", "--force", "--out", dir.path("o.npy")} + options);
    EXPECT_EQ(run.status, 0) << run.err;
    return read_file(dir.path("o.npy"));
  };
  const string complete = dir.write("q.csv", "x,y\n0,0\n100,1\n3,4\n6,8\n7,200\n6,9\n");
  const auto expect_saved = [&](const Words& options, std::string_view data) {
    const string file = saved(complete, options);
    EXPECT_EQ(saved(table, options), file.substr(0, file.size() - data.size()).append(data));
  };
  struct Neighbour {
    std::int64_t j;
    double distance;
  };
  expect_saved({"--rows", "2", "4"}, bytes_of<double>({7, NAN, 8, NAN, 1}));
  expect_saved({"--sum", "--per-row"}, bytes_of<double>({36, NAN, 22, 22, NAN, 24}));
  expect_saved({"--nearest", "1", "--rows", "3", "6"}, bytes_of<Neighbour>({{5, 1}, {-1, NAN}, {3, 1}}));
  expect_saved({"--within", "8"}, "");
  expect_saved({"--within", "8", "--dtype", "float32"}, "");
}

TEST_F(Tables, TwoTablesNeedTheSameCoordinates) {
  const auto pairs = [&](const string& a, const string& b, const Words& options = {}) {
    return run_cli(Words{"pairs", dir.write("a.csv", a), dir.write("b.csv", b)} + options);
  };
  EXPECT_TRUE(contains(pairs("x,y,z\n0,10,\n", "x,y,z\n0,,10\n").err, "would be 'x', 'z', and those of"));
  EXPECT_EQ(pairs("x,y\n0,10\n", "x,z\n0,10\n").status, 1);
  EXPECT_EQ(pairs("0,10,a\n", "0,a,10\n").status, 1);
  EXPECT_EQ(pairs("x,y\n0,10\n", "x,z\n3,14\n", {"--columns", "0,1"}).out, "0 0 5.0\n");
  EXPECT_EQ(pairs("x,y\n0,10\n", "u,v\n3,14\n").out, "0 0 5.0\n");
  EXPECT_EQ(pairs("\u00c9,y\n0,10\n", "id,Y,\u00e9\nq,14,3\n").out, "0 0 5.0\n");
}

TEST_F(Tables, OnlyNamedPricesAndTruthsAreCoordinates) {
  const Words pairs = {"pairs", dir.write("p.csv", ",x,p,t\n0,1,$2,TRUE\n1,4,$6,TRUE\n")};
  EXPECT_EQ(run_cli(pairs).out, "0 1 3.0\n");
  EXPECT_EQ(run_cli(pairs + Words{"--columns", "x,p,t"}).out, "0 1 5.0\n");
  EXPECT_TRUE(contains(run_cli(pairs + Words{"--edges", "0,4", "--weights", "p"}).out, " 1 12.0\n"));
  EXPECT_EQ(run_cli({"pairs", dir.write("s.csv", ",0\n0,1.5\n1,2.5\n2,3.5\n")}).out,
            "0 1 1.0\n0 2 2.0\n1 2 1.0\n");
}

TEST_F(Tables, EveryFormOfPairsPrintsCsv) {
  const Words pairs = {"pairs", dir.write("p.csv", "x,k\n0,0\n0.5,0\n"), "--columns", "x"};
  const auto csv = [&](const Words& options) { return run_cli(pairs + options + Words{"--csv"}).out; };
  for (const Words& options :
       {Words{}, {"--closest"}, {"--within", "1"}, {"--nearest", "1", "--rows", "0", "1"}})
    EXPECT_EQ(csv(options), "i,j,distance\n0,1,0.5\n");
  EXPECT_EQ(csv({"--op", "add"}), "i,j,value\n0,1,0.5\n");
  EXPECT_EQ(csv({"--within", "0"}), "i,j,distance\n");
  EXPECT_EQ(csv({"--within", "1", "--count"}), "count\n1\n");
  EXPECT_EQ(csv({"--mean"}), "mean\n0.5\n");
  EXPECT_EQ(csv({"--sum", "--per-row"}), "i,sum\n0,0.5\n1,0.5\n");
  const Words bins = {"--edges", "0,0.123456789", "--labels", "k", "--weights", "k"};
  EXPECT_EQ(csv(bins), "label_i,label_j,low,high,count,sums\n0,0,0.0,0.123456789,0,0.0\n");
  EXPECT_EQ(run_cli(pairs + bins).out, "# label label low high count sums\n0 0 0.0 0.123457 0 0.0\n");
  EXPECT_TRUE(contains(run_cli({"devices", "--csv"}).out, "\n\"cpu\","));
}

TEST_F(Tables, ValuesForEachPointAreFilesOrColumns) {
  const string points = dir.write("p.csv", "x,Mass\n0,2\n1,3\n5,0.5\n");
  const Words call = {"pairs", points, "--edges", "0,2,9", "--weights"};
  const string expected = "# low high count sums\n0.0 2.0 1 6.0\n2.0 9.0 2 2.5\n";
  EXPECT_EQ(run_cli(call + Words{"mass"}).out, expected);
  EXPECT_EQ(run_cli(call + Words{"mass", "--columns", "0"}).out, expected);
  EXPECT_EQ(run_cli(call + Words{dir.write("w.txt", "2\n3\n.5"), "--columns", "x"}).out, expected);
  EXPECT_TRUE(contains(run_cli(call + Words{"weight"}).err, "'weight' is neither a file nor a column"));
  EXPECT_TRUE(contains(run_cli(call + Words{dir.write("w.txt", "2\nNA\n3\n1")}).err, "each point needs one"));
}

}  // namespace
}  // namespace onefold::testing
