// onefold stats --axis and --quantiles, and onefold hist, run as a user runs them.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "support/arrays.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::string, std::vector;

// On the CPU and on the GPU.
class ArrayCommands : public BackendTest {
 protected:
  void SetUp() override {
    if (on_gpu()) BackendTest::SetUp();
  }

  static Outcome run(vector<string> arguments) {
    arguments.insert(arguments.end(), {"--device", GetParam()});
    return run_cli(arguments);
  }

  // The rows of a printed table.
  static vector<Row> table(const vector<string>& arguments) {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    std::istringstream text(outcome.out);
    string header;
    std::getline(text, header);
    std::istringstream names(header);
    const vector<string> columns(std::istream_iterator<string>(names), {});
    vector<Row> rows;
    for (std::size_t k = 0; (text >> std::ws).good(); ++k) {
      if (k % columns.size() == 0) rows.emplace_back();
      text >> rows.back()[columns[k % columns.size()]];
    }
    return rows;
  }

  static void expect_rows(const vector<Row>& rows, const vector<Members>& members) {
    ASSERT_EQ(rows.size(), members.size());
    const Ask ask{true, 1, 8};
    for (std::size_t k = 0; k < rows.size(); ++k) {
      Oracle oracle(DType::float32);
      for (const std::uint64_t bits : members[k].bits) oracle.add(bits);
      const auto real = [&](const char* name) { return std::strtod(rows[k].at(name).c_str(), nullptr); };
      const auto whole = [&](const char* name) { return std::stol(rows[k].at(name)); };
      const Answers found{
          whole("count"),       whole("missing"),     sum_text(real("sum")),      bits_of(real("mean")),
          bits_of(real("var")), bits_of(real("std")), float_bits(real("min"), 4), float_bits(real("max"), 4),
          whole("argmin"),      whole("argmax")};
      ASSERT_EQ(found, oracle.answers(ask)) << "row " << k;
      ASSERT_EQ(bits_of(real("q0.3")), expected_quantile(DType::float32, members[k].bits, 0.3, ask))
          << "row " << k;
    }
  }

  static void expect_refusal(const vector<string>& arguments, int status, std::string_view cause) {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, status) << cause;
    EXPECT_EQ(outcome.out, "");
    EXPECT_TRUE(contains(outcome.err, cause));
  }

  TempDir dir;
  string small =
      dir.write("small.npy", npy_bytes("<i2", "3, 2", bytes_of<std::int16_t>({1, 10, 2, 20, 6, -30})));
};

INSTANTIATE_TEST_SUITE_P(, ArrayCommands, ::testing::Values("cpu", "cuda"),
                         [](const auto& device) { return string(device.param); });

TEST_P(ArrayCommands, PrintATableOrJson) {
  EXPECT_EQ(run({"stats", small, "--axis", "0", "--ddof", "1", "--quantiles", "0.5"}).out,
            "name  count  missing  sum  mean    var                 std  min  max  argmin  argmax  q0.5\n"
            "0         3        0    9   3.0    7.0  2.6457513110645907    1    6       0       2   2.0\n"
            "1         3        0    0   0.0  700.0  26.457513110645905  -30   20       2       1  10.0\n");
  EXPECT_TRUE(contains(run({"stats", small, "--axis", "-1", "--quantiles", "1,0.5", "--json"}).out,
                       "\"argmax\": 1, \"quantiles\": [10.0, 5.5]},\n  {\"name\": \"1\", \"count\": 2,"));
  EXPECT_EQ(run({"stats", small, small, "--quantiles", "0.5"}).fields()["q0.5"], "4.0");
}

// Little memory makes the lines long, so that they are streamed and tiled.
TEST_P(ArrayCommands, EveryAxisInBothOrdersAndAnyMemory) {
  Random random(1);
  const Shape shape{5, 70, 9};
  const Located data(make_sample(DType::float32, Kind::sparse_nan, 5 * 70 * 9, random), false);
  Sample reversed{DType::float32, {}};
  for (const std::uint64_t bits : data.read(detail::transposed(data.shaped(shape), {}))) reversed.push(bits);
  const string c_order = dir.write("c.npy", npy_bytes("<f4", "5, 70, 9", bytes_of(data.sample().bytes)));
  const string fortran = dir.write("f.npy", npy_bytes("<f4", "5, 70, 9", bytes_of(reversed.bytes), true));
  for (int64_t axis = 0; axis < 3; ++axis) {
    for (const char* memory : {"1M", "4K"}) {
      for (const string& path : {c_order, fortran}) {
        if (on_gpu() && (axis != 1 || (path == fortran) != (memory[1] == 'M')))
          continue;  // each run starts CUDA
        SCOPED_TRACE(path + " " + memory + " axis " + std::to_string(axis));
        expect_rows(table({"stats", path, "--axis", std::to_string(axis), "--memory", memory, "--skip-nan",
                           "--ddof", "1", "--quantiles", "0.3"}),
                    members_along(data.read(data.all()), shape, {axis}));
      }
    }
  }
}

TEST_P(ArrayCommands, FilesAreJoinedAlongTheAxis) {
  Random random(2);
  const Located data(make_sample(DType::float32, Kind::narrow, 300'000, random), false);
  const std::string_view bytes = bytes_of(data.sample().bytes);
  const string first = dir.write("a.npy", npy_bytes("<f4", "99999, 3", bytes.substr(0, bytes.size() - 12)));
  const string second = dir.write("b.npy", npy_bytes("<f4", "1, 3", bytes.substr(bytes.size() - 12), true));
  const string none = dir.write("c.npy", npy_bytes("<f4", "0, 3", ""));
  expect_rows(table({"stats", first, none, second, "--axis", "0", "--skip-nan", "--ddof", "1", "--quantiles",
                     "0.3", "--threads", "3"}),
              members_along(data.read(data.all()), {100'000, 3}, {0}));
  EXPECT_EQ(table({"stats", none, "--axis", "0", "--quantiles", "0.5"}).at(2).at("q0.5"), "nan");
  EXPECT_EQ(run({"stats", none, "--axis", "1", "--json"}).out, "[\n]\n");
}

TEST_P(ArrayCommands, AxisSumsOfFilesFromOtherWriters) {
  SKIP_WITHOUT_REFERENCE_DATA("npy");
  for (const Row& file : read_tsv(reference_data("npy") / "expected.tsv")) {
    const vector<Row> rows = table({"stats", reference_data("npy") / file.at("file"), "--axis", "0"});
    string sums;
    for (std::size_t k = 0; k < std::min<std::size_t>(rows.size(), 4); ++k)
      sums += (k > 0 ? " " : "") + rows[k].at("sum");
    EXPECT_EQ(sums, file.at("sum_axis0_first4")) << file.at("file");
  }
}

TEST_P(ArrayCommands, HistDrawsBars) {
  const Outcome drawn = run({"hist", small, "--bins", "3", "--range", "-3", "15"});
  EXPECT_EQ(drawn.out, "[-3.0,  3.0)  2 " + string(63, '#') + "\n[ 3.0,  9.0)  1 " + string(32, '#') +
                           "\n[ 9.0, 15.0]  1 " + string(32, '#') + "\n");
  EXPECT_TRUE(contains(drawn.err, "2 of the values are NaN or outside the bins"));
  EXPECT_EQ(run({"hist", small, small, "--bins", "2", "--json"}).out,
            "{\"edges\": [-30.0, -5.0, 20.0], \"counts\": [2, 10]}\n");
  const string gaps = dir.write("gaps.bin", bytes_of<float>({1, NAN, 3}));
  EXPECT_EQ(run({"hist", gaps, "--raw", "float32", "--edges", "0,2,inf", "--json"}).out,
            "{\"edges\": [0.0, 2.0, \"inf\"], \"counts\": [1, 1]}\n");
  EXPECT_EQ(run({"hist", gaps, "--raw", "float32", "--bins", "1", "--skip-nan", "--json"}).out,
            "{\"edges\": [1.0, 3.0], \"counts\": [2]}\n");
  expect_refusal({"hist", gaps, "--raw", "float32"}, 1, "the data has a NaN");
}

TEST_P(ArrayCommands, BadInput) {
  expect_refusal({"stats", small, "--axis", "2"}, 1,
                 "small.npy: axis 2 is out of range for an array of 2 dimensions");
  expect_refusal({"stats", small, "--quantiles", "0.5,1.01"}, 2, "the quantile 1.01 is outside [0, 1]");
  const string wider = dir.write("wider.npy", npy_bytes("<i2", "1, 3", bytes_of<std::int16_t>({1, 2, 3})));
  expect_refusal({"stats", small, wider, "--axis", "0"}, 1, "they cannot be joined");
  expect_refusal({"hist", small, "--edges", "0,2,1"}, 2, "the edges decrease");
  expect_refusal({"hist", small, "--range", "2", "1"}, 2, "ends before it starts");
  expect_refusal({"hist", small, "--bins", "0"}, 2, "--bins");
  expect_refusal({"hist", small, "--bins", "2", "--edges", "0,1"}, 2, "--edges excludes");
  if (on_gpu()) return;
  expect_refusal({"stats", dir.write("vast.npy", npy_bytes("<f4", "0, 1000000000000000", "")), "--axis", "0"},
                 1, "the result needs");
}

}  // namespace
}  // namespace onefold::testing
