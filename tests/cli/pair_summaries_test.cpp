// The forms of onefold pairs that store no pairs.
#include <csignal>
#include <thread>

#include "support/files.hpp"
#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

using Words = std::vector<std::string>;

class PairSummariesCommand : public ::testing::Test {
 protected:
  Outcome run(Words arguments) const {
    arguments.insert(arguments.begin(), {"pairs", points});
    return run_cli(std::move(arguments));
  }

  TempDir dir;
  std::string points =
      dir.write("points.npy", npy_bytes("<f4", "4, 2", bytes_of<float>({0, 0, 3, 4, 0, 1, 3, 0})));
  std::string values = dir.write("values.npy", npy_bytes("|i1", "4,", bytes_of<std::int8_t>({0, 1, 1, 3})));
  std::string out = dir.path("out.npy");
};

TEST_F(PairSummariesCommand, Histograms) {
  const Outcome plain = run({"--bins", "2", "--range", "0", "4"});
  EXPECT_EQ(plain.out, "# low high count\n0.0 2.0 1\n2.0 4.0 3\n");
  EXPECT_EQ(plain.err, "onefold: 2 of the 6 pairs fell outside the range\n");
  EXPECT_EQ(run({"--edges", "0,2,4", "--weights", values, "--json"}).out,
            R"({"edges": [0.0, 2.0, 4.0], "counts": [1, 3], "sums": [0.0, 6.0], "outside": 2})"
            "\n");
  EXPECT_TRUE(contains(run({"--edges", "0,9", "--labels", values}).out, "\n0 1 0.0 9.0 2\n"));
  EXPECT_EQ(run({"--edges", "0,0.5,2", "--variogram", values}).out,
            "# low high count semivariance\n0.0 0.5 0 nan\n0.5 2.0 1 0.5\n");
  EXPECT_TRUE(contains(run({"--edges", "0,2", "--box", "8,8", "--rdf"}).out, "0.0 2.0 1 0.63661977236758"));
}

TEST_F(PairSummariesCommand, AStackOfFramesInEitherOrder) {
  for (const bool fortran : {false, true}) {
    const std::vector<float> x = fortran ? std::vector<float>{0, 0, 1, 3} : std::vector<float>{0, 1, 0, 3};
    points = dir.write("frames.npy", npy_bytes("<f4", "2, 2, 1", bytes_of(x), fortran));
    EXPECT_EQ(run({"--edges", "0.5,1.5,2.5,3.5"}).out, "# low high count\n0.5 1.5 1\n1.5 2.5 0\n2.5 3.5 1\n");
  }
}

TEST_F(PairSummariesCommand, ABoxForEachFrameFromATableOrAnArray) {
  points = dir.write("frames.npy", npy_bytes("<f4", "2, 2, 2", bytes_of<float>({0, 0, 9, 0, 0, 0, 0, 9})));
  for (const std::string& boxes :
       {dir.write("lengths.csv", "x,y\n10,20\n20,11.0\n"), dir.write("cubes.txt", "10\n11\n"),
        dir.write("vectors.csv", "10,0,1,20\n20,0,0,11\n"),
        dir.write("vectors.npy",
                  npy_bytes("<f4", "2, 2, 2", bytes_of<float>({10, 0, 1, 20, 20, 0, 0, 11})))}) {
    EXPECT_EQ(run({"--boxes", boxes, "--edges", "0,1.5,2.5"}).out,
              "# low high count\n0.0 1.5 1\n1.5 2.5 1\n");
    EXPECT_EQ(run({"--boxes", boxes, "--within", "1", "--count"}).out, "1\n");
  }
  const auto refusal = [&](const std::string& table) {
    return run({"--boxes", dir.write("bad.csv", table), "--edges", "0,1"}).err;
  };
  EXPECT_TRUE(contains(refusal("9,9\n9,0\n"), "bad.csv: frame 1: box: a length is 0"));
  EXPECT_TRUE(contains(refusal("9,9\n9,\n9,9\n"), "each frame needs one"));
  EXPECT_TRUE(contains(refusal("9,9\n9,9\n9,9\n"), "2 frames and 3 boxes"));
  EXPECT_TRUE(contains(run({"--box", "10,20,20,11", "--edges", "0,1"}).err, "each frame's lengths"));
}

// The distance is the root of 2, which float32 rounds down.
TEST_F(PairSummariesCommand, APrintedDistanceAsTheRadiusFindsItsPair) {
  points = dir.write("diagonal.npy", npy_bytes("<f4", "2, 2", bytes_of<float>({0, 0, 1, 1})));
  EXPECT_EQ(run({"--closest"}).out, "0 1 1.4142135\n");
  EXPECT_EQ(run({"--within", "1.4142135"}).out, "0 1 1.4142135\n");
  EXPECT_EQ(run({"--within", "1.4142135", "--count"}).out, "1\n");
  EXPECT_EQ(run({"--within", "1.41421355", "--count"}).out, "0\n");
  EXPECT_EQ(run({"--within", "1.4142135", "--count", "--dtype", "float64"}).out, "0\n");
}

TEST_F(PairSummariesCommand, SearchesAndSums) {
  EXPECT_EQ(run({"--nearest", "1"}).out, "0 2 1.0\n1 3 4.0\n2 0 1.0\n3 0 3.0\n");
  EXPECT_EQ(run({"--nearest", "2", "--rows", "0", "1", "--json"}).out,
            R"({"indices": [[2, 3]], "distances": [[1.0, 3.0]]})"
            "\n");
  EXPECT_EQ(run({"--closest"}).out, "0 2 1.0\n");
  EXPECT_EQ(run({"--within", "3"}).out, "0 2 1.0\n0 3 3.0\n");
  EXPECT_EQ(run({"--within", "0", "--json"}).out, "{\"i\": [], \"j\": [], \"distances\": []}\n");
  EXPECT_EQ(run({"--within", "4", "--count"}).out, "4\n");
  EXPECT_EQ(run({"--within", "3", "--counts"}).out, "0 2\n1 0\n2 1\n3 1\n");
  EXPECT_EQ(run({"--within", "3", "--both-ways"}).out, "0 2 1.0\n0 3 3.0\n2 0 1.0\n3 0 3.0\n");
  EXPECT_EQ(run({"--within", "1", "--vectors", "--both-ways", "--csv"}).out,
            "i,j,distance,d0,d1\n0,2,1.0,0.0,1.0\n2,0,1.0,0.0,-1.0\n");
  EXPECT_EQ(run({"--within", "4", "--count", "--box", "5,5", "--images", "nearest"}).out, "6\n");
  EXPECT_EQ(run({"--sum", "--metric", "cityblock"}).out, "25.0\n");
  EXPECT_EQ(run({"--sum", "--per-row", "--metric", "cityblock"}).out, "0 11.0\n1 17.0\n2 11.0\n3 11.0\n");
  points = values;
  EXPECT_EQ(run({"--sum", "--op", "absdiff", "--json"}).out, "{\"count\": 6, \"sum\": 9}\n");
  EXPECT_EQ(run({"--mean", "--op", "absdiff"}).out, "1.5\n");
}

TEST_F(PairSummariesCommand, FinishesTheStoredSamplesAndKnowsThemAgain) {
  for (const auto& [sample, form] : {std::pair<std::string, Words>{"within-v1.npy", {"--within", "4"}},
                                     {"nearest-v1.npy", {"--nearest", "2"}},
                                     {"row-sums-v1.npy", {"--sum", "--per-row"}}}) {
    Words words = form;
    words.insert(words.end(), {"--out", dir.path(sample)});
    for (const char* suffix : {".partial", ".resume"})
      std::filesystem::copy("tests/data/" + sample + suffix, dir.path(sample + suffix));
    EXPECT_TRUE(contains(run(words).err, "--resume"));
    words.emplace_back("--resume");
    EXPECT_EQ(run(words).status, 0);
    EXPECT_EQ(read_file(dir.path(sample)), read_file("tests/data/" + sample));
    EXPECT_EQ(run(words).status, 0);
  }
}

TEST_F(PairSummariesCommand, RefusesWhatDoesNotGoTogether) {
  for (const auto& [words, status, cause] :
       {std::tuple<Words, int, std::string>{{"--bins", "3"}, 2, "both --bins and --range"},
        {{"--rdf"}, 2, "need --bins"},
        {{"--nearest", "1", "--sum"}, 2, "do not go together"},
        {{"--count"}, 2, "needs --within"},
        {{"--within", "1", "--counts", "--vectors"}, 2, "do not go together"},
        {{"--within", "1", "--both-ways", "--out", out}, 2, "takes no --out"},
        {{"--sum", "--out", out}, 2, "takes no --out"},
        {{"--nearest", "4"}, 1, "only 3 points"},
        {{"--within", "-1"}, 1, "the radius is -1"},
        {{"--within", "4", "--box", "5,5"}, 1, "set images to 'nearest'"},
        {{"--sum", "--box", "5,5", "--images", "all"}, 1, "images cannot be 'all'"},
        {{"--within", "1", "--boxes", values}, 2, "--boxes needs a histogram"},
        {{"--edges", "0,1", "--boxes", dir.write("boxes.csv", "5,5\n")}, 1, "a stack of frames"},
        {{"--edges", "0,1", "--boxes", values, "--box", "5,5"}, 2, "do not go together"},
        {{"--edges", "0,5", "--box", "8,8", "--rdf"}, 1, "half the box"},
        {{"--edges", "0,5", "--weights", points}, 1, "weights have shape (4, 2)"}}) {
    const Outcome refused = run(words);
    EXPECT_EQ(refused.status, status) << cause;
    EXPECT_EQ(refused.out, "");
    EXPECT_TRUE(contains(refused.err, cause));
  }
}

TEST_F(PairSummariesCommand, CtrlCStopsALongRun) {
  Random random(1);
  points = dir.write("many.npy",
                     npy_bytes("<f4", "1000000, 3", bytes_of(uniform_values<float>(3'000'000, random))));
  Process process("onefold", {"pairs", points, "--bins", "100", "--range", "0", "4", "--device", "cpu"});
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  kill(process.id(), SIGINT);
  const Outcome stopped = process.wait();
  EXPECT_EQ(stopped.status, -SIGINT);
  EXPECT_EQ(stopped.out, "");
}

}  // namespace
}  // namespace onefold::testing
