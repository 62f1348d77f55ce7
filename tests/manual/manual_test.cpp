// The manual's commands run. Its C++ examples become tests by way of manual/extract.awk.
#include <sstream>

#include "base/text.hpp"
#include "support/backends.hpp"
#include "support/tables.hpp"

namespace onefold::testing {
namespace {

using std::string;

Words lines_in_blocks(const string& page, const string& language) {
  std::istringstream text(read_file(page));
  Words lines;
  bool inside = false;
  for (string line; std::getline(text, line);) {
    if (line.starts_with("```")) {
      inside = line == "```" + language;
    } else if (inside && !line.empty()) {
      lines.push_back(line.substr(line.find_first_not_of(' ')));
    }
  }
  return lines;
}

// The files that the commands name, apart from the samples.
constexpr const char* kPrepare = R"(set -e
  ln -s "$1/samples" .
  cp samples/points.npy .
  for name in january february part-1 part-2; do cp samples/weather.csv $name.csv; done
  tail -c 1000 samples/points.npy | tee part1.bin >part2.bin
  printf 'x,y,zinc\n0,0,1\n100,0,4\n0,700,2\n' >boreholes.csv
  gzip <samples/weather.csv >readings.csv.gz
)";

// The commands of a page run in order, in one folder.
void expect_commands_run(const string& page, std::size_t at_least) {
  const TempDir dir;
  ASSERT_EQ(run_shell(detail::join(R"(cd "$2";)", kPrepare), {std::filesystem::current_path(), dir.path("")})
                .status,
            0);
  const std::vector<float> numbers = {0, 1, 2, 3, 5, 8, 1, 1, 1, 4, 4, 4};
  for (const char* name : {"a.npy", "b.npy"}) dir.write(name, npy_bytes("<f4", "12,", bytes_of(numbers)));
  dir.write("frames.npy", npy_bytes("<f4", "2, 2, 3", bytes_of(numbers)));
  std::size_t count = 0;
  for (const string& command : lines_in_blocks(page, "sh")) {
    if (command.find("--device cuda") != string::npos && !has_gpu()) continue;
    const Outcome run =
        run_shell(detail::join(kMpiSettings, R"(cd "$1"; PATH=${0%/*}:$PATH; set -o pipefail; )", command),
                  {dir.path("")});
    EXPECT_EQ(run.status, 0) << command << '\n' << run.err;
    ++count;
  }
  EXPECT_GE(count, at_least);
}

TEST(Manual, CommandsRun) {
  expect_commands_run("docs/cli.md", 10);
  expect_commands_run("docs/tables.md", 3);
}

TEST(Manual, MpiCommandsRun) {
  if (!std::filesystem::exists(program_path("mpi_all_reduce"))) GTEST_SKIP() << "this build has no MPI";
  expect_commands_run("docs/mpi.md", 2);
}

TEST(Manual, TheMpiCodeIsThatOfTheExamples) {
  const Words lines = lines_in_blocks("docs/mpi.md", "cpp");
  EXPECT_FALSE(lines.empty());
  const string examples =
      read_file("examples/mpi/all_reduce.cpp") + read_file("examples/mpi/conjugate_gradient.cpp");
  for (const string& line : lines) EXPECT_TRUE(contains(examples, line));
}

}  // namespace
}  // namespace onefold::testing
