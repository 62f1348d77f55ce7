// onefold stats --save-state and onefold merge.
#include <cmath>
#include <onefold/summary.hpp>

#include "base/bytes.hpp"
#include "datasets/state.hpp"
#include "support/backends.hpp"
#include "support/tables.hpp"

namespace onefold::testing {
namespace {

using std::string;

class Merge : public ::testing::Test {
 protected:
  string save(const string& file, const Words& options = {}) const {
    string state = dir.path(std::filesystem::path(file).filename().string() + ".state");
    const Outcome run = run_cli(Words{"stats", file, "--save-state", state} + options);
    EXPECT_EQ(run.status, 0) << run.err;
    return state;
  }

  // In one step and in two, and the saved bytes too.
  void expect_one_run(const Words& files, const Words& options = {}) const {
    const Words result = {"--ddof", "1", "--skip-nan", "--json"};
    const Outcome whole = run_cli(Words{"stats"} + files + options + result);
    ASSERT_EQ(whole.status, 0) << whole.err;
    run_cli(Words{"stats", "--save-state", dir.path("whole")} + files + options);
    Words states;
    for (const string& file : files) states.push_back(save(file, options));
    EXPECT_EQ(run_cli(Words{"merge"} + states + result).out, whole.out);
    run_cli(Words{"merge", "--save-state", dir.path("merged")} + Words(states.begin() + 1, states.end()));
    EXPECT_EQ(
        run_cli(Words{"merge", states[0], dir.path("merged"), "--save-state", dir.path("merged")} + result)
            .out,
        whole.out);
    EXPECT_TRUE(read_file(dir.path("merged")) == read_file(dir.path("whole")));
  }

  static void expect_refusal(const Words& arguments, std::string_view cause) {
    const Outcome run = run_cli(arguments);
    EXPECT_EQ(run.status, 1) << cause;
    EXPECT_EQ(run.out, "");
    EXPECT_TRUE(contains(run.err, cause));
  }

  TempDir dir;
  string array = dir.write("a.npy", npy_bytes("<f4", "2, 2", bytes_of<float>({1e30F, 0.1F, NAN, -2})));
  string table = dir.write("a.csv", "w,x,n,id,mixed\nu,9007199254740993,5,7,-1\nv,1,,8,2\n");
};

TEST_F(Merge, ArraysGiveTheBitsOfOneRun) {
  const Words files = {
      array, dir.write("b.npy", npy_bytes("<f4", "0, 2", "")),
      dir.write("c.npy", npy_bytes("<f4", "2, 2", bytes_of<float>({-1e30F, 3, -2, 7}), true))};
  expect_one_run(files);
  expect_one_run(files, {"--axis", "0"});
  const string cube = dir.write("d.npy", npy_bytes("|i1", "2, 2, 3", "abcdefghijkl", true));
  expect_one_run({cube, cube}, {"--axis", "-2"});
}

TEST_F(Merge, TablesGiveTheBitsOfOneRun) {
  const Words files = {
      table, dir.write("b.csv", "W;N;X;ID;Mixed\nz;-4;0,5;18446744073709551615;18446744073709551615\n"),
      dir.write("c.csv", "w,x,n,id,mixed\n"), dir.write("d.csv", "y,3,9,0,0\n")};
  expect_one_run({files[0], files[2], files[3]});
  expect_one_run({files[0], files[1], files[2]});
  expect_one_run({files[0], files[1]}, {"--columns", "id,x"});
  EXPECT_EQ(printed_rows(run_cli({"merge", save(files[0]), save(files[1])})).at(2).at("min"), "7");
}

TEST_F(Merge, TakesTheBytesOfASummary) {
  const std::vector<std::byte> bytes = Summary<float>().add(std::vector<float>{5, 6}).to_bytes();
  EXPECT_EQ(run_cli({"merge", save(array), dir.write("summary", bytes_of(bytes))}).fields()["count"], "6");
}

TEST_F(Merge, RefusesStatesThatDoNotMatch) {
  expect_refusal({"merge", save(array), save(table)},
                 "a.csv.state: it is the state of a table, and the first is that of a whole");
  expect_refusal({"merge", save(array), save(dir.write("b.bin", "ab"), {"--raw", "int8"})}, "array of int8");
  expect_refusal(
      {"merge", save(array, {"--axis", "0"}), save(dir.write("b.npy", read_file(array)), {"--axis", "1"})},
      "along axis 1");
  expect_refusal({"merge", save(table), save(dir.write("b.csv", "x,n\n1,2\n"))}, "it has 2 columns");
  expect_refusal({"merge", save(table), save(dir.write("b.csv", "w,x,n,id,other\nu,1,2,3,4\n"))},
                 "('mixed')");
  expect_refusal({"merge", save(table), save(dir.write("b.csv", "w,x,n,id,mixed\n0,1,2,3,4\n"))},
                 "a.csv: line 2, column 0 ('w')");
  expect_refusal({"merge", table}, "a.csv: it is not a saved state");
  expect_refusal({"stats", save(table)}, "onefold merge");
}

TEST_F(Merge, RefusesEveryDamagedByteAndEveryTruncation) {
  const string saved = read_file(save(dir.write("b.csv", "x\n1\n")));
  const auto load = [](const string& bytes) {
    return io::State::from_bytes(std::as_bytes(std::span(bytes)));
  };
  EXPECT_EQ(load(saved).length, 1);
  for (std::size_t k = 0; k < saved.size(); ++k) {
    string damaged = saved;
    damaged[k] ^= 4;
    EXPECT_THROW(load(damaged), FileError) << k;
    EXPECT_THROW(load(saved.substr(0, k)), FileError) << k;
  }
  expect_refusal({"merge", dir.write("cut", saved.substr(0, 100))}, "cut: the state is damaged");
  expect_refusal({"merge", dir.write("later", string(saved).replace(8, 1, "\3"))}, "format version 3");
}

TEST_F(Merge, TakesASummaryAlongOneAxis) {
  const string stored = "tests/data/summary-v2.bin";
  const std::vector<Row> rows = printed_rows(run_cli({"merge", stored, stored, "--skip-nan"}));
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0].at("sum"), "3.0");
  EXPECT_EQ(rows[1].at("count"), "2");
}

TEST_F(Merge, SavingReplacesOnlyAState) {
  const string before = read_file(table);
  expect_refusal({"stats", table, "--save-state", table}, "is not a saved state");
  expect_refusal({"stats", table, "--save-state", dir.path("absent/state")}, "folder does not exist");
  EXPECT_EQ(read_file(table), before);
  const string state = save(table);
  const string saved = read_file(state);
  expect_refusal({"stats", dir.write("bad.csv", "x\n1\noops\n"), "--save-state", state}, "'oops'");
  EXPECT_TRUE(read_file(state) == saved);
}

TEST(StoredStates, Version1StillOpens) {
  const std::vector<Row> columns = printed_rows(run_cli({"merge", "tests/data/state-v1-table.bin"}));
  ASSERT_EQ(columns.size(), 2U);
  EXPECT_EQ(columns[0].at("name") + " " + columns[0].at("sum") + " " + columns[0].at("argmax"), "x 1.75 1");
  EXPECT_EQ(columns[1].at("missing") + " " + columns[1].at("max"), "1 9007199254740993");
  EXPECT_EQ(printed_rows(run_cli({"merge", "tests/data/state-v1-lines.bin"})).at(1).at("sum"), "6");
}

}  // namespace
}  // namespace onefold::testing
