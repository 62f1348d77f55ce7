// stats --cov and --corr
#include <bit>
#include <random>

#include "support/oracle.hpp"
#include "support/table_test.hpp"

namespace onefold::testing {
namespace {

using detail::join, std::string;

class ColumnPairs : public Tables {};

TEST_F(ColumnPairs, AreASquareOverTheRowsThatBothHave) {
  const string table = "x,city,=y\n1,Oslo,3\n2,Lima,1\n6,Rome,-4\n,Bern,8\n";
  EXPECT_EQ(
      stats(table, {"--cov"}).out,
      "name     x                  =y\nx      7.0                -9.5\n=y    -9.5  24.666666666666668\n");
  EXPECT_EQ(stats(table, {"--cov", "--csv", "--ddof", "0", "--columns", "=y"}).out,
            "name,\"'=y\"\n\"'=y\",18.5\n");
  EXPECT_EQ(stats("a,b\n1,\n2,5\n4,1\n", {"--corr", "--json"}).out,
            "[\n  {\"name\": \"a\", \"count\": [3, 2], \"corr\": [1.0, -1.0]},\n"
            "  {\"name\": \"b\", \"count\": [2, 2], \"corr\": [-1.0, 1.0]}\n]\n");
  const Outcome piped = run_shell(R"(cat "$1" | "$0" stats - --corr)", {dir.write("p.csv", table)});
  EXPECT_EQ(piped.out, stats(table, {"--corr"}).out);
}

TEST_F(ColumnPairs, KeepLongIntegersAndHaveNanOnlyWhereItBelongs) {
  const string table =
      "t,x,c,few\n1700000000000000001,1,5,\n1700000000000000002,3,5,\n1700000000000000003,inf,5,\n,5,5,2\n";
  EXPECT_EQ(
      stats(table, {"--cov", "--csv"}).out,
      "name,\"t\",\"x\",\"c\",\"few\"\n\"t\",1.0,nan,0.0,nan\n\"x\",nan,nan,nan,nan\n\"c\",0.0,nan,0.0,nan\n"
      "\"few\",nan,nan,nan,nan\n");
  EXPECT_EQ(stats("x,y,c\n1,2,7\n2,4,7\ninf,,7\n", {"--corr", "--csv"}).out,
            "name,\"x\",\"y\",\"c\"\n\"x\",nan,1.0,nan\n\"y\",1.0,1.0,nan\n\"c\",nan,nan,nan\n");
}

TEST_F(ColumnPairs, MatchTheOracleForAnyChunks) {
  std::mt19937 random(19);
  std::vector<std::array<mpz_class, 2>> both;
  string table = "a,b,c\n";
  for (int row = 0; row < 20'000; ++row) {
    string cells[2];
    for (string& cell : cells) {
      if (random() % 5 != 0 && (&cell == cells || row < 5000 || row > 7000))
        cell = join("1000000", random() % 1000, "e", row % 100 == 0 ? -30 : -3);
    }
    const auto exact = [](const string& text) {
      return exact_of(DType::float64, std::bit_cast<std::uint64_t>(std::stod(text)));
    };
    if (!cells[0].empty() && !cells[1].empty()) both.push_back({exact(cells[0]), exact(cells[1])});
    table += join(cells[0], ",", cells[1], ",1\n");
  }
  const mpz_class count = both.size();
  mpz_class sums[2];
  for (const auto& [a, b] : both) sums[0] += a, sums[1] += b;
  const auto comoment = [&](int i, int j) {
    mpq_class total;
    for (const auto& row : both) total += ((count * row[i]) - sums[i]) * ((count * row[j]) - sums[j]);
    return total;
  };
  const mpq_class ab = comoment(0, 1);
  const std::uint64_t cov = nearest((ab / (count * count * (count - 1))) >> (2 * kExactScale), false, 8);
  const std::uint64_t corr = nearest(ab * ab / (comoment(0, 0) * comoment(1, 1)), true, 8);
  for (const Words& limits : {Words{"--threads", "1"}, {"--threads", "3", "--memory", "16K"}}) {
    const auto entry = [&](const char* option) {
      return std::bit_cast<std::uint64_t>(
          std::stod(printed_rows(stats(table, limits + Words{option})).at(0).at("b")));
    };
    EXPECT_EQ(entry("--cov"), cov);
    EXPECT_EQ(entry("--corr"), corr);
  }
}

TEST_F(ColumnPairs, AreRefusedWithTheCause) {
  const string table = dir.write("a.csv", "x,w\n1,2\n");
  for (const Words& call : {Words{table, "--quantiles", "0.5"},
                            {table, "--save-state", dir.path("state")},
                            {table, "--weights", "w"},
                            {table, "--by", "w"},
                            {table, "--corr"},
                            {"samples/temperatures.npy"}}) {
    const Outcome run = run_cli(Words{"stats", "--cov"} + call);
    EXPECT_EQ(run.status, 2) << run.err;
    EXPECT_TRUE(contains(run.err, call.size() > 1 ? call[1] + " does not go with --cov" : "for text tables"));
  }
}

}  // namespace
}  // namespace onefold::testing
