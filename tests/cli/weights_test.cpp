// stats --weights
#include <bit>
#include <random>

#include "support/oracle.hpp"
#include "support/table_test.hpp"

namespace onefold::testing {
namespace {

using detail::join, std::string;

class Weights : public Tables {
 protected:
  const Words by_w = {"--weights", "w"};
};

TEST_F(Weights, HaveTheirOwnFieldsAndNoRow) {
  const string table = "x,W,city,y\n1,3,Oslo,0.5\n5,1,Lima,\n9,,Rome,8\n7,0,Bern,2\n";
  EXPECT_EQ(stats(table, by_w + Words{"--csv", "--ddof", "1"}).out,
            "name,count,missing,sum,mean,var,std\n\"x\",3,1,8,2.0,4.0,2.0\n\"y\",2,2,1.5,0.5,0.0,0.0\n");
  EXPECT_EQ(sums(table, {"--weights", "1", "--columns", "y,x"}), "y 2 2 1.5; x 3 1 8");
  EXPECT_EQ(sums(table, by_w + Words{"--columns", "0-1"}), "x 3 1 8");
  const Outcome piped = run_shell(R"(cat "$1" | "$0" stats - --weights w)", {dir.write("p.csv", table)});
  EXPECT_EQ(piped.out, stats(table, by_w).out);
  const string swapped = dir.write("s.csv", "y,city,x,w\n1,Kyiv,100,2\n");
  EXPECT_EQ(sums(table, by_w + Words{swapped}), "x 4 1 208; y 3 2 3.5");
}

TEST_F(Weights, AreExact) {
  EXPECT_EQ(sums("x,w\n1e300,1e300\n1,0.25\n-1e300,1e300\n", by_w), "x 3 0 0.25");
  EXPECT_EQ(sums("x,w\n9007199254740993,9007199254740993\n", by_w), "x 1 0 81129638414606699710187514626049");
  EXPECT_EQ(sums("x,w\n9007199254740993,0.5\n-9007199254740992,0.5\n", by_w), "x 2 0 0.5");
  EXPECT_EQ(printed_rows(stats("x,w\n1,0\n2,-0.0\n", by_w)).at(0).at("mean"), "nan");
  EXPECT_EQ(sums("x,w\n1,\n2,\n", by_w), "x 0 2 0.0");
  const Outcome overflow = stats("x,w\n18446744073709551615,18446744073709551615\n", by_w);
  EXPECT_EQ(overflow.status, 1);
  EXPECT_TRUE(contains(overflow.err, "column 'x' does not fit in 128 bits"));
}

// A whole weight repeats its row, which the oracle can do.
TEST_F(Weights, MatchTheOracleForAnyChunks) {
  std::mt19937 random(15);
  std::vector<Oracle> oracles(2, Oracle(DType::float64));
  string table = "a,w,b\n";
  for (int row = 0; row < 20'000; ++row) {
    const bool has_weight = random() % 7 != 0 && (row < 5000 || row > 7000);
    const int weight = 1 + static_cast<int>(random() % 1000);
    string cells[2];
    for (int k = 0; k < 2; ++k) {
      if (random() % 5 == 0) continue;
      cells[k] = join(static_cast<int>(random()), "e", static_cast<int>(random() % 60) - 30);
      if (has_weight) oracles[k].add(std::bit_cast<std::uint64_t>(std::stod(cells[k])), weight);
    }
    table += join(cells[0], ",", has_weight ? join(weight) : "", ",", cells[1], "\n");
  }
  const auto bits = [](const string& text) { return std::bit_cast<std::uint64_t>(std::stod(text)); };
  for (const Words& limits : {Words{"--threads", "1"},
                              {"--threads", "3", "--memory", "16K"},
                              {"--threads", "3", "--memory", "1M"}}) {
    const std::vector<Row> rows = printed_rows(stats(table, by_w + limits + Words{"--ddof", "1"}));
    ASSERT_EQ(rows.size(), 2);
    for (int k = 0; k < 2; ++k) {
      const Answers expected = oracles[k].answers({.ddof = 1});
      EXPECT_EQ(bits(rows[k].at("mean")), expected.mean);
      EXPECT_EQ(bits(rows[k].at("var")), expected.var);
      EXPECT_EQ(bits(rows[k].at("std")), expected.std);
    }
  }
}

TEST_F(Weights, ANegativeOneNamesItsLine) {
  string table = "x,note,w\n# a comment\n1,\"two\nlines\",1\n\n";
  for (int row = 0; row < 3000; ++row) table += "2,text,1\n";
  table += "3,text,-2\n4,text,-9\n5,text,oops\n";
  for (const char* memory : {"8K", "128M"})
    expect_refusal(table, {"line 3006, column 2 ('w'): ", "negative"}, by_w + Words{"--memory", memory});
  EXPECT_EQ(sums("x,w\n1,-999\n-2,2\n", by_w + Words{"--missing", "-999"}), "x 1 1 -4");
}

TEST_F(Weights, AreRefusedWithTheCause) {
  expect_refusal("x,v\n1,2\n", {"--weights names 'w', which is not there"}, by_w);
  expect_refusal("x,y,w\n1,2,3\n", {"--weights names 'y,w'"}, {"--weights", "y,w"});
  expect_refusal("x,w\n1,heavy\n", {"line 2", "'heavy' is not a number"}, by_w);
  expect_refusal("city,w\nOslo,1\n", {"beside the weights"}, by_w);
  const string table = dir.write("a.csv", "x,w\n1,2\n");
  for (const Words& call : {Words{table, "--quantiles", "0.5"},
                            {table, "--save-state", dir.path("state")},
                            {table, "--axis", "1"},
                            {"samples/temperatures.npy"}}) {
    const Outcome run = run_cli(Words{"stats"} + call + by_w);
    EXPECT_EQ(run.status, 2) << run.err;
    EXPECT_TRUE(contains(run.err, call.size() > 1 && call[1] == "--axis" ? "axis 0" : "--weights"));
  }
  EXPECT_FALSE(std::filesystem::exists(dir.path("state")));
}

}  // namespace
}  // namespace onefold::testing
