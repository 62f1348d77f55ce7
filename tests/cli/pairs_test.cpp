// onefold pairs, run as a user runs it, on jobs that nothing interrupts.
#include "support/backends.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

class PairsCommand : public ::testing::Test {
 protected:
  static Outcome run(Words arguments) {
    arguments.insert(arguments.begin(), "pairs");
    return run_cli(std::move(arguments));
  }

  void expect_refusal(Words arguments, int status, std::string_view cause) const {
    const Outcome refused = run(std::move(arguments));
    EXPECT_EQ(refused.status, status) << cause;
    EXPECT_EQ(refused.out, "");
    EXPECT_TRUE(contains(refused.err, cause));
    for (const char* suffix : {"", ".partial", ".resume"}) EXPECT_FALSE(fs::exists(out + suffix)) << cause;
  }

  TempDir dir;
  std::string points =
      dir.write("points.npy", npy_bytes("<f4", "3, 2", bytes_of<float>({0, 0, 3, 4, 0, 0.1F})));
  std::string values = dir.write("values.npy", npy_bytes("|i1", "3,", bytes_of<std::int8_t>({1, 20, 100})));
  std::string out = dir.path("out.npy");
};

TEST_F(PairsCommand, PrintsSmallResults) {
  EXPECT_EQ(run({points}).out, "0 1 5.0\n0 2 0.1\n1 2 4.920366\n");
  EXPECT_EQ(run({points}).err, "");
  EXPECT_EQ(run({points, "--metric", "Chebyshev", "--dtype", "float64", "--rows", "0", "1"}).out,
            "0 1 4.0\n0 2 0.10000000149011612\n");
  EXPECT_EQ(run({points, "--metric", "minkowski", "--p", "1", "--rows", "1", "3"}).out, "1 2 6.9\n");
  EXPECT_EQ(run({values, values, "--op", "subtract", "--upper"}).out, "0 1 -19\n0 2 -99\n1 2 -80\n");
  EXPECT_EQ(run({values, values, "--op", "min", "--rows", "1", "3", "--json"}).out,
            R"({"dtype": "int8", "shape": [2, 3], "values": [1, 20, 20, 1, 20, 100]})"
            "\n");
  EXPECT_TRUE(contains(run({points, "--metric", "cosine", "--json"}).out, R"(["nan", "nan", 0.)"));
}

TEST_F(PairsCommand, TakesLengthsOrLatticeVectors) {
  EXPECT_EQ(run({points, "--box", "3,5"}).out.substr(0, 8), "0 1 1.0\n");
  EXPECT_EQ(run({points, "--box", "3"}).out, run({points, "--box", "3,3"}).out);
  EXPECT_EQ(run({points, "--box", "10,0,3,6"}).out.substr(0, 8), "0 1 2.0\n");
}

TEST_F(PairsCommand, ReadsEveryLayout) {
  const std::string fortran =
      dir.write("f.npy", npy_bytes("<f4", "3, 2", bytes_of<float>({0, 3, 0, 0, 4, 0.1F}), true));
  const std::string raw = dir.write("raw.bin", read_file(points).substr(128));
  const std::string swapped = dir.write("b.npy", npy_bytes(">i2", "2,", std::string("\1\0\0\1", 4)));
  EXPECT_EQ(run({fortran}).out, run({points}).out);
  EXPECT_EQ(run({raw, "--raw", "float32", "--dims", "2"}).out, run({points}).out);
  EXPECT_EQ(run({swapped}).out, "0 1 255.0\n");
}

TEST_F(PairsCommand, WritesANpyFileAndSaysItsSizeFirst) {
  const Outcome saved = run({values, values, "--op", "multiply", "--dtype", "int16", "--out", out, "--json"});
  EXPECT_EQ(saved.err, "onefold: 9 pairs, 18 bytes of int16, to " + out + " on cpu\n");
  EXPECT_EQ(saved.out, R"({"dtype": "int16", "shape": [3, 3], "file": ")" + out + "\"}\n");
  EXPECT_EQ(read_file(out),
            npy_bytes("<i2", "3, 3", bytes_of<std::int16_t>({1, 20, 100, 20, 400, 2000, 100, 2000, 10000})));
  EXPECT_FALSE(fs::exists(out + ".partial") || fs::exists(out + ".resume"));
}

TEST_F(PairsCommand, FewerThanTwoPointsMakeAnEmptyFile) {
  for (const int count : {0, 1}) {
    const std::string few =
        dir.write("few.npy", npy_bytes("<f8", std::to_string(count) + ", 1", std::string(8 * count, 0)));
    EXPECT_EQ(run({few, "--out", out, "--force"}).status, 0);
    EXPECT_EQ(read_file(out), npy_bytes("<f8", "0,", ""));
  }
}

TEST_F(PairsCommand, ReplacesAFileOnlyWithForce) {
  dir.write("out.npy", "mine");
  EXPECT_TRUE(contains(run({points, "--out", out}).err, "--force replaces it"));
  EXPECT_EQ(run({points, "--out", out, "--resume"}).status, 1);
  EXPECT_EQ(read_file(out), "mine");
  EXPECT_EQ(run({points, "--out", out, "--force"}).status, 0);
  EXPECT_EQ(run({points, "--out", out, "--resume"}).status, 0);
  EXPECT_EQ(run({points, "--out", out, "--resume", "--metric", "cityblock"}).status, 1);
}

TEST_F(PairsCommand, NeverWritesOverAnInput) {
  const std::string before = read_file(points);
  fs::create_symlink(points, dir.path("link.npy"));
  fs::create_hard_link(points, dir.path("a.partial"));
  fs::create_hard_link(points, dir.path("b.resume"));
  for (const char* name : {"points.npy", "./points.npy", "link.npy", "a", "b"}) {
    expect_refusal({points, "--force", "--out", dir.path(name)}, 1, "would overwrite the input");
  }
  for (const char* option : {"--weights", "--exclude", "--boxes"}) {
    expect_refusal({"samples/points.npy", "--kernel", "gaussian", "--per-row", option, points, "--force",
                    "--out", points},
                   1, "would overwrite the input");
  }
  EXPECT_EQ(read_file(points), before);
}

TEST_F(PairsCommand, RefusesBeforeAnyWork) {
  const std::string many = dir.write("many.bin", bytes_of(std::vector<char>(10'000'000)));
  const std::string cube = dir.write("cube.npy", npy_bytes("|u1", "1, 1, 2", "ab"));
  const std::string line = dir.write("line.npy", npy_bytes("<f4", "1,", bytes_of<float>({1})));
  expect_refusal({many, "--raw", "uint8", "--device", "cpu", "--out", out}, 1, "it needs 363.80 TiB");
  expect_refusal({many, "--raw", "uint8"}, 2, "give --out");
  expect_refusal({many, "--raw", "uint8", "--dims", "3"}, 1, "does not make points of 3");
  expect_refusal({many, "--raw", "bfloat16", "--op", "add", "--out", out}, 1, "cannot hold bfloat16");
  expect_refusal({values, "--op", "multiply", "--out", out}, 1, "overflows int8");
  expect_refusal({points, line, "--out", out}, 1, "2 dimensions and the second's have 1");
  expect_refusal({points, values, "--out", out}, 1, "of float32 and of int8");
  expect_refusal({cube, "--out", out}, 1, "shape (1, 1, 2)");
  expect_refusal({points, "--rows", "2", "4", "--out", out}, 1, "rows from 2 to 4");
  expect_refusal({points, "--box", "1,2,3"}, 1, "the box has 3 dimensions");
  expect_refusal({points, "--out", dir.path("none/out.npy")}, 1, "folder does not exist");
  expect_refusal({points, "--out", dir.path("")}, 1, "not a regular file");
  expect_refusal({points, "--device", "cuda:99", "--out", out}, 1, "GPU");
  expect_refusal({points, "--metric", "taxi"}, 2, "the known ones are euclidean");
  expect_refusal({points, "--op", "add", "--metric", "cosine"}, 2, "--op goes with none");
  expect_refusal({points, "--p", "3"}, 2, "--p needs");
  expect_refusal({points, "--resume"}, 2, "need --out");
  expect_refusal({points, points, points}, 2, "one file or two");
}

}  // namespace
}  // namespace onefold::testing
