// stats --by
#include <bit>
#include <map>
#include <random>

#include "base/bytes.hpp"
#include "datasets/state.hpp"
#include "support/oracle.hpp"
#include "support/table_test.hpp"

namespace onefold::testing {
namespace {

using detail::join, std::string;

class By : public Tables {
 protected:
  // "key name count missing sum" of each row.
  string groups(std::string_view table, const Words& options = {}) const {
    string text;
    for (Row& row : printed_rows(stats(table, by_k + options)))
      text += join(text.empty() ? "" : "; ", row["k"], " ", row["name"], " ", row["count"], " ",
                   row["missing"], " ", row["sum"]);
    return text;
  }

  string keys(std::string_view table, const Words& options = {}) const {
    string text;
    for (Row& row : printed_rows(stats(table, by_k + options))) text += row["k"] + " ";
    return text;
  }

  string save(const string& name, std::string_view table, const Words& options) const {
    const Outcome run =
        run_cli(Words{"stats", dir.write(name, table), "--save-state", dir.path(name + ".state")} + options);
    EXPECT_EQ(run.status, 0) << run.err;
    return dir.path(name + ".state");
  }

  const Words by_k = {"--by", "k"};
};

TEST_F(By, PrintsARowForEachKeyAndColumn) {
  const string table = "city,x,note,n,year\nOslo,0.5,a,1,2024\nLima,2,b,,2025\nOslo,1.5,c,4,2024\n";
  EXPECT_EQ(stats(table, {"--by", "City,year", "--csv"}).out,
            "\"city\",\"year\",name,count,missing,sum,mean,var,std,min,max,argmin,argmax\n"
            "\"Lima\",\"2025\",\"x\",1,0,2.0,2.0,0.0,0.0,2.0,2.0,1,1\n"
            "\"Lima\",\"2025\",\"n\",0,1,0,nan,nan,nan,nan,nan,-1,-1\n"
            "\"Oslo\",\"2024\",\"x\",2,0,2.0,1.0,0.25,0.5,0.5,1.5,0,2\n"
            "\"Oslo\",\"2024\",\"n\",2,0,5,2.5,2.25,1.5,1,4,0,2\n");
  EXPECT_TRUE(contains(stats(table, {"--by", "0", "--by", "4", "--columns", "x", "--json"}).out,
                       R"({"keys": {"city": "Lima", "year": "2025"}, "name": "x", "count": 1,)"));
  EXPECT_TRUE(stats("name,x\na,1\n", {"--by", "name"}).out.starts_with("key_name  name"));
  const Outcome piped = run_shell(R"(cat "$1" | "$0" stats - --by city)", {dir.write("p.csv", table)});
  EXPECT_EQ(piped.out, stats(table, {"--by", "city"}).out);
}

TEST_F(By, SortsNumbersByValueAndOtherKeysByBytes) {
  EXPECT_EQ(keys("k,x\n10,1\n9,1\n-1.5,1\n09,1\n"), "-1.5 09 9 10 ");
  EXPECT_EQ(keys("k,x\n10,1\n9,1\nb,1\nB,1\n"), "10 9 B b ");
  EXPECT_EQ(keys("k;x\n10,5;1\n9,5;1\n"), "9,5 10,5 ");
  EXPECT_EQ(keys("k,x\n10000000000000001,1\n9999999999999999,1\n10000000000000000,1\n"),
            "9999999999999999 10000000000000000 10000000000000001 ");
}

TEST_F(By, AKeyIsTheTextOfItsCell) {
  EXPECT_EQ(groups("k,x\r\na,1\r\n\"a\",2\r\n a ,4\r\nNA,8\r\n"), "NA x 1 0 8; a x 3 0 7");
  EXPECT_EQ(groups("x,k\r\n1,a\r\n2,a"), "a x 2 0 3");
  const string odd = "k,x\n\"=a,\"\"b\"\"\n\x1b\",1\n";
  EXPECT_TRUE(contains(stats(odd, by_k + Words{"--json"}).out, R"("k": "=a,\"b\"\n\u001b")"));
  EXPECT_TRUE(contains(stats(odd, by_k + Words{"--csv"}).out, "\n\"'=a,\"\"b\"\"\\x0a\\x1b\","));
  EXPECT_EQ(stats(odd, by_k).out.find('\x1b'), string::npos);
  EXPECT_TRUE(contains(stats("k,x\n-1.5,1\n", by_k + Words{"--csv"}).out, "\n\"-1.5\","));
  for (const char* alike : {"k,x\nOslo,1\nOSLO,2\n", "k,x\n\xc3\xa9,1\ne\xcc\x81,2\n"})
    EXPECT_TRUE(contains(stats(alike, by_k).err, "are separate groups"));
  string lengths = "k,x\n";
  for (int length = 0; length < 140; ++length)
    lengths += string(length % 70, 'a') + "b,1\n" + string(length % 70, 'a') + "c,1\n";
  const std::vector<Row> rows = printed_rows(stats(lengths, by_k));
  EXPECT_EQ(rows.size(), 140);
  for (const Row& row : rows) EXPECT_EQ(row.at("count"), "2");
  // Two parts do not run together.
  EXPECT_EQ(printed_rows(stats("k,j,x\nab,c,1\na,bc,1\n", {"--by", "k,j"})).size(), 2);
}

TEST_F(By, ARowWithoutAKeyIsInNoGroup) {
  const string table = "x,k\n1,a\n2,\n4,?\n8,a\n";
  EXPECT_EQ(groups(table, {"--missing", "?"}), "a x 2 0 9");
  EXPECT_TRUE(contains(stats(table, by_k).err, "1 row lacks a key"));
  EXPECT_EQ(groups("x,y,k\n1,2,a\n1,2,a\n4,5\n", {"--short-rows", "--columns", "x"}), "a x 2 0 2");
}

TEST_F(By, AColumnHasOneTypeInAllGroups) {
  EXPECT_EQ(groups("k,x\na,9007199254740993\na,2\nb,-1\n"), "a x 2 0 9007199254740995; b x 1 0 -1");
  EXPECT_EQ(groups("k,x\na,18446744073709551615\nb,1\na,1\n"), "a x 2 0 18446744073709551616; b x 1 0 1");
  EXPECT_EQ(groups("k,x\na,1\nb,0.5\n"), "a x 1 0 1.0; b x 1 0 0.5");
  EXPECT_EQ(groups("k,x\na,1e300\nb,inf\na,1\na,-1e300\n"), "a x 3 0 1.0; b x 1 0 inf");
}

// Zipf's keys, and a few outliers. The second column has decimals only in its last row.
TEST_F(By, MatchesTheOracleForAnyChunksAndMemory) {
  constexpr int kRows = 30'000;
  std::mt19937 random(18);
  std::map<string, Oracle> oracles;
  std::map<string, std::vector<int>> rows_of;
  string table = "a,k,b\n";
  for (int row = 0; row < kRows; ++row) {
    const string key = join("k", 700 / (1 + (random() % 700)) * (random() % 9));
    const int exponent = random() % 1000 == 0 ? static_cast<int>(random() % 280) - 150 : -3;
    string cells[] = {join(static_cast<int>(random()), "e", exponent),
                      row == kRows - 1 ? "0.5" : join(static_cast<int>(random() % 200) - 100)};
    for (int k = 0; k < 2; ++k) {
      Oracle& oracle = oracles.try_emplace(key + "ab"[k], DType::float64).first->second;
      if (row < kRows - 1 && random() % 5 == 0) cells[k].clear();
      if (cells[k].empty()) continue;
      oracle.add(std::bit_cast<std::uint64_t>(std::stod(cells[k])));
      rows_of[key + "ab"[k]].push_back(row);
    }
    table += join(cells[0], ",", key, ",", cells[1], "\n");
  }
  const auto bits = [](const string& text) { return std::bit_cast<std::uint64_t>(std::stod(text)); };
  string first_state;
  for (const Words& limits : {Words{"--threads", "1"},
                              {"--threads", "3", "--memory", "16K"},
                              {"--threads", "3", "--memory", "1M"}}) {
    const std::vector<Row> rows =
        printed_rows(stats(table, by_k + limits + Words{"--save-state", dir.path("state")}));
    ASSERT_EQ(rows.size(), oracles.size());
    for (const Row& row : rows) {
      const string line = row.at("k") + row.at("name");
      const Answers expected = oracles.at(line).answers({});
      ASSERT_EQ(std::stoll(row.at("count")), expected.count) << line;
      if (expected.count == 0) continue;
      EXPECT_EQ(bits(row.at("mean")), expected.mean) << line;
      EXPECT_EQ(bits(row.at("var")), expected.var) << line;
      EXPECT_EQ(bits(row.at("min")), expected.min) << line;
      EXPECT_EQ(std::stoi(row.at("argmin")), rows_of[line].at(expected.argmin)) << line;
      EXPECT_EQ(std::stoi(row.at("argmax")), rows_of[line].at(expected.argmax)) << line;
    }
    if (first_state.empty()) first_state = read_file(dir.path("state"));
    EXPECT_TRUE(read_file(dir.path("state")) == first_state);
  }
}

TEST_F(By, StatesMergeIntoTheBitsOfOneRun) {
  const Words tables = {"k,x,n,id\nb,1,-5,7\na,9007199254740993,2,8\n,3,3,3\n",
                        "ID;N;K;X\n18446744073709551615;4;c;0,5\n1;-5;b;-2\n", "k,x,n,id\n",
                        "k,x,n,id\na,1,2,0\n"};
  Words files;
  Words states;
  for (const string& table : tables) {
    states.push_back(save(join(files.size()), table, by_k));
    files.push_back(dir.path(join(files.size())));
  }
  const Outcome whole = run_cli(Words{"stats", "--save-state", dir.path("whole")} + files + by_k);
  ASSERT_EQ(whole.status, 0) << whole.err;
  EXPECT_EQ(printed_rows(whole).at(8).at("max"), "18446744073709551615");
  EXPECT_EQ(run_cli(Words{"merge", "--save-state", dir.path("merged")} + states).out, whole.out);
  EXPECT_TRUE(read_file(dir.path("merged")) == read_file(dir.path("whole")));

  for (const Words& other : {Words{}, {"--by", "n"}}) {
    const Outcome run = run_cli({"merge", states[0], save("other", tables[0], other)});
    EXPECT_EQ(run.status, 1);
    EXPECT_TRUE(contains(run.err, "the first is that of a table by 'k'"));
  }
}

// The checksum is mended, or no change would get past it.
TEST_F(By, AChangedStateIsRefusedOrUsable) {
  const string saved = read_file(save("a", "k,x\na,1\nb,-2\na,4\n", by_k));
  const std::size_t first = saved.rfind("1FOLDSUM") + 952;
  int refused = 0;
  for (std::size_t k = 8 * first; k < 8 * (saved.size() - 8); ++k) {
    detail::ByteWriter out;
    out.put_text(saved.substr(0, saved.size() - 8));
    out.bytes[k / 8] ^= static_cast<std::byte>(1 << (k % 8));
    out.put(detail::checksum(out.bytes));
    try {
      io::State state = io::State::from_bytes(out.bytes);
      state.merge(state);
      EXPECT_EQ(state.length, 6);
    } catch (const FileError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
}

TEST_F(By, IsRefusedWithTheCause) {
  expect_refusal("j,x\na,1\n", {"--by names 'k', which is not there"}, by_k);
  expect_refusal("k,x\na,1\n", {"--by names column 0 twice"}, {"--by", "k,0"});
  expect_refusal("k\n1\n", {"no column is left"}, by_k);
  expect_refusal("k,x\na,1\nb,2\nc,oops\n", {"line 4", "'oops' is not a number"}, by_k);
  expect_refusal("k,x\na,10\nb,20\na,45\nTotal,75\n", {"--totals"}, by_k);
  EXPECT_EQ(groups("k,x\na,10\nb,20\na,45\nTotal,75\n", {"--totals", "drop"}), "a x 2 0 55; b x 1 0 20");
  const string table = dir.write("a.csv", "k,x,w\na,1,2\n");
  for (const Words& call :
       {Words{table, "--quantiles", "0.5"}, {table, "--weights", "w"}, {"samples/temperatures.npy"}}) {
    const Outcome run = run_cli(Words{"stats"} + call + by_k);
    EXPECT_EQ(run.status, 2) << run.err;
    EXPECT_TRUE(contains(run.err, "--by"));
  }
}

TEST(StoredStates, Version2StillOpens) {
  const std::vector<Row> rows = printed_rows(run_cli({"merge", "tests/data/state-v2-groups.bin"}));
  ASSERT_EQ(rows.size(), 4U);
  EXPECT_EQ(join(rows[0].at("city"), " ", rows[0].at("year"), " ", rows[0].at("sum")), "Lima 2025 -0.25");
  EXPECT_EQ(join(rows[2].at("sum"), " ", rows[2].at("argmax")), "2.0 3");
  EXPECT_EQ(join(rows[3].at("missing"), " ", rows[3].at("max")), "1 9007199254740993");
}

}  // namespace
}  // namespace onefold::testing
