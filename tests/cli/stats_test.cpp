// onefold stats and onefold devices, run as a user runs them.
#include <algorithm>
#include <cmath>

#include "support/backends.hpp"
#include "support/files.hpp"
#include "support/reductions.hpp"

namespace onefold::testing {
namespace {

using std::vector;

class Stats : public ::testing::Test {
 protected:
  // One line on standard error, and nothing on standard output.
  static void expect_refusal(vector<std::string> arguments, int status, std::string_view cause) {
    const Outcome run = run_cli(std::move(arguments));
    EXPECT_EQ(run.status, status) << cause;
    EXPECT_EQ(run.out, "");
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
    EXPECT_TRUE(contains(run.err, cause));
  }

  void expect_bad_file(std::string_view content, std::string_view cause) const {
    expect_refusal({"stats", dir.write("bad.npy", content)}, 1, cause);
  }

  TempDir dir;
  std::string small = dir.write("small.npy", npy_bytes("<f4", "2, 2", bytes_of<float>({1, 0.1F, 4, -2})));
};

TEST_F(Stats, PrintsShortestFloat64) {
  const Outcome run = run_cli({"stats", small});
  EXPECT_EQ(run.out,
            "name     " + small +
                "\ncount    4\nmissing  0\nsum      3.100000001490116\nmean     0.775000000372529\n"
                "var      4.651874999497085\nstd      2.156820576565674\nmin      -2.0\nmax      4.0\n"
                "argmin   3\nargmax   2\n");
  EXPECT_EQ(run.err, "");
  EXPECT_TRUE(contains(run_cli({"stats", small, "--time"}).err, " GB/s, cpu"));
}

TEST_F(Stats, JsonQuotesWhatNumbersCannotCarry) {
  const std::string large = dir.write("a.bin", bytes_of<std::uint64_t>({UINT64_MAX, UINT64_MAX}));
  EXPECT_EQ(
      run_cli({"--json", "stats", large, "--raw", "UInt64", "--ddof", "2"}).out,
      "[\n  {\"name\": \"" + large +
          R"(", "count": 2, "missing": 0, "sum": "36893488147419103230", "mean": 1.8446744073709552e+19, )"
          R"("var": "nan", "std": "nan", "min": 18446744073709551615, "max": 18446744073709551615, )"
          "\"argmin\": 0, \"argmax\": 0}\n]\n");
}

TEST_F(Stats, NamesStayText) {
  const std::string path = dir.write("a\"\x1b[2J\n\xc2\x9b\xff.npy", read_file(small));
  EXPECT_TRUE(contains(run_cli({"stats", path}).out, R"(a"\x1b[2J\x0a\u009b)"));
  EXPECT_TRUE(contains(run_cli({"stats", path, "--json"}).out, R"(a\"\u001b[2J\n\u009b\\xff.npy")"));
  expect_refusal({"stats", path + "x"}, 1, R"(\x1b[2J)");
}

TEST_F(Stats, SkipsAndCountsNans) {
  const std::string path =
      dir.write("nan.npy", npy_bytes("<f8", "3,", bytes_of<double>({NAN, 1, -INFINITY})));
  EXPECT_TRUE(contains(run_cli({"stats", path}).err, "--skip-nan"));
  Row fields = run_cli({"stats", path, "--skip-nan"}).fields();
  EXPECT_EQ(fields["count"] + " " + fields["missing"] + " " + fields["sum"] + " " + fields["argmax"],
            "2 1 -inf 1");
}

TEST_F(Stats, SeveralFilesAreOneDataSet) {
  const std::string second = dir.write("b.npy", npy_bytes("<f4", "", bytes_of<float>({9})));
  const std::string empty = dir.write("c.npy", npy_bytes("<f4", "0, 9223372036854775807, 5", "", true));
  Row fields = run_cli({"stats", small, empty, second}).fields();
  EXPECT_EQ(fields["count"] + " " + fields["argmax"], "5 4");
  expect_refusal({"stats", small, dir.write("d.npy", npy_bytes("|u1", "1,", "x"))}, 1, "holds uint8");
}

TEST_F(Stats, BytesAfterTheArrayAreIgnoredOnlyIfTheyCannotBeData) {
  const std::string whole = read_file(small);
  for (const std::string& extra : {std::string("\r\n"), std::string(512 - whole.size(), '\0')}) {
    const Outcome run = run_cli({"stats", dir.write("padded.npy", whole + extra)});
    EXPECT_EQ(run.fields()["count"], "4");
    EXPECT_TRUE(contains(run.err, "bytes after the array are ignored"));
  }
  expect_bad_file(whole + whole, "several arrays");
  expect_bad_file(whole + std::string(8, '\0'), "shape (2, 2) of float32, and 8 more bytes follow");
  expect_bad_file(whole + std::string(8192 - whole.size(), '\0'), "more bytes follow");
  expect_bad_file(npy_bytes("<f4", "0, 2", bytes_of<float>({1, 2})), "more bytes follow");
}

TEST_F(Stats, TakesEverySpellingOfATypeThatNumPyDoes) {
  const auto sum = [&](const char* descr, std::string_view bytes) {
    return run_cli({"stats", dir.write("a.npy", npy_bytes(descr, "1,", bytes))}).fields()["sum"];
  };
  for (const char* descr : {"<d", "d", "=f8", "float64", "double", "float"})
    EXPECT_EQ(sum(descr, bytes_of<double>({2.5})), "2.5") << descr;
  for (const char* descr : {"<f", "float32", "single"})
    EXPECT_EQ(sum(descr, bytes_of<float>({2.5})), "2.5") << descr;
  for (const char* descr : {"<q", "l", "int64", "int"})
    EXPECT_EQ(sum(descr, bytes_of<std::int64_t>({-2})), "-2") << descr;
  EXPECT_EQ(sum(">h", "\1\2"), "258");
  EXPECT_EQ(sum("b", "\xff"), "-1");
  EXPECT_EQ(sum("B", "\xff"), "255");
  EXPECT_EQ(sum("bool", "\xff"), "1");
  expect_bad_file(npy_bytes("<D", "0,", ""), "complex");
}

TEST_F(Stats, RefusesEveryTruncation) {
  const std::string whole = read_file(small);
  for (std::size_t length = 1; length < whole.size(); length += length < 14 ? 1 : 7) {
    expect_bad_file(whole.substr(0, length), "truncated");
  }
}

TEST_F(Stats, RefusesBadFiles) {
  expect_refusal({"stats", dir.path("absent.npy")}, 1, "absent.npy: cannot open it: No such file");
  expect_refusal({"stats", dir.path("")}, 1, "directory");
  expect_refusal({"stats", "/dev/zero"}, 1, "it is a device");
  expect_refusal({"stats", small, "--raw", "float32"}, 1, "leave out --raw");
  expect_refusal({"stats", dir.write("odd.bin", "12345"), "--raw", "int16"}, 1,
                 "not a whole number of int16");
  expect_bad_file("", "empty");
  expect_bad_file("hello", "not a .npy file");
  expect_bad_file("PK\3\4....", "unzip");
  expect_bad_file(npy_bytes("<f8", "1000000000000,", "12345678"), "claims shape (1000000000000,) of float64");
  expect_bad_file(npy_bytes("<f8", "4294967296, 4294967296", "12345678"), "truncated");
  expect_bad_file(npy_bytes("<f8", "-1,", ""), "a length from 0");
  expect_bad_file(npy_bytes("<f8", "99999999999999999999,", ""), "a length from 0");
  expect_bad_file(npy_bytes("<f8", "1,", "12345678", false, 4), "version 4");
  expect_bad_file(npy_bytes("<c8", "1,", "12345678"), "complex");
  expect_bad_file(npy_bytes("<U2", "1,", "12345678"), "text");
  expect_bad_file(npy_bytes("|O", "1,", "12345678"), "Python objects");
  expect_bad_file(npy_bytes("<V2", "1,", "12"), "--raw bfloat16");
  expect_bad_file(npy_bytes("", "1,", "12"), "unknown type");
  expect_bad_file(std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12), "the limit is");
  expect_bad_file(std::string("\x93NUMPY\1\0\2\0{}", 12), "has no 'descr'");
}

TEST_F(Stats, WrongCallsExitWith2) {
  expect_refusal({}, 2, "command is required");
  expect_refusal({"stat"}, 2, "stat");
  expect_refusal({"stats"}, 2, "FILE");
  expect_refusal({"stats", small, "--device", "tpu"}, 2, "'tpu' is not auto, cpu");
  expect_refusal({"stats", small, "--threads", "0"}, 2, "--threads");
  expect_refusal({"stats", small, "--ddof", "1.5"}, 2, "--ddof");
  expect_refusal({"stats", small, "--memory", "lots"}, 2, "--memory");
  expect_refusal({"stats", small, "--raw", "f32"}, 2, "float32");
  EXPECT_EQ(run_cli({"stats", "--help"}).status, 0);
}

TEST_F(Stats, AnAbsentGpuIsAnError) {
  expect_refusal({"stats", small, "--device", "cuda:99"}, 1,
                 has_gpu() ? "there is no cuda:99" : "no usable GPU");
}

TEST_F(Stats, RefusesBadEnvironmentSettings) {
  for (const char* setting : {"ONEFOLD_SIMD=sse", "ONEFOLD_THREADS=many"}) {
    const Outcome run = Process("/usr/bin/env", {setting, program_path("onefold"), "stats", small}).wait();
    EXPECT_EQ(run.status, 1);
    EXPECT_TRUE(contains(run.err, "ONEFOLD_"));
  }
}

TEST(Devices, ListsTheCpuAndEachGpu) {
  const Outcome run = run_cli({"devices"});
  EXPECT_TRUE(run.out.starts_with("cpu "));
  EXPECT_EQ(std::ranges::count(run.out, '\n'), 1 + std::ssize(gpus()));
  EXPECT_TRUE(contains(run_cli({"devices", "--json"}).out, R"({"device": "cpu", "threads": )"));
}

// The same array in Fortran order and big-endian.
std::string transposed_and_swapped(const Sample& sample, const vector<std::size_t>& shape) {
  std::string bytes;
  const int size = size_of(sample.type);
  for (std::size_t k = 0; k < shape[2]; ++k) {
    for (std::size_t j = 0; j < shape[1]; ++j) {
      for (std::size_t i = 0; i < shape[0]; ++i) {
        const char* element = &sample.bytes[((((i * shape[1]) + j) * shape[2]) + k) * size];
        bytes.append(std::reverse_iterator(element + size), std::reverse_iterator(element));
      }
    }
  }
  return bytes;
}

void check_layouts(const std::string& device, const vector<DType>& types) {
  const TempDir dir;
  Random random(9);
  int round = 0;
  for (const DType type : types) {
    const vector<vector<std::size_t>> shapes = {{7, 41, 29}, {1, 5000, 2}, {3, 1, 3001}};
    const vector<std::size_t>& shape = shapes[++round % 3];
    const Kind kind = is_float(type) && round % 2 == 0 ? Kind::sparse_nan : Kind::outliers;
    const Sample sample = make_sample(type, kind, shape[0] * shape[1] * shape[2], random);
    const Answers expected = oracle_of(sample).answers({.rounded_bytes = 8});
    const std::string code = name_of(type).front() + std::to_string(size_of(type));
    const std::string tuple =
        std::to_string(shape[0]) + "," + std::to_string(shape[1]) + "," + std::to_string(shape[2]);
    const vector<vector<std::string>> forms = {
        {dir.write("raw", bytes_of(sample.bytes)), "--raw", std::string(name_of(type))},
        {dir.write("c.npy", npy_bytes("<" + code, tuple, bytes_of(sample.bytes), false, 2))},
        {dir.write("f.npy", npy_bytes(">" + code, tuple, transposed_and_swapped(sample, shape), true, 3))}};
    for (vector<std::string> arguments : forms) {
      if (type == DType::bfloat16 && arguments.size() == 1) continue;
      SCOPED_TRACE(arguments[0] + " of " + std::string(name_of(type)));
      arguments.insert(arguments.begin(), {"stats", "--device", device, "--memory", "4KiB"});
      Row fields = run_cli(arguments).fields();
      EXPECT_EQ(bits_of(std::strtod(fields["mean"].c_str(), nullptr)), expected.mean);
      EXPECT_EQ(bits_of(std::strtod(fields["std"].c_str(), nullptr)), expected.std);
      EXPECT_EQ(fields["argmin"], std::to_string(expected.argmin));
      EXPECT_EQ(fields["argmax"], std::to_string(expected.argmax));
    }
  }
}

TEST(FileLayouts, AllGiveTheOraclesAnswersOnTheCpu) { check_layouts("cpu", all_types()); }

TEST(FileLayouts, AllGiveTheOraclesAnswersOnTheGpu) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  check_layouts("cuda", {DType::float32});
}

}  // namespace
}  // namespace onefold::testing
